"""The networks against plain versions written from the papers."""

import cv2
import numpy as np
import pytest
import torch
from Bio import motifs as bio_motifs
from torch import nn
from torch.nn import functional as F
from toys import codes, dna

from cisscan.models.networks import compact
from cisscan.models.networks.cacpred import CacPred
from cisscan.models.networks.convolution import convolve
from cisscan.models.networks.network import one_hot
from cisscan.models.networks.regcnn import MotifChannels, RegCnn, stage_one
from cisscan.models.training.loop import rate_share
from cisscan.scanner import InputError
from cisscan.scanner.formats.motifs import format_meme, jaspar, read_motifs


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize(("padding", "dilation"), [(0, 1), (2, 1), (4, 1), (0, 3)])
def test_convolution_and_its_gradients(padding, dilation):
    given = [torch.randn(*shape, requires_grad=True) for shape in ((3, 30, 4), (6, 4, 5), (6,))]
    ours = convolve(*given, padding, dilation)
    plain = F.conv1d(given[0].transpose(1, 2), *given[1:], padding=padding, dilation=dilation).transpose(1, 2)
    torch.testing.assert_close(ours, plain)
    torch.testing.assert_close(
        *(torch.autograd.grad(each.sin().sum(), given) for each in (ours, plain)), atol=1e-4, rtol=1e-4
    )


def test_sparse_gradient_of_pooled_motifs():
    bases, filters = torch.randn(5, 68, 3), torch.randn(6, 3, 5, requires_grad=True)
    ours, plain = (
        compact.best_hits(bases, filters),
        F.max_pool1d(F.conv1d(bases.transpose(1, 2), filters), 16).transpose(1, 2),
    )
    torch.testing.assert_close(
        *(torch.autograd.grad(each.sin().sum(), filters) for each in (ours, plain)), atol=1e-4, rtol=1e-4
    )


def test_cacpred_has_the_papers_layers_and_no_way_in_for_a_label():
    network, bases = CacPred({}, 0, 1).eval(), torch.randint(4, (2, 1001))
    seen = F.one_hot(bases).float().transpose(1, 2)
    second = F.one_hot(3 - bases.flip(1)).float().transpose(1, 2)
    features = torch.cat(
        [
            up(down(strand).relu())
            for strand, down, up in zip((seen, second), network.detectors, network.spreaders, strict=True)
        ],
        1,
    )
    for layer in (network.fourth, network.fifth):
        features = torch.cat([features, layer(F.pad(features, (7, 7))).relu()], 1)
    assert features.shape[1:] == (88, 1001)
    torch.testing.assert_close(
        network(bases, torch.zeros(2, 1001, 0)),
        network.dense(features.transpose(1, 2).flatten(1)),
        atol=1e-5,
        rtol=1e-4,
    )


def test_regcnn_has_the_papers_layers():
    settings, recipe = RegCnn.defaults("crm", 1)
    assert (len(jaspar("insects")), len(jaspar("vertebrates"))) == (296, 1019)
    network = RegCnn(settings | {"motif_names": ["m"] * 158, "motif_length": 21}, 101, 1).eval()
    assert [tuple(layer.weight.shape) for layer in network.convolutions] == [
        (512, 259, 7),
        (512, 512, 7),
        (512, 512, 5),
        (512, 512, 5),
    ]
    assert [layer.out_features for layer in network.head if isinstance(layer, nn.Linear)] == [1024, 1024, 2]
    channels = plain = torch.rand(1, 259, 512)
    for layer, activation in zip(network.convolutions, network.activations, strict=True):
        plain = activation(F.conv1d(plain, layer.weight, layer.bias, padding="same"))
    torch.testing.assert_close(
        network.from_channels(channels.transpose(1, 2)).sigmoid(), network.head(plain.mean(2)).softmax(1)[:, 1:]
    )
    assert [rate_share(recipe, epoch) for epoch in (0, 2, 4, 5, 26)] == pytest.approx([0, 0.5, 1, 0.95, 0.95**21 * 0.9])


