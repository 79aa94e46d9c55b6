"""From a file or a frame to text cells, and from those to numbers and dates."""
