"""The error that tells a user's mistake from a fault of ours."""


class InputError(ValueError):
    """The data, a file or an option cannot be used. The message says why, and what to do."""
