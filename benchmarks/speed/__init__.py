"""Time our layers beside their peers, forward plus backward, at equal width and thread count.

    python -m benchmarks.speed [PART ...] [--data FOLDER] [--device cuda]

Each measurement has a process of its own, so that its peak memory is its own, and is kept in
`--out` as it finishes. Rows on real graphs need `--data`.
"""
