from collections import Counter
from collections.abc import Iterator
from typing import Any

import click

from cisscan.cli import options
from cisscan.cli.options import STREAM, Task


def command(task: Task) -> click.Command:
    @click.command(
        "variants", epilog=options.example("tfscan variants in.vcf --genome genome.fa --tf CTCF -o effects.tsv")
    )
    @click.argument("vcf", type=STREAM)
    @options.inputs
    @options.model(task)
    @options.output
    @click.option(
        "--format", "kind", type=click.Choice(["table", "vcf"]), help="[default: vcf if -o ends in .vcf or .vcf.gz]"
    )
    @options.stride
    @options.machine
    def variants(vcf: str, genome: str | None, tracks: str | None, output: str, kind: str | None, **given: Any) -> None:
        """Score the reference and each alternative allele of a VCF's SNVs and indels, and their difference."""
        from tqdm import tqdm

        from cisscan.cli import opening
        from cisscan.cli.boundary import log
        from cisscan.scanner.engine.scan import Scan
        from cisscan.scanner.formats.atomic import check_outputs
        from cisscan.scanner.formats.text import open_text
        from cisscan.scanner.formats.vcf import Row, read_vcf
        from cisscan.scanner.inputs.manifest import manifest_of
        from cisscan.scanner.tasks.variant_output import table_lines, vcf_lines
        from cisscan.scanner.tasks.variants import Effect, score_vcf

        manifest = manifest_of(genome, tracks)
        model = opening.open_model(task, given["model"], manifest, given["device"], given["precision"])
        scan, statuses = Scan(model, given["stride"], given["targets"]), Counter[str]()
        check_outputs([output], opening.input_files(model, manifest, tracks, vcf))
        is_vcf = kind == "vcf" if kind else output.lower().endswith((".vcf", ".vcf.gz"))
        with opening.open_source(model, manifest, given["threads"]) as source, open_text(output) as write:

            def results() -> Iterator[tuple[str | Row, list[Effect]]]:
                contigs: set[str] = set()
                for row, effects in tqdm(
                    score_vcf(scan, source, read_vcf(vcf)), unit=" rows", leave=False, disable=None
                ):
                    statuses.update(effect.status for effect in effects)
                    contigs.update(row.fields[:1] if isinstance(row, Row) else ())
                    yield row, effects
                source.contigs.match(contigs, vcf)

            for line in (vcf_lines if is_vcf else table_lines)([target.name for target in scan.targets], results()):
                write(line)
        for status, count in sorted(statuses.items()):
            if status != "ok":
                hint = "; is the VCF from this assembly?" if status == "ref_mismatch" else ""
                log.warning("%d allele(s) not scored: %s%s", count, status, hint)
        opening.sign_off(model, (statuses["ok"], "alleles"))

    return variants
