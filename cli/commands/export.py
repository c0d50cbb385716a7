import click

from cisscan.cli import options
from cisscan.cli.options import FILE, OUTPUT, Task


def command(task: Task) -> click.Command:
    @click.command("export", epilog=options.example(f"{task}scan export my.ckpt -o my.onnx"))
    @click.argument("checkpoint", type=FILE)
    @click.option("-o", "--output", type=OUTPUT, required=True, help="The model to write.")
    def export(checkpoint: str, output: str) -> None:
        """Make a model file from a checkpoint, checked against PyTorch."""
        if output == "-":
            raise click.UsageError("-o needs a file name for the model")
        from cisscan.cli.boundary import log
        from cisscan.export.writing import export as write
        from cisscan.models.training.checkpoint import Checkpoint
        from cisscan.scanner.formats.atomic import check_outputs

        check_outputs([output], [checkpoint])
        loaded = Checkpoint.load(checkpoint)
        if not all(target.background for target in loaded.card.targets):
            log.warning("%s is not calibrated, so p-values will be 1; run `train` again to finish it", checkpoint)
        card = write(loaded, output)
        log.info("wrote %s, within %.1g of PyTorch", output, card.errors["exact"])

    return export
