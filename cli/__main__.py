"""`python -m cisscan.cli tfscan ...`, for when another program has taken the name."""

import sys

from cisscan.cli.main import crmscan, tfscan

PROGRAMS = {"crmscan": crmscan, "tfscan": tfscan}

if __name__ == "__main__":
    name = sys.argv[1] if len(sys.argv) > 1 else ""
    if name not in PROGRAMS:
        print("usage: python -m cisscan.cli {crmscan,tfscan} COMMAND ...", file=sys.stderr)
        sys.exit(0 if name in ("-h", "--help") else 2)
    PROGRAMS[name](sys.argv[2:])
