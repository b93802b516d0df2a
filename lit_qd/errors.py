"""The failures that the command line reports as a short message, with no traceback."""


class InputError(ValueError):
    """Bad usage, config or input file. Exit status 2."""


class RunError(RuntimeError):
    """A run cannot go on, for a known reason such as a full disk. Exit status 1."""
