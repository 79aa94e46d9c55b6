"""Graphs from tables of nodes, edges and graphs."""
