"""Merging the rows that name the same pair of nodes."""
