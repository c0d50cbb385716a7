"""The networks by name."""

from cisscan.models.cacpred import CacPred
from cisscan.models.compact import Compact
from cisscan.models.network import Network
from cisscan.models.regcnn import Mlp, RegCnn
from cisscan.scanner.card import Card
from cisscan.scanner.errors import InputError

ARCHITECTURES: dict[str, type[Network]] = {"compact": Compact, "regcnn": RegCnn, "mlp": Mlp, "cacpred": CacPred}


def build(card: Card, dropout: float = 0.0) -> Network:
    """The network that a card describes, with fresh weights."""
    if card.arch not in ARCHITECTURES:
        raise InputError(f"this release has no network named '{card.arch}'; upgrade cisscan")
    return ARCHITECTURES[card.arch](card.network, card.tracks.rows, len(card.targets), dropout)
