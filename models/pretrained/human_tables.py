"""Write the two tables that `human-tf` is trained from. chrX, the test chromosome, is left out of both."""

import csv
import re
from pathlib import Path
from typing import Any

import numpy as np

from cisscan.models.data.sets import NO_MOTIF
from cisscan.scanner.core.dna import decode
from cisscan.scanner.formats.text import open_text

TRAINED_ON = "chr20"
FAMILIES = {
    "AP-1": "ATF3 BATF FOS FOSL1 FOSL2 JUN JUNB JUND",
    "ATF/CREB": "ATF1 ATF2 ATF7 CREB1 CREB3 CREB3L1 CREM",
    "C/EBP": "ATF4 CEBPA CEBPB CEBPD CEBPG",
    "CNC/Maf": "BACH1 MAFF MAFG MAFK NFE2 NFE2L1 NFE2L2",
    "CTCF": "CTCF CTCFL",
    "E2F": "E2F1 E2F4 E2F6 TFDP1",
    "ETS": "BCL11A ELF1 ELK1 ELK4 ERG ETS1 ETV1 ETV4 ETV6 FLI1 GABPA SPI1",
    "FOX": "FOXA1 FOXA2 FOXJ2 FOXK2 FOXM1 FOXP1",
    "GATA": "GATA1 GATA2 GATA3 GATA4 TAL1",
    "IRF": "IRF1 IRF2 IRF3 IRF4 IRF9 PRDM1 STAT2",
    "KLF/SP": "EGR1 KLF1 KLF13 KLF4 KLF5 KLF9 MAZ SP1 SP2 ZNF740",
    "MEF2": "MEF2A MEF2C",
    "MYB": "MYB MYBL2",
    "NF-Y": "NFYA NFYB",
    "Nuclear receptor": "ESR1 ESRRA HNF4A HNF4G NR2C2 NR2F1 NR2F2 NR2F6 NR4A1 NR5A2 RARA RXRA VDR",
    "Steroid receptor": "AR NR3C1",
    "POU": "NANOG POU2F2 POU5F1",
    "RFX": "RFX1 RFX5",
    "RUNX": "RUNX1 RUNX3",
    "SMAD": "SMAD2 SMAD3",
    "SOX": "SOX13 SOX6",
    "STAT": "STAT1 STAT3 STAT5A",
    "TALE": "MEIS2 PBX2 PBX3 PKNOX1 TGIF2",
    "TCF/LEF": "TCF7 TCF7L2",
    "TEAD": "TEAD2 TEAD4",
    "AP-2": "TFAP2A TFAP2C",
    "YY1": "TAF1 YY1",
    "ZNF143": "SIX5 ZNF143",
    "bHLH": "NEUROD1 TCF12 TCF3 TFAP4 TWIST1 ZEB1",
    "bHLH-ZIP": "AHR ARNT BHLHE40 MAX MITF MNT MXI1 MYC MYCN SREBF1 SREBF2 USF1 USF2",
    "p53": "TP53 TP63",
}
"""TFs that bind, or are found on, the same sites. Any other TF keeps its JASPAR family."""
ALIASES = {
    "BHLHE40": "DEC1", "CTCFL": "BORIS", "ESR1": "ER|ERalpha", "ESRRA": "ERRalpha", "FOS": "c-Fos", "FOSL1": "FRA1",
    "FOSL2": "FRA2", "FOXA1": "HNF3A", "FOXA2": "HNF3B", "GABPA": "GABP", "JUN": "c-Jun", "MYB": "c-Myb",
    "MYC": "c-Myc", "MYCN": "N-Myc", "NFE2L2": "NRF2", "NR2C2": "TR4", "NR2F1": "COUP-TFI", "NR2F2": "COUP-TFII",
    "NR3C1": "GR", "NR4A1": "NUR77", "NR5A2": "LRH1", "PKNOX1": "PREP1", "POU2F2": "OCT2", "POU5F1": "OCT4",
    "PRDM1": "BLIMP1", "RELA": "p65", "REST": "NRSF", "RUNX1": "AML1", "SPI1": "PU.1", "SREBF1": "SREBP1",
    "SREBF2": "SREBP2", "TAL1": "SCL", "TBX21": "T-bet", "TCF12": "HEB", "TCF3": "E2A", "TFAP2A": "AP2A",
    "TFAP2C": "AP2G", "TFAP4": "AP4", "TP53": "p53", "TP63": "p63", "ZBTB33": "Kaiso", "ZBTB7A": "LRF",
    "ZNF143": "STAF",
}  # fmt: skip
LEAST_BOUND = 50
REMAP_WEIGHT = 0.5
"""ReMap's labels are coarser than ENCODE's, and hide any binding in closed chromatin."""


