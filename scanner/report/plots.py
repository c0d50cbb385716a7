"""Figures, drawn without a screen."""

import io
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from cisscan.scanner.formats.atomic import atomic
from cisscan.scanner.formats.files import StrPath

BLUE, ORANGE, GREY = "#2a6fb0", "#d9730d", "#8a939c"
BASE_COLOURS = {"A": "#109648", "C": "#255c99", "G": "#f7b32b", "T": "#d62839"}
LOGO_ROW = 150
LOGO_BASES = 600

matplotlib.use("Agg")
matplotlib.rcParams.update({
    "axes.spines.top": False, "axes.spines.right": False, "font.size": 9, "axes.titlesize": 10, "legend.frameon": False,
    "axes.prop_cycle": cycler(color=[BLUE, ORANGE, *matplotlib.color_sequences["tab20"][4:]]),
    "text.parse_math": False, "axes.formatter.use_mathtext": False,
})  # fmt: skip


def _figure(width: float, height: float, rows: int = 1, **options: Any) -> tuple[Figure, list[Axes]]:
    figure = Figure((width, height), layout="constrained")
    return figure, list(figure.subplots(rows, squeeze=False, **options)[:, 0])


def png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        figure.savefig(buffer, format="png", dpi=140)
    return buffer.getvalue()


def save(figure: Figure, path: StrPath) -> None:
    with atomic(path) as file:
        file.write(png(figure))


def _positions(axes: Axes, contig: str) -> None:
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.set_xlabel(contig[:60])


def _logo(axes: Axes, heights: np.ndarray, first: int) -> None:
    import logomaker
    import pandas

    table = pandas.DataFrame(heights.astype(float), np.arange(len(heights)) + first, list("ACGT"))
    logomaker.Logo(table, ax=axes, color_scheme=BASE_COLOURS)


def motif_logo(heights: np.ndarray, title: str) -> Figure:
    # There may be dozens. Solving a layout, and outlining letters too low to read, would be most of their time.
    figure = Figure((max(len(heights) * 0.3, 4.5), 1.8))
    axes = figure.subplots(gridspec_kw={"left": 0.11, "right": 0.98, "bottom": 0.06, "top": 0.85})
    axes.set(title=title[:70], ylabel="bits", xticks=[], yticks=[0, 1, 2])
    _logo(axes, np.where(heights < 0.03, 0, heights), 1)
    axes.set_ylim(0, 2)
    return figure


