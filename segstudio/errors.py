"""Errors whose text is meant for the user."""


class InputError(ValueError):
    """Something the user gave cannot be used. The message names the cause and the way out."""


class Cancelled(Exception):
    """Raised by a progress callback to stop the work."""
