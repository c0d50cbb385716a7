"""Write commands.md from the commands' own help: python docs/reference.py"""

from pathlib import Path

import click

from cisscan.cli.main import program

PAGE = Path(__file__).with_name("commands.md")


def render() -> str:
    parts = ["# Command reference\n\nGenerated from the code by `python docs/reference.py`."]
    for group in (program("crm"), program("tf")):
        parent = click.Context(group, info_name=group.name, terminal_width=110)
        for name, command in group.commands.items():
            text = command.get_help(click.Context(command, parent, name))
            parts.append(f"## {group.name} {name}\n\n```text\n{text}\n```")
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render())
