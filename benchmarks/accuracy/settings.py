"""Each row's peers: the published settings, cut down where one thread cannot afford them.

The sources train for up to 2,000 epochs on a GPU. A peer that is narrower or has fewer epochs here
also has a higher learning rate, and a narrower one has less dropout.
"""

from dataclasses import dataclass, replace

CAP_SECONDS = 20 * 60
LABELLED = "labelled-"


@dataclass(frozen=True)
class Peer:
    name: str
    channels: int
    layers: int
    dropout: float
    lr: float
    weight_decay: float = 0.0
    epochs: int = 500
    patience: int = 100
    every: int = 5
    """Epochs from one validation to the next."""
    norm: str | None = None
    """"batch" or "layer"."""
    residual: bool = False
    embed: bool = False
    """A linear layer comes before the first convolution."""
    input_dropout: float = 0.0
    attention_dropout: float = 0.0
    labels: bool = False
    """The training labels are inputs. They always are on a graph without features."""
    # SGFormer
    graph_weight: float = 0.8
    attention_decay: float = 0.0
    # Polynormer
    local_epochs: int = 0
    global_layers: int = 0
    beta: float = 0.5
    # GIN and GPS
    batch_size: int = 32
    # The forest, whose `channels` are Morgan counts and whose `epochs` are trees
    descriptors: bool = True

    def but(self, name=None, **changes):
        return replace(self, name=name or self.name, **changes)


@dataclass(frozen=True)
class Peers:
    candidates: tuple[Peer, ...]
    """The message-passing models, of which run 0 chooses one."""
    rival: Peer
    trees: Peer | None = None

    def named(self, name):
        if name.startswith(LABELLED):
            return self.named(name.removeprefix(LABELLED)).but(labels=True)
        return next(own for own in (*self.candidates, self.rival, self.trees) if own.name == name)


def _all_three(peer):
    return peer.but("gcn"), peer.but("sage"), peer.but("gat")


def _sgformer(layers, dropout, lr, weight_decay, **rest):
    return Peer("sgformer", 64, layers, dropout, lr, weight_decay, patience=200, every=1, **rest)


_CORA = Peer("gcn", 512, 3, 0.7, 0.001, 5e-4, every=2)
_CITESEER = Peer("gcn", 512, 2, 0.5, 0.001, 0.01, every=2)
_CHAMELEON = Peer("gcn", 512, 5, 0.6, 0.005, 0.001, epochs=200, patience=200, every=1)
_SMALL_CHAMELEON = _CHAMELEON.but(channels=256, dropout=0.7, lr=0.01, norm="batch", residual=True)
_PHOTO = Peer("gcn", 128, 3, 0.3, 0.003, 5e-5, norm="layer", residual=True, embed=True)
_DEEP = Peer("gcn", 64, 15, 0.2, 0.01, norm="batch", residual=True, epochs=600)
# Published with 8 heads of 64 channels, or 16 of 60. PyG's runs with one head only.
_POLYNORMER = Peer("polynormer", 64, 4, 0.3, 0.005, local_epochs=100, global_layers=2, epochs=400)
_SOCIAL_POLYNORMER = _POLYNORMER.but(layers=3, weight_decay=5e-5, global_layers=1)
# Errica et al. search a grid of 64 settings, for 1,000 epochs at a rate that halves from 0.01.
# This is its largest model, with a cosine schedule and an MLP as its readout.
_GIN = Peer("gin", 64, 4, 0.5, 0.005, epochs=100, patience=50, every=1)
_GINE = _GIN.but(channels=128, dropout=0.1, lr=0.002, residual=True)
# Published with 10 layers, for data sets at least twice the size of these.
_GPS = Peer("gps", 64, 3, 0.05, 0.001, 1e-5, epochs=50, patience=25, every=1, attention_dropout=0.5)
CHEMPROP = Peer("chemprop", 300, 3, 0.0, 0.001, epochs=50)
"""Its defaults as of version 2.3, which tuning starts from."""
_LIGHTGBM = Peer("lightgbm", 0, 0, 0.0, 0.05, epochs=2000, patience=50)
_FOREST = Peer("forest", 1024, 0, 0.0, 0.0, epochs=300)
_ON_TABLES = Peers(
    (_DEEP.but("sage", layers=4, epochs=400, labels=True),), _POLYNORMER.but(labels=True)
)
_ON_MOLECULES = Peers((_GINE,), CHEMPROP, _FOREST)

