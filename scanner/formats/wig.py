"""Read the wiggle format: variableStep and fixedStep sections, which count from 1, and bedGraph lines."""

from array import array
from contextlib import closing
from itertools import islice

import numpy as np

from cisscan.scanner.core.contigs import MAX_LENGTH, SPACING
from cisscan.scanner.core.errors import InputError
from cisscan.scanner.core.intervals import Intervals
from cisscan.scanner.formats.bigwig import finite
from cisscan.scanner.formats.files import StrPath, read_lines

_DECLARATIONS = ("variableStep", "fixedStep")


def is_wig(path: StrPath) -> bool:
    with closing(read_lines(path)) as lines:
        return any(line.startswith(_DECLARATIONS) or "type=wiggle_0" in line for _, line in islice(lines, 100))


def read_wig(path: StrPath) -> tuple[list[str], Intervals, np.ndarray]:
    """Return the contigs in order of appearance, the intervals on that number line, and their values."""
    ids: dict[str, int] = {}
    places, values = array("q"), array("d")
    origin = start = step = span = -1
    for number, line in read_lines(path):
        fields = line.split()
        if fields[0] == "track" and values:
            raise InputError(f"{path}, line {number}: a second track begins; save each track in a file of its own")
        if fields[0] in ("track", "browser") or fields[0].startswith("#"):
            continue
        try:
            if fields[0] in _DECLARATIONS:
                given = dict(field.split("=") for field in fields[1:])
                origin, span = ids.setdefault(given["chrom"], len(ids)) * SPACING, int(given.get("span", 1))
                step = int(given.get("step", 1)) if fields[0] == "fixedStep" else 0
                start = int(given["start"]) - 1 - step if step else 0
                continue
            if len(fields) == 4:
                origin, start, step = ids.setdefault(fields[0], len(ids)) * SPACING, int(fields[1]), -1
                span = int(fields[2]) - start
            elif step >= 0 and len(fields) == (1 if step else 2):
                start = start + step if step else int(fields[0]) - 1
            else:
                raise ValueError(line)
            if not 0 <= start <= start + span <= MAX_LENGTH:
                raise ValueError(line)
            values.append(float(fields[-1]))
            places.extend((origin + start, origin + start + span))
        except (ValueError, KeyError):
            raise InputError(f"{path}, line {number}: expected a line of wiggle, but found {line[:60]!r}") from None
    return list(ids), Intervals.of(*np.array(places).reshape(-1, 2).T), finite(np.array(values))
