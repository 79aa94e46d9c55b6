"""The error that a user can act on."""


class InputError(ValueError):
    """A file, option or graph that cannot be used. The message says why, and what to change."""
