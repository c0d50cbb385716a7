"""Predicted effects of variants against measured ones, beside the peers whose scores come with the data."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from harness import Bench, print_table
from sklearn.metrics import roc_auc_score

from cisscan.scanner import Inputs, Options, score_variants

SETS = {
    "asb_CTCF_LCL_AlleleDB": ("CTCF", "atSNP_rank_p"),
    "asb_SA1_LCL_AlleleDB": ("CTCF", "atSNP_rank_p"),
    "asb_CTCF_HEK293_Codebook": ("CTCF", None),
    "asb_CTCF_K562_Shen2020": ("CTCF", None),
    "asb_CTCF_GHTSELEX_Codebook": ("CTCF", "PWM_log2fc"),
    "asb_anyTF_TURF": (None, "DeepSEA_funsig"),
    "dsQTL_LCL_Degner2012": (None, "deltaSVM"),
    "haQTL_H3K27ac_LCL_Grubert2015": (None, None),
    "MPRA_LCL_Tewhey2016": (None, None),
}
"""Each set's TF, or None for the whole panel, and its peer."""


def measure(bench: Bench, name: str) -> list[Any]:
    """Return the auROC of the peer on its own rows, and the auROC and r of `_diff` and of `_logodds`."""
    (tf, peer), table = SETS[name], pd.read_csv(bench.data / f"variants/{name}.tsv.gz", sep="\t")
    table = table[table.lee2015_positive == 1] if "lee2015_positive" in table else table
    table = table.fillna({"left": "", "right": ""}).reset_index()
    fasta, vcf = bench.work / "alleles.fa", bench.work / "alleles.vcf"
    fasta.write_text("".join(f">v{row.Index}\n{row.left}{row.ref}{row.right}\n" for row in table.itertuples()))
    vcf.write_text(
        "".join(f"v{row.Index}\t{len(row.left) + 1}\t.\t{row.ref}\t{row.alt}\n" for row in table.itertuples())
    )
    found = score_variants(vcf, Inputs(fasta), Options("human-tf", targets=[tf] if tf else ())).to_pandas()

    known = table.label >= 0 if "label" in table else np.zeros(len(table), bool)

    theirs, scored = None, known & table[peer].notna() if peer else None
    if peer and scored.any():
        theirs = roc_auc_score(
            table.label[scored], -table[peer][scored] if peer.endswith(("_p", "funsig")) else table[peer][scored].abs()
        )
    affected = (table.label == 1 if "label" in table else True) & table.effect.notna()
    figures = [len(table), theirs]
    for changes in (found.filter(regex=f"_{key}$").fillna(0) for key in ("diff", "logodds")):
        figures += [
            roc_auc_score(table.label[known], changes.abs().sum(axis=1)[known]) if known.any() else None,
            float(np.corrcoef(table.effect[affected], changes.sum(axis=1)[affected])[0, 1]) if affected.any() else None,
        ]
    return figures


def main() -> None:
    bench = Bench.from_arguments(__doc__)
    rows = [
        [name, peer, *(bench.result(f"variants-{name}", partial(measure, bench, name)) or ())]
        for name, (_, peer) in SETS.items()
    ]
    print_table(["set", "peer", "variants", "peer's auROC", "diff: auROC", "r", "logodds: auROC", "r"], rows)


if __name__ == "__main__":
    main()
