"""The network and the trees for tasks about pairs, and the table that they share."""
