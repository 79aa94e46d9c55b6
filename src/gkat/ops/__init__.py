"""Compiled loops, each beside its plain torch twin. Nothing here is public.

Shape letters: N nodes, H heads, D key width, E value width, M features, R columns of ψ,
Z stored entries.
"""
