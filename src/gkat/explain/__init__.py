"""One prediction, and the nodes that it rests on."""
