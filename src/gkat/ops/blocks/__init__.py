"""The two sums of linear attention, with `φ(k) ⊗ v` formed one block at a time.

A *block* is [N, LANES]: the features of one head times one channel of the values, or times 1 for
the denominator. It is built, multiplied by T and contracted with φ(q) while it is in cache.
"""
