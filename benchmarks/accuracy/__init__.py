"""The default model against tuned peers, on real data."""
