"""The network and the trees for rows that are asked as of a time."""
