"""Small simulated inputs, and plain answers computed with none of the scanner's code."""

import csv
import struct

import numpy as np
import pyBigWig
import torch

MOTIF = "TGACGTCATTGCA"
MIRROR = str.maketrans("ACGTN", "TGCAN")


def dna(rng, length):
    return "".join(rng.choice(list("ACGT"), length))


def revcomp(sequence):
    return sequence.translate(MIRROR)[::-1]


def plant(sequence, middle, motif=MOTIF):
    start = middle - len(motif) // 2
    return sequence[:start] + motif + sequence[start + len(motif) :]


def fasta(records, width=60):
    records = records.items() if isinstance(records, dict) else records
    return "".join(
        f">{name}\n" + "".join(bases[at : at + width] + "\n" for at in range(0, len(bases), width))
        for name, bases in records
    )


def write_bigwig(path, values):
    with pyBigWig.open(str(path), "w") as file:
        file.addHeader([(name, len(each)) for name, each in values.items()], maxZooms=1)
        for name, each in values.items():
            file.addEntries(name, 0, values=np.asarray(each, float).tolist(), span=1, step=1)
    return path


def rows(text):
    return [line.split("\t") for line in text.splitlines() if not line.startswith(("#", "track "))]


def padded(values, start, length, fill):
    return [values[at] if 0 <= at < len(values) else fill for at in range(start, start + length)]


def codes(sequence):
    return ["ACGTN".index(base) for base in sequence]


@torch.no_grad()
def window_scores(network, card, sequence, middles, tracks=None):
    """The window network, one window at a time. `tracks(start, end)` gives [rows, bins]."""
    span, scores = card.geometry.span, []
    for middle in middles:
        start = middle - span // 2
        bases = torch.tensor([codes(padded(sequence, start, span, "N"))])
        signal = tracks(start, start + span) if tracks else np.zeros((card.tracks.rows, span // card.geometry.bin))
        logits = network(bases, torch.tensor(signal.T[None], dtype=torch.float32))[0].double().numpy()
        scores.append([1 / (1 + np.exp(-(t.slope * x + t.offset))) for t, x in zip(card.targets, logits, strict=True)])
    return np.array(scores)


_rng = np.random.default_rng(1)
TRUTH = {"b": dna(_rng, 131) + "N" * 20 + dna(_rng, 50) + "NN", "a": "NNN" + dna(_rng, 70), "c": "G"}


CLEAN = fasta(TRUTH)


def write_2bit(path, order="<", version=0):
    offset, index, bodies = 16 + sum(1 + len(name) + 4 * (version + 1) for name in TRUTH), b"", b""
    for name, bases in TRUTH.items():
        index += bytes([len(name)]) + name.encode() + struct.pack(order + "IQ"[version], offset + len(bodies))
        unknown = [at for at, base in enumerate(bases) if base == "N"]
        numbers = [len(bases), len(unknown), *unknown, *[1] * len(unknown), 1, 0, 1, 0]
        digits = bases.translate(str.maketrans("TCAGN", "01230")) + "000"
        bodies += struct.pack(f"{order}{len(numbers)}I", *numbers)
        bodies += bytes(int(digits[at : at + 4], 4) for at in range(0, len(bases), 4))
    path.write_bytes(struct.pack(order + "4I", 0x1A412743, version, len(TRUTH), 0) + index + bodies)
    return path


def table(path):
    with open(path) as file:
        return list(csv.DictReader(file, delimiter="\t"))
