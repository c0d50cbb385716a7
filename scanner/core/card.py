"""The card: what a model file says about itself. docs/model-format.md is its specification."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from cisscan.scanner.core.errors import InputError

FORMAT = 1
MAX_BYTES = 10_000_000
STRIDE = 32
"""The default bases between windows, which calibration and `Geometry.run_windows` assume."""

Task = Literal["crm", "tf"]
Size = Annotated[int, Meta(ge=1, le=100_000)]
Probability = Annotated[float, Meta(ge=0, le=1)]


class Geometry(Struct, frozen=True):
    """Sizes, in bases unless they say otherwise."""

    window: Size
    """What one score is about."""
    context: Annotated[int, Meta(ge=0, le=100_000)]
    """What the network also reads on each side of the window."""
    bin: Size
    """The resolution of the tracks. Windows that share a run lie whole bins apart."""
    footprint: Size
    """What a passing window adds to a call, around its middle."""
    run_windows: Size
    """How many windows, at the default stride, the CPU runs best at once."""

    @property
    def span(self) -> int:
        return self.window + 2 * self.context

    def __post_init__(self) -> None:
        if self.span % self.bin:
            raise ValueError("window and context must fill whole bins")


class Channel(Struct, frozen=True, omit_defaults=True):
    """A track, or all tracks of an assay. By name, `low` and `high` are the log values that become 0 and 1."""

    assay: str
    name: str = ""
    low: float = 0.0
    high: float = 1.0


class TrackInputs(Struct, frozen=True):
    """By name, each channel is one row of the graph's tracks. By assay it is two: the values, later the flags."""

    by: Literal["assay", "name"] = "assay"
    channels: Annotated[tuple[Channel, ...], Meta(max_length=1000)] = ()

    @property
    def takes_any(self) -> bool:
        """Whether the model takes whichever tracks of its assays there are."""
        return self.by == "assay" and bool(self.channels)

    @property
    def rows(self) -> int:
        return len(self.channels) * (2 if self.by == "assay" else 1)


class Background(Struct, frozen=True):
    """The share of held-out background windows (`tails`) that score at least each of the ascending `scores`."""

    scores: Annotated[tuple[Probability, ...], Meta(min_length=2)]
    tails: tuple[Annotated[float, Meta(gt=0, le=1)], ...]
    overall: tuple[Probability, ...] = ()
    """The same share among all held-out windows, sites included. With it, the table can follow a user's tracks."""
    bare_tails: tuple[Probability, ...] = ()
    """The tails at the same overall ranks when no track is given: a weaker model ranks more background high."""
    gc_edges: tuple[Probability, ...] = ()
    gc_tails: tuple[tuple[Probability, ...], ...] = ()
    """The tails in each class of GC content that the edges divide. With them, it can follow a user's genome."""

    def __post_init__(self) -> None:
        rows = self.tails, self.overall or self.tails, self.bare_tails or self.tails, *self.gc_tails
        if any(len(row) != len(self.scores) for row in rows):
            raise ValueError("scores and tails differ in length")
        if self.gc_tails and len(self.gc_tails) != len(self.gc_edges) + 1:
            raise ValueError("the GC edges do not fit the classes")


class Target(Struct, frozen=True, omit_defaults=True):
    """One output. Its score is `sigmoid(slope * logit + offset)`, applied inside the graph."""

    name: str
    slope: float = 1.0
    offset: float = 0.0
    threshold: Probability = 0.5
    background: Background | None = None
    held_out: dict[str, float] = {}
    curves: dict[str, list[float]] = {}


class Training(Struct, frozen=True):
    data: str = ""
    credit: str = ""
    limits: str = ""
    split: str = ""
    options: dict[str, Any] = {}
    history: tuple[dict[str, float], ...] = ()


class Card(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    task: Task
    arch: str
    network: dict[str, Any]
    """The architecture's own settings, which the scanner never reads."""
    geometry: Geometry
    targets: Annotated[tuple[Target, ...], Meta(min_length=1, max_length=10_000)]
    tracks: TrackInputs = TrackInputs()
    training: Training = Training()
    errors: dict[str, float] = {}
    """For each graph that export tried, how far its scores were from the window network's."""

    @property
    def names(self) -> list[str]:
        return [target.name for target in self.targets]


class _Versioned(Struct):
    format: int


def parse_card(text: bytes | str, path: object) -> Card:
    if len(text) > MAX_BYTES:
        raise InputError(f"{path}: its card is larger than the limit of {MAX_BYTES:,} bytes")
    try:
        if (version := msgspec.json.decode(text, type=_Versioned).format) > FORMAT:
            raise InputError(
                f"{path}: saved in format {version}, and this release reads up to {FORMAT}; upgrade cisscan"
            )
        return msgspec.json.decode(text, type=Card)
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        raise InputError(f"{path}: its card is damaged ({error}); export the model again") from None


RADAR = ("precision", "recall", "f1", "accuracy", "specificity", "mcc", "auroc", "auprc")
