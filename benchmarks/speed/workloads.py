"""Our layers beside their peers. A row is a title and a function giving `(ours, peer, ratio)`."""

from functools import partial

from benchmarks.speed.graphs import Shape
from benchmarks.speed.measure import KERNEL, Unmeasured

HEADS = "workload", "ours", "peer", "ratio"
SPARSE, DENSE = Shape("random", 100_000, 10), Shape("random", 100_000, 50)
DBLP, TOLOKERS = Shape("DBLP"), Shape("tolokers")
SMALL, HUGE = Shape("random", 10_000, 10), Shape("random", 1_000_000, 10)


def _time(found):
    seconds = found["seconds"]
    return f"{seconds:.2f} s" if seconds >= 0.1 else f"{1000 * seconds:.1f} ms"


def _cost(found):
    return f"{_time(found)}, {found['megabytes']:,.0f} MB"


def _faster(layer, shape, results, peer=None, memory=False):
    ours = results(layer, shape)
    theirs, name = (results(peer, shape), peer) if peer else results.one_hop(shape)
    speed = theirs["seconds"] / ours["seconds"]
    if not memory:
        return _time(ours), f"{name} {_time(theirs)}", f"{speed:.1f}×"
    share = ours["megabytes"] / theirs["megabytes"]
    ratio = f"{speed:.1f}×, {share:.3f} of the memory"
    return _cost(ours), f"{name} {_cost(theirs)}", ratio


def _flops(results):
    found = results(KERNEL, DBLP)
    ours, product = found["gflops"], found["product gflops"]
    rates = f"{ours:.0f} GFLOP/s", f"matrix product {product:.0f} GFLOP/s"
    return *rates, f"{ours / product:.0%}"


def _threads(results):
    one, two = (results("GKATConv", SPARSE, threads=count) for count in (1, 2))
    gain = one["seconds"] / two["seconds"]
    return _time(two), f"one thread {_time(one)}", f"{gain:.2f}×"


def _scaling(results):
    small, large = results("GKATConv", SPARSE), results("GKATConv", HUGE)
    growth, peak = large["seconds"] / small["seconds"], large["process megabytes"] / 1000
    ours = f"{_time(large)}, {peak:.1f} GB in all"
    return ours, f"100,000 nodes {_time(small)}", f"{growth:.1f}×"


def _mask(shape, results):
    found = results("GKATConv", shape)
    share = found["prepare"] / found["seconds"]
    return f"{found['prepare']:.2f} s", f"a step {_time(found)}", f"{share:.2f}"


def _row(title, layer, shape, **options):
    return f"{title}: {shape}", partial(_faster, layer, shape, **options)


def _batches(shape):
    yield _row("our block", "block", shape, peer="GPSConv")
    yield _row("the same with a new mask", "block and mask", shape, peer="GPSConv")


_GRAPHS = SPARSE, DENSE, DBLP, TOLOKERS
ROWS = [
    _row("reference layer", "GKATConv", SPARSE, memory=True),
    _row("reference layer", "GKATConv", DENSE, memory=True),
    _row("reference layer", "GKATConv", DBLP),
    _row("reference layer", "GKATConv", TOLOKERS),
    _row("reference layer", "GKATConv", SMALL, peer="dense"),
    _row("reference layer", "GKATConv", SMALL, peer="fused dense"),
    _row("exact softmax", "exact softmax", SPARSE, peer="TransformerConv"),
    *(_row("default layer", "default GKATConv", shape) for shape in _GRAPHS),
    *_batches(Shape("NCI1", graphs=128)),
    *_batches(Shape("DD", graphs=32)),
    ("the fused kernel: DBLP", _flops),
    (f"two threads: {SPARSE}", _threads),
    ("1,000,000 nodes", _scaling),
    *((f"preparing the mask: {shape}", partial(_mask, shape)) for shape in _GRAPHS),
]
_GPU_SIZED = Shape("random", 500_000, 50)
GPU_ROWS = [
    _row("reference layer", "GKATConv", _GPU_SIZED, peer="TransformerConv", memory=True),
    *(row for row in ROWS if not row[0].startswith("two threads")),
]


def table(results):
    for title, row in ROWS if results.options.device == "cpu" else GPU_ROWS:
        try:
            figures = row(results)
        except Unmeasured as cause:
            figures = cause, "", ""
        yield title, *figures
