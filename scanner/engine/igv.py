"""The sink that writes an IGV session of a scan's genome, tracks and results."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from xml.etree import ElementTree

from cisscan.scanner.core.contigs import locate
from cisscan.scanner.core.errors import OptionError
from cisscan.scanner.engine.sinks import Add, FileSink, Run, Sink
from cisscan.scanner.formats.extensions import format_of
from cisscan.scanner.formats.files import is_url
from cisscan.scanner.formats.text import cell, open_text

VIEW = 100_000


@dataclass(frozen=True)
class IgvSession(FileSink):
    """Paths are relative to the session file, so that the folder can be moved as a whole."""

    results: tuple[Sink, ...] = ()

    def __post_init__(self) -> None:
        format_of(self.path, ("xml",))

    def _relative(self, file: str) -> str:
        return file if is_url(file) else os.path.relpath(file, os.path.dirname(os.path.abspath(self.path)))

    @contextmanager
    def open(self, run: Run) -> Iterator[Add]:
        if not run.source:
            raise OptionError("an IGV session needs the genome; write it with `genome`")
        genome = self._relative(run.source.manifest.genome)
        session = ElementTree.Element("Session", genome=genome, relativePath="true", version="8")
        if len(run.stretches):
            (contig,), (start,) = locate(run.stretches.starts[:1])
            session.set(
                "locus", f"{run.contigs.names[contig]}:{start + 1}-{start + min(run.stretches.lengths[0], VIEW)}"
            )
        resources = ElementTree.SubElement(session, "Resources")
        panel = ElementTree.SubElement(session, "Panel", name="DataPanel")

        def show(name: str, file: str, is_input: bool) -> ElementTree.Element:
            ElementTree.SubElement(resources, "Resource", path=self._relative(file), name=cell(name))
            return ElementTree.SubElement(
                panel, "Track", id=self._relative(file), name=cell(name), autoScale=str(is_input).lower()
            )

        for track in run.source.tracks:
            show(track.entry.name, track.entry.path, True)
        for sink, file in reversed([(each, path) for each in self.results for path in each.paths(run.card)]):
            shown_track = show(os.path.basename(file), file, False)
            if sink.needs_windows:
                ElementTree.SubElement(shown_track, "DataRange", minimum="0", baseline="0", maximum="1", type="LINEAR")
        ElementTree.indent(session)
        with open_text(self.path) as write:
            yield lambda batch: None
            write('<?xml version="1.0" encoding="UTF-8"?>\n' + ElementTree.tostring(session, "unicode") + "\n")
