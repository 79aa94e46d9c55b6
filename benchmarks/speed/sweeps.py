"""Looking for cliffs: other numbers of heads, head widths, a power-law graph, and more threads."""

from benchmarks.speed.graphs import Shape

NODES = 30_000
RANDOM, SKEWED = Shape("random", NODES, 10), Shape("power law", NODES, 10)
HEADS = "graph", "heads", "width", "TransformerConv, ms", "GKATConv, ms", "×", "exact, ms", "×"
THREAD_HEADS = "threads", "GKATConv, MB", "with one head, MB", "exact, MB"
CASES = [
    *((RANDOM, heads, 8) for heads in (1, 3, 8, 16)),
    *((RANDOM, 8, width) for width in (4, 12, 16, 32)),
    (RANDOM, 1, 64),
    (RANDOM, 4, 64),
    (SKEWED, 1, 8),
    (SKEWED, 8, 8),
]


def shapes(results):
    for case in CASES:
        peer, *ours = (
            results(layer, *case)["seconds"]
            for layer in ("TransformerConv", "GKATConv", "exact softmax")
        )
        cells = [text for own in ours for text in (f"{1000 * own:.0f}", f"{peer / own:.1f}")]
        yield case[0].name, *case[1:], f"{1000 * peer:.0f}", *cells


def threads(results):
    """Memory can be measured with more threads than cores, though time cannot."""
    shape, layers = (
        Shape("random", 100_000, 10),
        [("GKATConv", 8), ("GKATConv", 1), ("exact softmax", 8)],
    )
    for count in (1, 2, 16):
        found = (results(layer, shape, heads, threads=count) for layer, heads in layers)
        yield count, *(f"{one['megabytes']:,.0f}" for one in found)
