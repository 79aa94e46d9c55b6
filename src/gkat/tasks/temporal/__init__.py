"""Tasks whose rows are asked as of a time."""
