"""Keeping the hub's client from failing on a setting that mirrors ask for."""

from huggingface_hub import constants

from . import MAX_TIMEOUT


def limit_timeout() -> None:
    """HF_HUB_ETAG_TIMEOUT may be years long."""
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, MAX_TIMEOUT)