def write_tables(data: Path, work: Path) -> tuple[Path, Path]:
    """Return the table of sets, with peaks on chr20, and that of DNase sites on the other training chromosomes."""
    human, sets_path, sequences_path = data.resolve() / "human", work / "sets.tsv", work / "sequences.tsv"
    if sequences_path.exists():
        return sets_path, sequences_path
    with open(human / "manifest.tsv") as file:
        manifest = [row for row in csv.DictReader(file, delimiter="\t") if row["kind"] == "dhs_labels"]
    windows, is_open = dict(np.load(human / "dhs/windows.npz")), dict(np.load(human / "dhs/open.npz"))
    archives = {name: np.load(human / name) for name in {row["file"] for row in manifest}}
    elsewhere = ~np.isin(windows["chrom"], ["chrX", TRAINED_ON])
    placed = (windows["chrom"] == TRAINED_ON) & (windows["start_hg19"] >= 0)
    motifs = {row["TF"]: re.sub(r"^(MA\d+)\.\d+", r"\1", row["motif"]) for row in manifest if row["motif"]}
    families = {tf: family for family, members in FAMILIES.items() for tf in members.split()}
    sets: list[Any] = []
    for row in manifest:
        tf, cell, name, is_encode = row["TF"], row["cell"], row["key"], "encode" in row["file"]
        labels, peaks = archives[row["file"]][name], human / f"encode_peaks/{name}.narrowPeak.gz"
        bound, unknown = (
            (labels == 3) | ((labels == 2) & (not is_encode)),
            (labels == 255) | ((labels == 2) & is_encode),
        )
        if (count := int((bound & elsewhere).sum())) < LEAST_BOUND:
            continue
        if not is_encode:
            peaks = work.resolve() / f"{name}.bed"
            peaks.write_text(
                "".join(f"{TRAINED_ON}\t{at}\t{at + 200}\n" for at in windows["start_hg19"][bound & placed])
            )
        tracks = [
            path
            for path in (human / f"marks/DNase_{cell}.narrowPeak.gz", human / f"coverage/ATAC_{cell}.bw")
            if path.exists()
        ]
        fields = (
            name,
            tf,
            cell,
            peaks,
            "|".join(map(str, tracks)),
            motifs.get(tf, NO_MOTIF),
            families.get(tf, ""),
            ALIASES.get(tf, ""),
        )
        sets.append(
            (
                (tf, not is_encode, -count),
                (*fields, 1 if is_encode else REMAP_WEIGHT),
                bound[elsewhere],
                unknown[elsewhere],
            )
        )
    sets.sort(key=lambda each: each[0])
    header = "name", "tf", "cell", "peaks", "accessibility", "motif", "family", "aliases", "weight"
    sets_path.write_text("".join("\t".join(map(str, row)) + "\n" for row in (header, *(each[1] for each in sets))))
    names, cells = (
        np.array([each[1][0] for each in sets]),
        np.array(sorted({each[1][2] for each in sets} & is_open.keys())),
    )
    bound, unknown = (np.stack([each[at] for each in sets], 1) for at in (2, 3))
    opened = np.stack([is_open[cell][elsewhere] > 0 for cell in cells], 1)
    codes = (windows["packed"][elsewhere][:, :, None] >> np.array([6, 4, 2, 0], np.uint8) & 3).reshape(-1, 200)
    with open_text(sequences_path) as write:
        write("sequence\tbound\tunknown\topen\n")
        for at, own in enumerate(codes):
            write(
                "\t".join([decode(own), *map("|".join, (names[bound[at]], names[unknown[at]], cells[opened[at]]))])
                + "\n"
            )
    return sets_path, sequences_path
