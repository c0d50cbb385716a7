import click

from cisscan.cli import options as shared
from cisscan.cli.boundary import log
from cisscan.cli.options import FILE, OUTPUT, Task


def command(task: Task) -> click.Command:
    @click.command("export", epilog=shared.example(f"{task}scan export my.ckpt -o my.onnx"))
    @click.argument("checkpoint", type=FILE)
    @click.option("-o", "--output", type=OUTPUT, required=True, help="The model to write.")
    def export(checkpoint: str, output: str) -> None:
        """Make a model file from a checkpoint, checked against PyTorch."""
        from cisscan.export import export_checkpoint

        log.info("wrote %s, within %.1g of PyTorch", output, export_checkpoint(checkpoint, output).errors["exact"])

    return export
