"""Reading tables in time: with `--examples`, and for links as events."""
