"""Molecules as graphs. Only this package imports RDKit, and only a SMILES table imports it."""
