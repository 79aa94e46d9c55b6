"""Graphs from tables of edges, nodes and graphs."""
