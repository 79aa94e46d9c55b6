"""One prediction as of a time, and the earlier events that it rests on."""
