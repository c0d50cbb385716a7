"""The one place where errors become a line on stderr and an exit status."""

import logging
import os
import re
import signal
import sys
import time
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from cisscan.scanner import Model

USAGE, DATA, INTERRUPT = 2, 1, 130
EXTRAS = {
    **dict.fromkeys(("torch", "onnx", "sklearn", "scipy", "captum", "memelite"), "train"),
    **dict.fromkeys(("jinja2", "logomaker", "matplotlib", "cycler", "pandas"), "report"),
    "anndata": "notebook",
}
STARTED = time.monotonic()

log = logging.getLogger("cisscan")


class _Lines(logging.Handler):
    """One line for each message, whatever a user's names hold, and clear of any progress bar."""

    def __init__(self, program: str) -> None:
        super().__init__()
        self.program = program

    def emit(self, record: logging.LogRecord) -> None:
        text = re.sub(r"[\x00-\x1f\x7f-\x9f]+", " ", record.getMessage())
        level = f"{record.levelname.lower()}: " if record.levelno > logging.INFO else ""
        clear = "\r\x1b[K" if sys.stderr.isatty() else ""
        print(f"{clear}{self.program}: {level}{text}", file=sys.stderr, flush=True)


def run(program: click.Group, arguments: Sequence[str] | None) -> int:
    log.handlers, log.propagate = [_Lines(program.name or "")], False
    log.setLevel(logging.INFO)
    try:
        status = program.main(arguments, program.name, standalone_mode=False)
        sys.stdout.flush()
        return status if isinstance(status, int) else 0
    except (click.Abort, KeyboardInterrupt):
        log.error("interrupted")
        return INTERRUPT
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return USAGE
    except click.UsageError as error:
        log.error("%s", error.format_message())
        return USAGE
    except Exception as error:
        return _report(error)


def _report(error: Exception) -> int:
    if isinstance(error, ModuleNotFoundError) and (extra := EXTRAS.get(str(error.name).split(".")[0])):
        log.error("this needs %s; in the cisscan folder, run: pip install '.[%s]'", error.name, extra)
    elif isinstance(error, OSError):
        # Python would try to flush what is left of stdout, and complain again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        if isinstance(error, BrokenPipeError):
            return 0
        log.error("%s: %s", error.filename or "the output, or a temporary file in TMPDIR", error.strerror or error)
    elif isinstance(error, MemoryError):
        log.error("out of memory; try fewer --threads or a smaller input")
    else:
        from cisscan.scanner.core.errors import InputError, OptionError

        if not isinstance(error, InputError):
            raise error
        log.error("%s", error)
        return USAGE if isinstance(error, OptionError) else DATA
    return DATA


class Program(click.Group):
    def invoke(self, context: click.Context) -> object:
        try:
            return super().invoke(context)
        except BrokenPipeError as error:
            # Click would exit with 1, but a reader such as `head` that has had enough is no failure.
            context.exit(_report(error))

    def start(self, arguments: Sequence[str] | None = None) -> None:
        # The work is spread by our own threads; a BLAS pool on each core would only cost start-up time.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        sys.exit(run(self, arguments))


def log_summary(counts: Mapping[str, int], model: "Model | None" = None) -> None:
    """Say what a command did, where, and how long it took."""
    work = ", ".join(f"{count:,} {noun}" for noun, count in counts.items())
    where = f", on {model.device} ({model.variant})" if model else ""
    log.info("%s%s, in %.1f s", work, where, time.monotonic() - STARTED)
