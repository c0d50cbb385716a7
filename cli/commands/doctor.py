import click

from cisscan.cli import options
from cisscan.cli.options import Task


def command(task: Task) -> click.Command:
    @click.command("doctor", epilog=options.example(f"{task}scan doctor"))
    def doctor() -> int:
        """Check the runtime, driver and CUDA libraries, try each device, and say how to repair what fails."""
        from cisscan.scanner.model.file import DEFAULTS
        from cisscan.scanner.tasks.doctor import examine

        faults = 0
        for finding in examine(DEFAULTS[task]):
            faults += finding.level == "fault"
            click.echo(f"{finding.level:6}{finding.topic:9}{finding.text}")
            if finding.repair:
                click.echo(f"{'':6}{'repair':9}{finding.repair}")
        return min(faults, 1)

    return doctor
