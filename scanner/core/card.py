"""The card: what a model file says about itself. docs/model-format.md is its specification."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from cisscan.scanner.core.errors import InputError
from cisscan.scanner.core.migration import from_format_1

FORMAT = 2
MAX_BYTES = 50_000_000


FAST_LIMIT = 0.02
"""A fast graph is withheld if it moves probabilities by more than this."""
STRIDE = 32
"""The default bases between windows, which calibration and `Geometry.run_windows` assume."""

Task = Literal["crm", "tf"]
Taxon = Literal["vertebrates", "insects"]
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


class Scaling(Struct, frozen=True):
    """The constants by which tracks are scaled. docs/inputs.md gives the method."""

    floor_quantile: Probability = 0.7
    peak_share: Annotated[float, Meta(gt=0, le=0.5)] = 0.02
    unit_share: Probability = 0.25
    ceiling: Annotated[float, Meta(gt=0)] = 2.0
    pile_up: Annotated[float, Meta(ge=1)] = 20.0
    longest_gap: Annotated[int, Meta(ge=0)] = 50_000


class Channel(Struct, frozen=True, omit_defaults=True):
    """A track, or all tracks of an assay. By name, `low` and `high` are the log values that become 0 and 1."""

    assay: str
    name: str = ""
    low: float = 0.0
    high: float = 1.0
    also: tuple[str, ...] = ()
    """Other assays whose tracks go into this channel."""


class TrackInputs(Struct, frozen=True):
    """By name, each channel is one row of the graph's tracks. By assay it is two: the values, later the flags."""

    by: Literal["assay", "name"] = "assay"
    channels: Annotated[tuple[Channel, ...], Meta(max_length=1000)] = ()
    scaling: Scaling = Scaling()

    @property
    def takes_any(self) -> bool:
        """Whether the model takes whichever tracks of its assays there are."""
        return self.by == "assay" and bool(self.channels)

    @property
    def rows(self) -> int:
        return len(self.channels) * (2 if self.by == "assay" else 1)


class Background(Struct, frozen=True):
    """A target's scores on background windows, when one set of assays is present."""

    threshold: Probability
    """The default threshold for calls."""
    logits: Annotated[tuple[tuple[float, ...], ...], Meta(min_length=1)]
    """[classes, levels]: at level `k`, the logit that one in `2**k` background windows of that class reaches."""


class Strata(Struct, frozen=True):
    """How windows are grouped for their p-values. A class is a range of GC content with a range of CpG content."""

    assay_sets: Annotated[tuple[tuple[int, ...], ...], Meta(min_length=1)] = ((),)
    """The channels present in each of a target's backgrounds."""
    gc_edges: tuple[Probability, ...] = ()
    cpg_edges: tuple[float, ...] = ()
    """Of observed over expected CpG."""

    @property
    def classes(self) -> int:
        return (len(self.gc_edges) + 1) * (len(self.cpg_edges) + 1)


class Target(Struct, frozen=True, omit_defaults=True):
    """One output. Its score is `sigmoid(slope * logit + offset)`, applied inside the graph."""

    name: str
    slope: float = 1.0
    offset: float = 0.0
    threshold: Probability = 0.5
    backgrounds: tuple[Background, ...] = ()
    """One for each of the card's assay sets, or none if the model is not calibrated."""
    held_out: dict[str, float] = {}
    curves: dict[str, list[float]] = {}
    family: str = ""
    aliases: tuple[str, ...] = ()
    least_match: Annotated[int, Meta(ge=0, le=255)] = 0
    """In a site model, the least score of its matrix that makes a direct site."""
    changes: tuple[float, ...] = ()
    """In a site model: at level `k`, the change in probability that one in `2**k` random substitutions reaches."""
    is_trained: bool = True
    """False if it rests on its motif alone."""


class MotifModel(Struct, frozen=True):
    """How a site model makes a target of any motif. Its parameters are linear in the motif's traits."""

    head: tuple[tuple[float, ...], ...]
    slopes: tuple[tuple[float, ...], ...]
    """Before the softplus that keeps them positive."""
    families: tuple[str, ...] = ()
    """Those that it was fitted on."""
    examples: tuple[tuple[tuple[float, ...], Target], ...] = ()
    """Calibrated targets with their traits. A new one takes the backgrounds of the most similar."""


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
    regions: Literal["mean", "best", "whole"] = "mean"
    """A region's score: its windows' mean, their best, or the `region` graph's, which takes it whole."""
    tracks: TrackInputs = TrackInputs()
    strata: Strata = Strata()
    species: str = ""
    taxon: Taxon | None = None
    """Whose JASPAR motifs go with the model."""
    has_sites: bool = False
    """Whether it is a site model: one whose graph has a matrix for each target, and whose calls are motif matches."""
    motif_model: MotifModel | None = None
    training: Training = Training()
    errors: dict[str, float] = {}
    """For each graph that export tried, how far its scores were from the window network's."""

    @property
    def names(self) -> list[str]:
        return [target.name for target in self.targets]

    def __post_init__(self) -> None:
        for target in filter(lambda target: target.backgrounds, self.targets):
            shapes = {(len(each.logits), len(row)) for each in target.backgrounds for row in each.logits}
            (classes, levels), *others = shapes
            if (
                others
                or levels < 2
                or (len(target.backgrounds), classes) != (len(self.strata.assay_sets), self.strata.classes)
            ):
                raise ValueError(f"the backgrounds of {target.name} do not fit the strata")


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
        if version == 1:
            return msgspec.convert(from_format_1(msgspec.json.decode(text)), Card)
        return msgspec.json.decode(text, type=Card)
    except (msgspec.DecodeError, RecursionError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{path}: its card is damaged ({error}); export the model again") from None


RADAR = ("precision", "recall", "f1", "accuracy", "specificity", "mcc", "auroc", "auprc")
