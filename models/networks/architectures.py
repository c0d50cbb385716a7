"""The networks by name."""

from cisscan.models.networks.cacpred import CacPred
from cisscan.models.networks.compact import Compact
from cisscan.models.networks.network import Network
from cisscan.models.networks.regcnn import Mlp, RegCnn
from cisscan.models.networks.sites import Sites
from cisscan.scanner.core.card import Card
from cisscan.scanner.core.errors import InputError

ARCHITECTURES: dict[str, type[Network]] = {
    "compact": Compact,
    "regcnn": RegCnn,
    "mlp": Mlp,
    "cacpred": CacPred,
    "sites": Sites,
}


def build(card: Card, dropout: float = 0.0) -> Network:
    """Return the network that a card describes, with fresh weights."""
    if card.arch not in ARCHITECTURES:
        raise InputError(f"this release has no network named '{card.arch}'; upgrade cisscan")
    return ARCHITECTURES[card.arch](card.network, card.tracks.rows, len(card.targets), dropout)