_OF_NODES = {
    # These three rows are as published, but for SGFormer on the first two: PyG's validates at 78.0
    # and 56.2 with those settings, so its decay, depth and input dropout were chosen on validation.
    "cora": Peers(
        (_CORA, _CORA.but("sage", channels=256), _CORA.but("gat", dropout=0.2, residual=True)),
        _sgformer(4, 0.5, 0.01, 5e-4, attention_dropout=0.2, attention_decay=0.1),
    ),
    "citeseer": Peers(
        (
            _CITESEER,
            _CITESEER.but("sage", layers=3, dropout=0.4),
            _CITESEER.but("gat", channels=256, layers=3, residual=True),
        ),
        _sgformer(2, 0.5, 0.005, 0.01, graph_weight=0.7, input_dropout=0.8).but(
            attention_dropout=0.3, attention_decay=0.01
        ),
    ),
    "chameleon": Peers(
        (_CHAMELEON, _SMALL_CHAMELEON.but("sage", layers=4), _SMALL_CHAMELEON.but("gat", layers=2)),
        _sgformer(2, 0.6, 0.001, 0.001, attention_dropout=0.6, attention_decay=0.001, epochs=200),
    ),
    # GCN and SAGE were 256 wide. Polynormer had 7 local layers.
    "photo": Peers(
        (_PHOTO.but(layers=7), _PHOTO.but("sage"), _PHOTO.but("gat", channels=64, dropout=0.2)),
        _POLYNORMER.but(dropout=0.5, weight_decay=5e-5, input_dropout=0.2),
    ),
    # The published depths, with fewer epochs. So brief a Polynormer underfits: no input dropout.
    "minesweeper": Peers(
        (_DEEP.but(layers=12), _DEEP.but("sage"), _DEEP.but("gat")),
        _POLYNORMER.but(layers=10, global_layers=3, dropout=0.2),
    ),
    # Luo et al. have no settings here: minesweeper's, shallower for 13 times the edges.
    # Polynormer had 7 local and 4 global layers.
    "tolokers": Peers(_all_three(_DEEP.but(layers=4)), _POLYNORMER.but(dropout=0.2, beta=0.1)),
    # No source has these two. They follow Amazon Photo, the nearest in size and homophily.
    "lastfm": Peers(
        _all_three(_PHOTO.but(layers=4, lr=0.005, labels=True)),
        _SOCIAL_POLYNORMER.but(layers=4, labels=True),
    ),
    "facebook": Peers(_all_three(_PHOTO.but(dropout=0.5, lr=0.005)), _SOCIAL_POLYNORMER),
    # No source has these either. Tables follow tolokers, and Pasadena's labels need 16 hops.
    **dict.fromkeys(("california", "amazon-fraud"), _ON_TABLES),
    **{f"county-{target}": _ON_TABLES for target in ("election", "income", "unemployment")},
    "pasadena": replace(_ON_TABLES, candidates=(_DEEP.but("sage", channels=32, labels=True),)),
    "cora-text": Peers((_CITESEER.but(channels=128, lr=0.01, weight_decay=5e-4),), _POLYNORMER),
}
PEERS = {
    **{row: replace(peers, trees=_LIGHTGBM) for row, peers in _OF_NODES.items()},
    "nci1": Peers((_GIN,), _GPS),
    "proteins": Peers((_GIN,), _GPS),
    "imdb-binary": Peers((_GIN,), _GPS),
    # The cycles are long, so GIN needs depth to see them.
    "induced-cycles": Peers((_GIN.but(layers=8, dropout=0.0, residual=True),), _GPS),
    "esol": Peers((_GINE.but(epochs=200, patience=100),), CHEMPROP, _FOREST),
    "lipophilicity": Peers((_GINE.but(epochs=70),), CHEMPROP, _FOREST),
    **dict.fromkeys(("bbbp", "caco2", "herg", "dili", "half-life", "bbb"), _ON_MOLECULES),
    **dict.fromkeys(("logd", "ames", "ld50", "zinc", "hiv"), _ON_MOLECULES),
    # The descriptors of so many large molecules would take longer than a run may.
    "peptides": replace(_ON_MOLECULES, trees=_FOREST.but(channels=2048, descriptors=False)),
}