def base_logo(codes: np.ndarray, values: np.ndarray, first: int, label: str, contig: str) -> Figure:
    """Draw each base as a letter of its value's height. A long stretch is cut to the part with the largest values."""
    if len(codes) > LOGO_BASES:
        skipped = int(np.convolve(np.abs(values), np.ones(LOGO_BASES), "valid").argmax())
        codes, values, first = codes[skipped:][:LOGO_BASES], values[skipped:][:LOGO_BASES], first + skipped
    heights, rows = (codes[:, None] == np.arange(4)) * values[:, None], -(-len(codes) // LOGO_ROW)
    figure, panels = _figure(12, 0.6 + 1.3 * rows, rows)
    for row, axes in enumerate(panels):
        start = first + row * LOGO_ROW
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            _logo(axes, heights[row * LOGO_ROW :][:LOGO_ROW], start)
        axes.set(
            xlim=(start - 0.5, start + min(LOGO_ROW, len(codes)) - 0.5),
            ylim=(min(values.min(), 0), max(values.max(), 1e-6)),
        )
        _positions(axes, contig if row == rows - 1 else "")
    panels[0].set_title(label[:90], loc="left")
    return figure


def top_features(features: Sequence[tuple[str, str]], values: np.ndarray) -> Figure:
    """Draw bars of mean absolute SHAP values, or for one region its signed values."""
    figure, (axes,) = _figure(7, 3.8)
    sizes = np.abs(values).mean(0) if len(values) > 1 else values[0]
    for kind, colour in (("track", BLUE), ("motif", ORANGE)):
        if rows := [row for row, feature in enumerate(features) if feature[1] == kind]:
            axes.barh(rows, sizes[rows], color=colour, label=kind)
    axes.set_yticks(range(len(features)), [name[:40] for name, _ in features])
    axes.invert_yaxis()
    axes.legend(loc="lower right")
    axes.set_xlabel(
        f"mean |SHAP value| over {len(values)} regions (logit)" if len(values) > 1 else "SHAP value (logit)"
    )
    return figure


def track_attributions(names: Sequence[str], values: np.ndarray, start: int, end: int, contig: str) -> Figure:
    order = np.argsort(-np.abs(values.sum(0)))[:15]
    figure, (axes,) = _figure(10, 1.4 + 0.25 * len(order))
    if len(order):
        limit, extent = np.abs(values).max() or 1, (start, end, len(order) - 0.5, -0.5)
        image = axes.imshow(
            values.T[order], "RdBu_r", vmin=-limit, vmax=limit, aspect="auto", extent=extent, interpolation="nearest"
        )
        figure.colorbar(image, label="SHAP value (logit)")
    axes.set_yticks(range(len(order)), [f"{names[index][:30]} ({values[:, index].sum():+.2f})" for index in order])
    _positions(axes, contig)
    return figure


def histogram(
    edges: Sequence[float], counts: Mapping[str, Sequence[int]], thresholds: Sequence[float], noun: str
) -> Figure:
    figure, (axes,) = _figure(10, 3)
    for (name, own), threshold in zip(counts.items(), thresholds, strict=True):
        steps = axes.stairs(own, edges, label=name[:20], fill=len(counts) == 1, alpha=0.85)
        axes.axvline(
            threshold, color=ORANGE if len(counts) == 1 else steps.get_edgecolor(), linestyle="--", linewidth=1
        )
    axes.set(xlabel="probability (dashed: threshold)", ylabel=noun, yscale="log", xlim=(0, 1), ylim=(0.7, None))
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.tick_params(which="minor", labelleft=False)
    if len(counts) > 1:
        figure.legend(loc="outside right upper", ncols=1 + len(counts) // 14, fontsize=8)
    return figure


def density(contigs: Sequence[Mapping[str, Any]]) -> Figure:
    figure, panels = _figure(10, 0.7 + 0.8 * len(contigs), len(contigs), sharey=True)
    for axes, contig in zip(panels, contigs, strict=True):
        axes.stairs(contig["calls"], np.linspace(contig["start"], contig["end"], len(contig["calls"]) + 1), fill=True)
        axes.set_ylabel(contig["name"][:16], rotation=0, ha="right", va="center")
        _positions(axes, "")
    panels[-1].set_xlabel("position; the height is the number of calls")
    return figure


def locus(call: Mapping[str, Any]) -> Figure:
    """Draw a call with its scores and tracks."""
    view = call["view"]
    rows = {"probability": view["scores"], **view["tracks"]}
    figure, panels = _figure(
        5.2, 0.9 + 0.42 * (len(rows) + 1), len(rows), sharex=True, height_ratios=[2] + [1] * (len(rows) - 1)
    )
    for index, (axes, (name, values)) in enumerate(zip(panels, rows.items(), strict=True)):
        axes.stairs(
            values, np.linspace(view["start"], view["end"], len(values) + 1), fill=True, color=GREY if index else BLUE
        )
        axes.axvspan(call["start"], call["end"], color=ORANGE, alpha=0.18, linewidth=0)
        axes.set_ylabel(name[:20], rotation=0, ha="right", va="center", fontsize=8)
        if index:
            # Scaled to the window alone, noise would look like a peak.
            axes.set(yticks=[], ylim=(min(*values, 0), max(*values, 2 * view["typical"][name]) or 1))
        else:
            axes.set(ylim=(0, 1), yticks=[0, 1])
    panels[0].set_title(f"{call['target'][:20]}, probability {call['probability']:.3f}", loc="left")
    _positions(panels[-1], call["contig"])
    panels[-1].xaxis.set_major_locator(MaxNLocator(3, integer=True))
    return figure


def lines(
    title: str, labels: tuple[str, str], series: Mapping[str, Sequence[Sequence[float]]], diagonal: bool = False
) -> Figure:
    figure, (axes,) = _figure(3.6, 3.3)
    for name, (across, up) in series.items():
        axes.plot(across, up, marker="." if len(across) < 25 else "", label=name[:20])
    if diagonal:
        axes.plot([0, 1], [0, 1], color=GREY, linestyle=":", linewidth=1)
    axes.set(title=title, xlabel=labels[0], ylabel=labels[1])
    if 1 < len(series) <= 8:
        axes.legend(fontsize=8)
    return figure


def radar(metrics: Mapping[str, float], area: float) -> Figure:
    figure, (axes,) = _figure(3.6, 3.3, subplot_kw={"projection": "polar"})
    angles, radii = (
        np.linspace(0, 2 * np.pi, len(metrics) + 1),
        np.clip([*metrics.values(), next(iter(metrics.values()))], 0, 1),
    )
    axes.fill(angles, radii, alpha=0.25)
    axes.plot(angles, radii)
    axes.set_xticks(angles[:-1], list(metrics))
    axes.set(ylim=(0, 1), yticks=[0.5, 1], title=f"Radar area {area:.2f} of 2.83")
    return figure
