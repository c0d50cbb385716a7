from pathlib import Path
from typing import TYPE_CHECKING

import click

from cisscan.cli import options as shared
from cisscan.cli.boundary import log_summary
from cisscan.cli.options import COUNT, FILE, Task

if TYPE_CHECKING:
    from cisscan.scanner import Inputs, Options

EXAMPLES = (
    "crmscan explain crms.bed --tracks tracks.yaml -o why",
    "crmscan explain --region chr2R:9,977,762-9,978,245 --tracks tracks.yaml -o stripe2",
)


def command(task: Task) -> click.Command:
    @click.command("explain", epilog=shared.example(*EXAMPLES))
    @click.argument("bed", type=FILE, required=False)
    @shared.region
    @shared.inputs()
    @shared.scoring(task)
    @shared.folder
    @click.option("--sample", type=COUNT, default=200, show_default=True, help="Explain at most this many regions.")
    def explain(
        bed: str | None, regions: tuple[str, ...], inputs: "Inputs", options: "Options", folder: str, sample: int
    ) -> None:
        """Rank tracks and motifs by their SHAP values over the regions of a BED; for one region, show its bases too."""
        if not bed and not regions:
            raise click.UsageError("give a BED file of regions, or --region")
        from cisscan.models.interpret import explain

        result = explain([*([Path(bed)] if bed else []), *regions], inputs, options, sample)
        result.write(folder)
        log_summary({"regions": len(result.regions)}, result.model)

    return explain
