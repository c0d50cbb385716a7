import click

from cisscan.cli import options as shared
from cisscan.cli.options import Task


def command(task: Task) -> click.Command:
    @click.command("doctor", epilog=shared.example(f"{task}scan doctor"))
    def doctor() -> int:
        """Check the runtime, driver and CUDA libraries, try each device, and say how to repair what fails."""
        from cisscan.scanner import check_installation

        findings = check_installation(task)
        for finding in findings:
            click.echo(f"{finding.level:6}{finding.topic:9}{finding.text}")
            if finding.repair:
                click.echo(f"{'':6}{'repair':9}{finding.repair}")
        return int(any(finding.level == "fault" for finding in findings))

    return doctor
