"""The table of targets. A row is a function that gives `(ours, peer, ratio, whether it is met)`."""

from functools import partial

from benchmarks.speed.graphs import Shape
from benchmarks.speed.measure import KERNEL, Unmeasured

HEADS = "workload", "ours", "peer", "ratio", "target", "met"
SPARSE, DENSE = Shape("random", 100_000, 10), Shape("random", 100_000, 50)
DBLP, TOLOKERS = Shape("DBLP"), Shape("tolokers")
SMALL, HUGE = Shape("random", 10_000, 10), Shape("random", 1_000_000, 10)


def _time(found):
    seconds = found["seconds"]
    return f"{seconds:.2f} s" if seconds >= 0.1 else f"{1000 * seconds:.1f} ms"


def _cost(found):
    return f"{_time(found)}, {found['megabytes']:,.0f} MB"


def _faster(layer, shape, times, results, peer=None, leaner=None):
    ours = results(layer, shape)
    theirs, name = (results(peer, shape), peer) if peer else results.one_hop(shape)
    speed = theirs["seconds"] / ours["seconds"]
    if leaner is None:
        return _time(ours), f"{name} {_time(theirs)}", f"{speed:.1f}×", times and speed >= times
    share = ours["megabytes"] / theirs["megabytes"]
    ratio, met = f"{speed:.1f}×, {share:.3f} of the memory", speed >= times and share <= 1 / leaner
    return _cost(ours), f"{name} {_cost(theirs)}", ratio, met


def _flops(results):
    found = results(KERNEL, DBLP)
    ours, product = found["gflops"], found["product gflops"]
    rates = f"{ours:.0f} GFLOP/s", f"matrix product {product:.0f} GFLOP/s"
    return *rates, f"{ours / product:.0%}", ours / product >= 0.4


def _threads(results):
    one, two = (results("GKATConv", SPARSE, threads=count) for count in (1, 2))
    gain = one["seconds"] / two["seconds"]
    return _time(two), f"one thread {_time(one)}", f"{gain:.2f}×", gain >= 1.7


def _scaling(results):
    small, large = results("GKATConv", SPARSE), results("GKATConv", HUGE)
    growth, peak = large["seconds"] / small["seconds"], large["process megabytes"] / 1000
    ours = f"{_time(large)}, {peak:.1f} GB in all"
    return ours, f"100,000 nodes {_time(small)}", f"{growth:.1f}×", growth <= 12 and peak <= 8


def _mask(shape, results):
    found = results("GKATConv", shape)
    share = found["prepare"] / found["seconds"]
    return f"{found['prepare']:.2f} s", f"a step {_time(found)}", f"{share:.2f}", share < 1


def _row(title, layer, shape, times, **options):
    target = f"{times}×" + (f", 1/{options['leaner']}" if "leaner" in options else "")
    return f"{title}: {shape}", partial(_faster, layer, shape, times, **options), times and target


def _batches(shape, times):
    yield _row("our block", "block", shape, times, peer="GPSConv")
    yield _row("the same with a new mask", "block and mask", shape, None, peer="GPSConv")


_GRAPHS = SPARSE, DENSE, DBLP, TOLOKERS
ROWS = [
    _row("reference layer", "GKATConv", SPARSE, 2, leaner=3),
    _row("reference layer", "GKATConv", DENSE, 10, leaner=10),
    _row("reference layer", "GKATConv", DBLP, 2),
    _row("reference layer", "GKATConv", TOLOKERS, 10),
    _row("reference layer", "GKATConv", SMALL, 75, peer="dense"),
    _row("reference layer", "GKATConv", SMALL, 75, peer="fused dense"),
    _row("exact softmax", "exact softmax", SPARSE, 6, peer="TransformerConv"),
    *(_row("default layer", "default GKATConv", shape, 2) for shape in _GRAPHS),
    *_batches(Shape("NCI1", graphs=128), 2),
    *_batches(Shape("DD", graphs=32), 10),
    ("the fused kernel: DBLP", _flops, "40%"),
    (f"two threads: {SPARSE}", _threads, "1.7×"),
    ("1,000,000 nodes", _scaling, "12×, 8 GB"),
    *((f"preparing the mask: {shape}", partial(_mask, shape), "below 1") for shape in _GRAPHS),
]
GPU_ROWS = [
    _row(
        "reference layer",
        "GKATConv",
        Shape("random", 500_000, 50),
        3,
        peer="TransformerConv",
        leaner=4,
    ),
    *(row for row in ROWS if not row[0].startswith("two threads")),
]


def table(results):
    for title, row, target in ROWS if results.options.device == "cpu" else GPU_ROWS:
        try:
            *figures, met = row(results)
        except Unmeasured as cause:
            figures, met = [cause, "", ""], None
        yield title, *figures, target or "", "" if met is None else "yes" if met else "**no**"
