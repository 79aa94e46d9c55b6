"""Compiled loops. Nothing here is public.

A loop over tensors has a reference implementation in torch beside it, for any device and dtype.

Shape letters: N nodes, H heads, D key width, E value width, M features, R columns of ψ,
Z stored entries.
"""
