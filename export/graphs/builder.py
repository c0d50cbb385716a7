"""A small builder of ONNX graphs, so that each scan graph is written once for every precision."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor
from torch.nn import functional as F

from cisscan.models.networks.network import CORNERS
from cisscan.scanner.core.card import Card

Mode = Literal["exact", "ranges", "int8", "fp16", "rounded", "gpu"]
"""`gpu` is `exact` without the integer operators that CUDA lacks.

`ranges` also outputs the range of each tensor that `int8` quantizes. `rounded` is float32 that rounds each result
to fp16's precision: a CPU runs an fp16 graph mostly in float32, which would hide its error."""

OPSET = 18
END = 1 << 62
CHANNEL_BLOCK = 16
"""The fast convolution kernels take channels in whole blocks."""
WEIGHT_LEVELS = 63
"""Seven bits: without VNNI, a CPU adds pairs of byte products in 16 bits, which eight-bit weights would overflow."""

_ARITHMETIC = {"Conv", "MatMul", "Gemm", "Add", "Sum", "Mul", "ReduceSum", "AveragePool", "Exp"}


class Coding(NamedTuple):
    """Floats as bytes."""

    stretch: np.ndarray
    """Channels differ widely in range. Each is stretched part of the way to the widest, and its weights shrunk."""
    step: float
    zero: str

    def weights(self, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Round weights [places, channels, outputs], and return them with the scale of each output's sum."""
        shrunk = weight / self.stretch[:, None]
        steps = np.maximum(np.abs(shrunk).max((0, 1)), 1e-12) / WEIGHT_LEVELS
        return np.rint(shrunk / steps), steps * self.step


def array(tensor: Tensor | None) -> np.ndarray:
    assert tensor is not None
    return tensor.detach().cpu().numpy()


class Graph:
    """Tensors are names. Inputs are `bases`, `tracks` and `starts`, as docs/model-format.md specifies."""

    def __init__(self, card: Card, mode: Mode = "exact", ranges: Sequence[np.ndarray] = ()) -> None:
        self.card, self.mode, self._ranges = card, mode, iter(ranges)
        self.float: Any = np.float16 if mode == "fp16" else np.float32
        self.range_outputs: list[str] = []
        self._named: dict[str, np.ndarray] = {}
        self._nodes: list[onnx.NodeProto] = []
        self._constants: dict[tuple[str, tuple[int, ...], bytes], str] = {}

    def constant(self, values: Any, dtype: Any = None) -> str:
        values = array(values) if isinstance(values, Tensor) else np.asarray(values)
        values = values.astype(dtype or (self.float if values.dtype.kind == "f" else np.int64))
        return self._constants.setdefault(
            (values.dtype.str, values.shape, values.tobytes()), f"c{len(self._constants)}"
        )

    def _node(self, kind: str, inputs: Sequence[Any], **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        self._nodes.append(
            helper.make_node(kind, names, [f"t{len(self._nodes)}"], f"n{len(self._nodes)}", **attributes)
        )
        return self._nodes[-1].output[0]

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node. Inputs that are not names become constants."""
        result = self._node(kind, inputs, **attributes)
        if self.mode == "rounded" and kind in _ARITHMETIC:
            spread = self._node("Mul", [result, 8193.0])
            return self._node("Sub", [spread, self._node("Sub", [spread, result])])
        return result

    def slice(self, values: str, axis: int, start: int, end: int = END, step: int = 1) -> str:
        return self.op("Slice", values, [start], [end], [axis], [step])

    def reshape(self, values: str, *shape: int) -> str:
        return self.op("Reshape", values, shape)

    def offsets(self, starts: str, offsets: Any) -> str:
        """Return [windows, offsets]: integer positions relative to each start."""
        return self._node("Add", [self.op("Unsqueeze", starts, [1]), np.asarray(offsets, np.int64)[None]])

    def gather(self, rows: str, starts: str, offsets: Any) -> str:
        """Return [windows, offsets, channels] from rows [positions, channels]."""
        return self.op("Gather", rows, self.offsets(starts, offsets), axis=0)

    def corners(self) -> str:
        """Return the bases as an image [1, 3, 1, length]."""
        codes = self.op("Cast", self.reshape("bases", 1, 1, 1, -1), to=TensorProto.INT32)
        rows = [self.op("GatherElements", row.reshape(1, 1, 1, 5), codes, axis=3) for row in array(CORNERS).T]
        return self.op("Concat", *rows, axis=1)

    def tracks(self) -> str:
        """Return [rows, bins]"""
        return self.op("Cast", "tracks", to=TensorProto.FLOAT16) if self.mode == "fp16" else "tracks"

    def to_rows(self, image: str, channels: int) -> str:
        """Return [length, channels] from an image [1, channels, 1, length]."""
        return self.reshape(self.op("Transpose", image, perm=[0, 2, 3, 1]), -1, channels)

    def conv(self, image: str, weight: Tensor, bias: Tensor | None = None, pad: int = 0, dilation: int = 1) -> str:
        """Add a convolution of an image of height 1, which gets the CPU's blocked kernels where Conv1d does not."""
        inputs = [image, weight[:, :, None], *([] if bias is None else [bias])]
        return self.op("Conv", *inputs, pads=[0, pad, 0, pad], dilations=[1, dilation])

    def linear(self, values: str, weight: Tensor, bias: Tensor | None) -> str:
        return self.op("Add", self.op("MatMul", values, weight.T), bias)

    def _limits(self, values: str, channel_axis: int) -> np.ndarray | None:
        """In `int8`, return each channel's least and greatest value [2, channels] on the training data."""
        if self.mode == "ranges":
            ends = [self.op(kind, values, range(channel_axis), keepdims=1) for kind in ("ReduceMin", "ReduceMax")]
            self.range_outputs.append(self.reshape(self.op("Concat", *ends, axis=0), 2, -1))
        return next(self._ranges) if self.mode == "int8" else None

    def coding(self, values: str, channel_axis: int) -> Coding | None:
        """In `int8`, return how to quantize a tensor."""
        if (limits := self._limits(values, channel_axis)) is None:
            return None
        widths = np.maximum(np.abs(limits).max(0), 1e-12)
        stretch = np.sqrt(widths.max() / widths).clip(1, 16)
        low, high = min((limits[0] * stretch).min(), 0), max((limits[1] * stretch).max(), 1e-9)
        return Coding(stretch, (high - low) / 255, self.constant(round(-low * 255 / (high - low)), np.uint8))

    def encode(self, values: str, coding: Coding | None) -> str:
        return (
            self.op("QuantizeLinear", self.op("Mul", values, coding.stretch), coding.step, coding.zero)
            if coding
            else values
        )

    def product(self, encoded: str, weight: Tensor, coding: Coding | None) -> str:
        """Multiply values [..., places * channels] by weights [places, channels, outputs]."""
        if not coding:
            return self.op("MatMul", encoded, weight.flatten(0, 1))
        levels, steps = coding.weights(array(weight))
        sums = self.op("MatMulInteger", encoded, self.constant(levels.reshape(-1, len(steps)), np.int8), coding.zero)
        return self.op("Mul", self.op("Cast", sums, to=TensorProto.FLOAT), steps)

    def conv_rows(self, rows: str, weight: Tensor, bias: Tensor | None, coding: Coding | None) -> str:
        """Add a zero-padded convolution of one long stretch [1, length, channels], which is faster than a product."""
        outputs, channels, taps = weight.shape
        spare = -channels % CHANNEL_BLOCK
        rows = self.encode(rows, coding)
        rows = self.op("Unsqueeze", self.op("Pad", rows, [0, 0, 0, 0, 0, spare]) if spare else rows, [1])
        image = self.op("Transpose", rows, perm=[0, 3, 1, 2])
        if not coding:
            sums = self.to_rows(self.conv(image, F.pad(weight, (0, 0, 0, spare)), bias, taps // 2), outputs)
            self._limits(sums, 1)
            return self.op("Unsqueeze", sums, [0])
        # The sums leave as bytes too. Scales and biases give each channel the whole byte for its own range.
        low, high = next(self._ranges)
        levels, steps = coding.weights(array(weight).T)
        gaps, one = np.maximum((high - low) / 255, steps), self.constant(1, np.float32)
        kernel = self.constant(np.pad(levels.T, ((0, 0), (0, spare), (0, 0)))[:, :, None], np.int8)
        image = self.op(
            "QLinearConv", image, one, coding.zero, kernel, steps / gaps, self.constant(np.zeros(outputs), np.int8),
            one, self.constant(0, np.uint8), self.constant(np.rint((array(bias) - low) / steps), np.int32),
            pads=[0, taps // 2, 0, taps // 2],
        )  # fmt: skip
        sums = self.op("Cast", self.op("Unsqueeze", self.to_rows(image, outputs), [0]), to=TensorProto.FLOAT)
        return self.op("Add", self.op("Mul", sums, gaps), low)

    def conv_as_product(self, encoded: str, weight: Tensor, coding: Coding | None) -> str:
        """Add an unpadded convolution of [..., length, channels]."""
        taps = weight.shape[2]
        shifted = [self.slice(encoded, -2, tap, tap - taps + 1 or END) for tap in range(taps)]
        return self.product(self.op("Concat", *shifted, axis=-1), weight.permute(2, 1, 0), coding)

    def finish(self, logits: str) -> onnx.ModelProto:
        """Return the model whose `scores` are the calibrated probabilities of logits [windows, targets]."""
        if self.mode == "fp16":
            logits = self.op("Cast", logits, to=TensorProto.FLOAT)
        targets = self.card.targets
        slopes, offsets = np.array([(target.slope, target.offset) for target in targets]).T
        if self.card.has_sites:
            # Their targets can be exchanged, and their calibration is in the network itself.
            slopes, offsets = np.ones(1), np.zeros(1)
        scaled = self._node("Mul", [logits, self.constant(-slopes, np.float32)])
        # The runtime's Sigmoid is an approximation that cannot rank scores below about 1e-6.
        odds = self._node("Exp", [self._node("Sub", [scaled, self.constant(offsets, np.float32)])])
        self._node("Reciprocal", [self._node("Add", [odds, self.constant(1, np.float32)])])
        self._nodes[-1].output[0] = "scores"
        value = helper.make_tensor_value_info
        inputs = [value("bases", TensorProto.UINT8, ["length"]), value("starts", TensorProto.INT64, ["windows"])]
        if self.card.tracks.rows:
            inputs.insert(1, value("tracks", TensorProto.FLOAT, [self.card.tracks.rows, "bins"]))
        outputs = [value("scores", TensorProto.FLOAT, ["windows", "targets" if self.card.has_sites else len(targets)])]
        outputs += [value(name, TensorProto.FLOAT, [2, None]) for name in self.range_outputs]
        constants = [
            numpy_helper.from_array(np.frombuffer(data, dtype).reshape(shape), name)
            for (dtype, shape, data), name in self._constants.items()
        ]
        constants += [numpy_helper.from_array(values, name) for name, values in self._named.items()]
        graph = helper.make_graph(self._nodes, self.card.arch, inputs, outputs, constants)
        return helper.make_model(
            graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=8, producer_name="cisscan"
        )

    def named(self, name: str, values: Tensor) -> str:
        """Add an initializer under a name of its own."""
        self._named[name] = array(values)
        return name

    def halves(self, values: str, axis: int) -> list[str]:
        names = [f"t{len(self._nodes)}{side}" for side in "ab"]
        self._nodes.append(helper.make_node("Split", [values], names, f"n{len(self._nodes)}", axis=axis, num_outputs=2))
        return names

    def optional_tracks(self) -> str:
        """Return [rows, bins]. A caller may leave the tracks out, and they are then absent."""
        self._named["tracks"] = np.zeros((self.card.tracks.rows, 1), np.float32)
        bins = self.op("Div", self.op("Shape", "bases"), self.card.geometry.bin)
        return self.op(
            "Pad",
            "tracks",
            self.op("Concat", [0, 0, 0], self.op("Sub", bins, self.op("Shape", "tracks", start=1)), axis=0),
        )
