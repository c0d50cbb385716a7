"""An IGV session that opens a scan's genome, tracks and results together."""

import os
from xml.etree import ElementTree

from cisscan.scanner.core.contigs import locate
from cisscan.scanner.core.intervals import Intervals
from cisscan.scanner.engine.call_lines import SIGNALS, format_of
from cisscan.scanner.formats.text import cell, open_text
from cisscan.scanner.inputs.source import Source

VIEW = 100_000


def write_igv(path: str, source: Source, stretches: Intervals, results: list[str]) -> None:
    """Paths are relative to the session file, so that the folder can be moved as a whole."""

    def relative(file: str) -> str:
        return os.path.relpath(file, os.path.dirname(os.path.abspath(path)))

    session = ElementTree.Element("Session", genome=relative(source.manifest.genome), relativePath="true", version="8")
    if len(stretches):
        (contig,), (start,) = locate(stretches.starts[:1])
        session.set("locus", f"{source.contigs.names[contig]}:{start + 1}-{start + min(stretches.lengths[0], VIEW)}")
    resources, panel = (
        ElementTree.SubElement(session, "Resources"),
        ElementTree.SubElement(session, "Panel", name="DataPanel"),
    )
    shown = [(track.entry.name, track.entry.path, True) for track in source.tracks]
    shown += [(os.path.basename(file), file, False) for file in reversed(results)]
    for name, file, is_input in shown:
        ElementTree.SubElement(resources, "Resource", path=relative(file), name=cell(name))
        track = ElementTree.SubElement(
            panel, "Track", id=relative(file), name=cell(name), autoScale=str(is_input).lower()
        )
        if not is_input and format_of(file) in SIGNALS:
            ElementTree.SubElement(track, "DataRange", minimum="0", baseline="0", maximum="1", type="LINEAR")
    ElementTree.indent(session)
    with open_text(path) as write:
        write('<?xml version="1.0" encoding="UTF-8"?>\n' + ElementTree.tostring(session, "unicode") + "\n")
