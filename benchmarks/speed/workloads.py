"""Our layers beside their peers. A row is a title and a function giving `(ours, peer, ratio)`."""

from functools import partial

from benchmarks import kernels
from benchmarks.common import in_new_process
from benchmarks.speed import released
from benchmarks.speed.graphs import DBLP, DENSE, HUGE, SMALL, SPARSE, TOLOKERS, Shape
from benchmarks.speed.measure import KERNEL, Unmeasured, cost_of, time_of

HEADS = "workload", "ours", "peer", "ratio"


def _faster(layer, shape, results, peer=None):
    ours = results(layer, shape)
    theirs, name = (results(peer, shape), peer) if peer else results.one_hop(shape)
    return time_of(ours), f"{name} {time_of(theirs)}", f"{theirs['seconds'] / ours['seconds']:.1f}×"


def _blocks(results):
    ours, linear = (results(name, SPARSE) for name in ("exact softmax under walks", "GKATConv"))
    time, memory = (ours[key] / linear[key] for key in ("seconds", "megabytes"))
    ratio = f"{time:.2f} of the time, {memory:.2f} of the memory"
    return cost_of(ours), f"reference layer {cost_of(linear)}", ratio


def _series(name, results):
    if results.options.device != "cpu":
        raise Unmeasured("on the CPU only")
    ours = results.once(name, in_new_process, kernels.measure, name, SPARSE.nodes, 3)
    theirs = results.once(f"{name} at {released.COMMIT}", released.measure, name, SPARSE.nodes)
    ratio = f"{theirs['seconds'] / ours['seconds']:.1f}×"
    return cost_of(ours), f"at {released.COMMIT} {cost_of(theirs)}", ratio


def _flops(results):
    found = results(KERNEL, DBLP)
    ours, product = found["gflops"], found["product gflops"]
    rates = f"{ours:.0f} GFLOP/s", f"matrix product {product:.0f} GFLOP/s"
    return *rates, f"{ours / product:.0%}"


def _threads(results):
    one, two = (results("GKATConv", SPARSE, threads=count) for count in (1, 2))
    gain = one["seconds"] / two["seconds"]
    return time_of(two), f"one thread {time_of(one)}", f"{gain:.2f}×"


def _scaling(results):
    small, large = results("GKATConv", SPARSE), results("GKATConv", HUGE)
    growth, peak = large["seconds"] / small["seconds"], large["process megabytes"] / 1000
    ours = f"{time_of(large)}, {peak:.1f} GB in all"
    return ours, f"100,000 nodes {time_of(small)}", f"{growth:.1f}×"


def _mask(shape, results):
    found = results("GKATConv", shape)
    share = found["prepare"] / found["seconds"]
    return f"{found['prepare']:.2f} s", f"a step {time_of(found)}", f"{share:.2f}"


def _row(title, layer, shape, **options):
    return f"{title}: {shape}", partial(_faster, layer, shape, **options)


def _batches(shape):
    yield _row("our block", "block", shape, peer="GPSConv")
    yield _row("the same with a new mask", "block and mask", shape, peer="GPSConv")


_GRAPHS = SPARSE, DENSE, DBLP, TOLOKERS
_EXACT = "Diffusion()", "RegularizedLaplacian()", "PStepWalk()", "Grid((400, 250), 8)"
ROWS = [
    (f"exact softmax under the walk mask: {SPARSE}", _blocks),
    *((f"exact `{name}`", partial(_series, name)) for name in _EXACT),
    ("the fused kernel: DBLP", _flops),
    _row("reference layer", "GKATConv", SMALL, peer="dense"),
    _row("reference layer", "GKATConv", SMALL, peer="fused dense"),
    *(_row("default layer", "default GKATConv", shape) for shape in _GRAPHS),
    *_batches(Shape("NCI1", graphs=128)),
    *_batches(Shape("DD", graphs=32)),
    (f"two threads: {SPARSE}", _threads),
    ("1,000,000 nodes", _scaling),
    *((f"preparing the mask: {shape}", partial(_mask, shape)) for shape in _GRAPHS),
]
GPU_ROWS = [row for row in ROWS if not row[0].startswith("two threads")]


def table(results):
    for title, row in ROWS if results.options.device == "cpu" else GPU_ROWS:
        try:
            figures = row(results)
        except Unmeasured as cause:
            figures = cause, "", ""
        yield title, *figures
