"""One reader a format. Each returns a `Dataset`."""
