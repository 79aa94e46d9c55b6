"""From the bytes of a text file to cells, numbers and dates."""