@pytest.mark.parametrize("window", [256, 512, 1024])
@pytest.mark.parametrize("length", [200, 1025, 2048, 3001])
def test_stage_one_equals_opencv(window, length):
    channels = np.random.default_rng(0).random((5, length), np.float32)
    expected = (
        np.pad(channels, ((0, 0), (0, window - length)))
        if length < window
        else cv2.resize(channels, (window, 5), interpolation=cv2.INTER_LINEAR)
    )
    assert stage_one(torch.from_numpy(channels).T[None], window)[0].T.numpy() == pytest.approx(expected, abs=5e-4)


def test_motif_channels_are_scaled_odds_ratios(world):
    motif, sequence = read_motifs(world.motifs)[0], codes(dna(np.random.default_rng(0), 60) + "ACGTT" * 2)
    layer = MotifChannels(1, 5)
    layer.fit([motif], np.array([codes("ACGTTGCA" * 4)], np.uint8))
    shares = (motif.shares + 0.001) / 1.004

    def odds(word):
        return np.prod([shares[at, base] / 0.25 for at, base in enumerate(word)])

    expected = [
        max(odds(sequence[at : at + 5]), odds([3 - base for base in sequence[at : at + 5][::-1]])) for at in range(66)
    ]
    assert layer(one_hot(torch.tensor([sequence])))[0, :, 0].numpy() == pytest.approx(
        np.array(expected) / max(expected), rel=1e-3, abs=1e-12
    )


def test_motif_formats_agree_with_biopython(world, tmp_path):
    with open(world.motifs) as file:
        theirs = bio_motifs.parse(file, "jaspar")
    expected = [np.array([each.pwm[base] for base in "ACGT"]).T for each in theirs]

    def table(matrix):
        return "".join("\t".join(f"{value:g}" for value in row) + "\n" for row in matrix)

    homer = "".join(
        f">ACGT\tm{n}/Homer\t8.7\t-6e+03\n" + "".join("\t".join(map(str, row)) + "\n" for row in each)
        for n, each in enumerate(expected)
    )
    texts = [
        world.motifs.read_text(),
        bio_motifs.write(theirs, "transfac"),
        homer,
        "".join(f">m\n{table(each)}" for each in expected),
        "".join(
            f"TF Name\tm\nMotif\tM1\nPos\tA\tC\tG\tT\n{table(np.c_[range(len(each)), each])}\n" for each in expected
        ),
        format_meme((each, 9) for each in read_motifs(world.motifs)),
    ]
    for text in texts:
        (tmp_path / "m").write_text(text, newline="\r\n")
        for motif, shares in zip(read_motifs(tmp_path / "m"), expected, strict=True):
            assert motif.shares == pytest.approx(shares, abs=1e-5)
    (tmp_path / "m").write_text(texts[0].replace("T [8 0 0 0]", ""))
    with pytest.raises(InputError, match="M2"):
        read_motifs(tmp_path / "m")


@pytest.mark.parametrize("base", [2, np.e])
def test_log_odds_keep_their_signs_and_an_empty_column_is_even(tmp_path, base):
    shares = np.array([[0.7, 0.1, 0.1, 0.1], [0.05, 0.05, 0.1, 0.8], [0.25, 0.25, 0.4, 0.1]])
    odds = np.log(4 * shares) / np.log(base)
    rows = "".join(f"{letter} [ {' '.join(map(str, row))} ]\n" for letter, row in zip("ACGT", odds.T, strict=True))
    (tmp_path / "m").write_text(f">M1 pwm\n{rows}>M2 gap\nA [0 3]\nC [0 1]\nG [0 0]\nT [0 0]\n")
    first, second = read_motifs(tmp_path / "m")
    assert first.shares == pytest.approx(shares) and second.shares.tolist() == [[0.25] * 4, [0.75, 0.25, 0, 0]]
