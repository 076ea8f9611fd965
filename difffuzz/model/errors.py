"""Errors that reach the user as one line."""


class BadInput(Exception):
    """The user's flags, folder or corpus file cannot be used."""


class CannotRun(Exception):
    """A library could not be started, so nothing was judged with it."""


class InvalidCase(ValueError):
    """Arrays and options that do not make a case of the op."""


class TooLarge(InvalidCase):
    """A case that would be one but for its size."""
