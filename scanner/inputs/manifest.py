"""tracks.yaml: its schema, and its reader."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import msgspec
import yaml
from msgspec import structs

from cisscan.scanner.core.errors import InputError, OptionError, suggest
from cisscan.scanner.formats.files import StrPath, is_url, shown

MAX_BYTES = 1_000_000
MAX_DEPTH = 20
MAX_TRACKS = 1000

Text = Annotated[str, msgspec.Meta(min_length=1, max_length=4000, pattern=r"^[^\x00]*$")]


class TrackEntry(msgspec.Struct, frozen=True):
    name: Text
    path: Text
    assay: Text
    control: Text | None = None


class Manifest(msgspec.Struct, frozen=True):
    genome: Text
    model: Text | None = None
    exclude: Text | None = None
    tracks: tuple[TrackEntry, ...] = ()

    @property
    def files(self) -> list[str]:
        paths = [self.genome, self.exclude, *(path for track in self.tracks for path in (track.path, track.control))]
        return [path for path in paths if path]


def assay_key(assay: str) -> str:
    """Return one spelling for `ATAC`, `atac` and `ATAC-seq`."""
    key = re.sub(r"[\W_]", "", assay.casefold()).removesuffix("seq")
    return {"dnasei": "dnase", "dhs": "dnase", "pol2": "polii", "rnapolii": "polii"}.get(key, key)


class _Loader(yaml.BaseLoader):
    """Every scalar stays text (a track may be named `007` or `no`), and a repeated key is an error."""

    depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise yaml.MarkedYAMLError(problem=f"nested deeper than {MAX_DEPTH}", problem_mark=self.get_mark())
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping = super().construct_mapping(node, deep)
        if len(mapping) < len(node.value):
            key = Counter(key.value for key, _ in node.value).most_common(1)[0][0]
            raise yaml.MarkedYAMLError(problem=f"the key '{key}' is given twice", problem_mark=node.start_mark)
        return {key: value for key, value in mapping.items() if value not in ("", "null", "~")}


def read_manifest(path: StrPath) -> Manifest:
    """Read and check a tracks file, and resolve its paths against its own folder."""
    folder = Path(path).parent
    document = _load(path)
    listed = document.pop("tracks", []) if isinstance(document, dict) else []
    manifest = _convert(document, Manifest, str(path))
    if not isinstance(listed, list) or len(listed) > MAX_TRACKS:
        raise InputError(f"{path}: 'tracks' must be a list of at most {MAX_TRACKS:,} entries, each starting with '- '")

    find = partial(find_file, folder)

    tracks: dict[str, TrackEntry] = {}
    for number, item in enumerate(listed, 1):
        name = item.get("name") if isinstance(item, dict) else None
        place = f"{path}, track {number}" + (f" ('{name}')" if isinstance(name, str) else "")
        track = _convert(item, TrackEntry, place)
        if track.name.casefold() in tracks:
            raise InputError(f"{place}: an earlier track has this name; give each its own")
        control = track.control and find(track.control, place, True)
        tracks[track.name.casefold()] = TrackEntry(track.name, find(track.path, place, True), track.assay, control)
    model = manifest.model
    if model and Path(model).suffix:
        model = find(model, f"{path}, model")
    exclude = manifest.exclude and find(manifest.exclude, f"{path}, exclude", True)
    return Manifest(find(manifest.genome, f"{path}, genome"), model, exclude, tuple(tracks.values()))


def manifest_of(
    genome: StrPath | None, tracks: StrPath | None, track_files: Sequence[tuple[str, StrPath]] = ()
) -> Manifest:
    """Combine a genome, a tracks file and tracks given as an assay and a file. The genome overrides the file's."""
    if not genome and not tracks:
        raise OptionError("give a genome, or a tracks file that names one")
    manifest = read_manifest(tracks) if tracks else Manifest(os.fspath(genome or ""))
    entries = list(manifest.tracks)
    for assay, path in track_files:
        name, taken = os.path.basename(shown(path)), {entry.name.casefold() for entry in entries}
        name = name if name.casefold() not in taken else f"{name} ({len(entries) + 1})"
        entries.append(TrackEntry(name, find_file(Path(), os.fspath(path), f"--track {assay}", True), assay))
    return structs.replace(manifest, genome=os.fspath(genome or manifest.genome), tracks=tuple(entries))


def find_file(folder: Path, name: str, place: str, may_be_url: bool = False) -> str:
    if may_be_url and is_url(name):
        return name
    file = folder / os.path.expanduser(name)
    if "://" in name:
        raise InputError(f"{place}: {shown(name)} cannot be read from there; download it first")
    if not file.is_file():
        others = [other.name for other in file.parent.glob("*") if other.is_file()]
        raise InputError(f"{place}: no such file: {file}; {suggest(file.name, others) if others else 'check the path'}")
    return str(file)


def _load(path: StrPath) -> Any:
    with open(path, "rb") as file:
        text = file.read(MAX_BYTES + 1)
    if len(text) > MAX_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_BYTES:,} bytes for a tracks file; is it one?")
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        hint = "indent with spaces, not tabs" if "'\\t'" in str(error.problem) else "correct the YAML"
        raise InputError(f"{path}, line {line}: {error.problem}; {hint}") from None
    except yaml.YAMLError:
        raise InputError(f"{path}: expected a tracks file in YAML, but this is not UTF-8 text") from None


def _convert(item: Any, schema: Any, place: str) -> Any:
    keys = schema.__struct_fields__
    if not isinstance(item, dict):
        raise InputError(f"{place}: expected 'key: value' pairs, with the keys {', '.join(keys)}")
    for key in item.keys() - set(keys):
        raise InputError(f"{place}: unknown key '{key}'; {suggest(key, keys)}")
    try:
        return msgspec.convert(item, schema)
    except msgspec.ValidationError as error:
        raise InputError(f"{place}: {str(error).replace('Object missing required field', 'add the key')}") from None
