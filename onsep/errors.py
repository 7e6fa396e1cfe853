"""The errors that users are meant to read. Each message names the cause and the remedy."""


class OnsepError(Exception):
    """Base of every expected failure."""


class InputError(OnsepError, ValueError):
    """A file, name or setting that cannot be used."""


class BackendError(OnsepError):
    """A model or server that cannot score labels."""
