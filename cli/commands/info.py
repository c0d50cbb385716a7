import click

from cisscan.cli import options as shared
from cisscan.cli.options import Task


def command(task: Task) -> click.Command:
    @click.command("info", epilog=shared.example(f"{task}scan info {'fly-crm' if task == 'crm' else 'human-tf'}"))
    @click.argument("model", required=False)
    @click.option("--model", "named", hidden=True)
    @click.option("--json", "as_json", is_flag=True, help="Print the whole card as JSON.")
    def info(model: str | None, named: str | None, as_json: bool) -> None:
        """Show a model's card, or with no MODEL, list the bundled models."""
        import msgspec

        from cisscan.scanner.tasks.info import describe, list_models, read_cards

        if name := model or named:
            card = read_cards(name)[name]
            click.echo(msgspec.json.encode(card) if as_json else describe(card))
        else:
            click.echo(msgspec.json.encode(read_cards()) if as_json else list_models(read_cards()))

    return info
