"""Time and memory against nodes and against degree, as a picture."""

from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter

from benchmarks.speed.graphs import Shape
from benchmarks.speed.measure import Unmeasured

PEER = "fastest of TransformerConv and GATv2Conv, eager or compiled"
STYLES = {
    "GKATConv": {"color": "#0b5cad", "linewidth": 2.5},
    "exact softmax": {"color": "#4fa3d9"},
    PEER: {"color": "#c8451b"},
    "GCNConv, CSR": {"color": "#555555", "linestyle": "--"},
    "Performer, no mask": {"color": "#999999", "linestyle": ":"},
}
LABELS = {"GKATConv": "GKATConv, six hops", "exact softmax": "GKATConv, exact softmax over one hop"}
AXES = {
    "nodes, at mean degree 10": {n: Shape("random", n, 10) for n in (10**4, 10**5, 10**6)},
    "mean degree, at 100,000 nodes": {d: Shape("random", 10**5, d) for d in (4, 10, 50)},
}
_MOST_EDGES = 5_000_000  # the one-hop peers need about 1.8 GB for each million


def _point(results, layer, shape, key):
    try:
        return (results.one_hop(shape)[0] if layer == PEER else results(layer, shape))[key]
    except Unmeasured:
        return float("nan")


def draw(results, file):
    figure = Figure(figsize=(9, 7), layout="constrained")
    panels = figure.subplots(2, 2, sharex="col", sharey="row")
    for column, (title, shapes) in zip(panels.T, AXES.items(), strict=True):
        for layer, style in STYLES.items():
            peer = layer == PEER
            places = [x for x, s in shapes.items() if not peer or s.nodes * s.degree <= _MOST_EDGES]
            for panel, key in zip(column, ("seconds", "megabytes"), strict=True):
                values = [_point(results, layer, shapes[x], key) for x in places]
                panel.loglog(places, values, marker="o", label=LABELS.get(layer, layer), **style)
        column[1].set_xticks(list(shapes))
        column[1].set_xlabel(title)
    for panel in panels.flat:
        panel.grid(alpha=0.3)
        for axis in (panel.xaxis, panel.yaxis):
            axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
            axis.set_minor_formatter(NullFormatter())
    panels[0, 0].set_ylabel("seconds, forward plus backward")
    panels[1, 0].set_ylabel("peak memory, MB")
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
    figure.savefig(file, dpi=110)
