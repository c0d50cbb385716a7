from typing import TYPE_CHECKING

import click

from cisscan.cli import options
from cisscan.cli.options import Task

if TYPE_CHECKING:
    from cisscan.scanner.core.card import Card

SHOWN = ("auroc", "auprc", "chance", "fpr", "call_precision", "site_recall", "calls_per_mb", "sites")


def aligned(rows: list[list[str]]) -> str:
    cells = [["".join(char if char.isprintable() else " " for char in cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def describe_targets(card: "Card") -> str:
    names = [name for name in SHOWN if any(name in target.held_out for target in card.targets)]
    rows = [
        [target.name, f"{target.threshold:.3g}", *(f"{target.held_out.get(name, float('nan')):.4g}" for name in names)]
        for target in card.targets
    ]
    return aligned([["target", "threshold", *names], *rows])


def describe(card: "Card", parts: list[str]) -> str:
    geometry, training, channels = card.geometry, card.training, card.tracks.channels
    errors = [
        f"{name} {error:.2g}" + ("" if name in (*parts, "exact") else " (withheld)")
        for name, error in card.errors.items()
    ]
    rows = {
        "program": f"{card.task}scan",
        "network": f"{card.arch}, format {card.format}",
        "window": f"{geometry.window} bases, with {geometry.context} more read on each side",
        "tracks": channels
        and f"by {card.tracks.by}: " + ", ".join(channel.name or channel.assay for channel in channels),
        "data": training.data,
        "split": training.split,
        "credit": training.credit,
        "limits": training.limits,
        "graph errors": ", ".join(errors),
    }
    return (
        aligned([[name, text] for name, text in rows.items() if text])
        + "\n\nOn held-out data:\n"
        + describe_targets(card)
    )


def command(task: Task) -> click.Command:
    @click.command("info", epilog=options.example(f"{task}scan info {'fly-crm' if task == 'crm' else 'human-tf'}"))
    @click.argument("model", required=False)
    @click.option("--model", "named", hidden=True)
    @click.option("--json", "as_json", is_flag=True, help="Print the whole card as JSON.")
    def info(model: str | None, named: str | None, as_json: bool) -> None:
        """Show a model's card, or with no MODEL, list the bundled models."""
        import msgspec

        from cisscan.scanner.model.file import DEFAULTS, bundled, read_model

        if model := model or named:
            file = read_model(model)
            click.echo(msgspec.json.encode(file.card) if as_json else describe(file.card, list(file.attachments)))
            return
        cards = {name: read_model(name).card for name in bundled()}
        rows = [
            [name, f"{card.task}scan" + (" (default)" if name in DEFAULTS.values() else ""), ", ".join(card.names)]
            for name, card in cards.items()
        ]
        click.echo(msgspec.json.encode(cards) if as_json else aligned([["model", "program", "targets"], *rows]))

    return info
