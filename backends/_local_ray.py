"""Starting Ray so that it keeps to this machine.

This is the one place that reaches into Ray's private modules. Ray's API server asks three cloud metadata
addresses when it starts, even with usage statistics and the dashboard off (`UsageStatsHead.run`), and no public
option leaves it out. Joining a cluster that is already running needs none of this.
"""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pkgutil import resolve_name

import ray

from onsep.errors import BackendError

_ENVIRONMENT = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
_OVERRIDES = [
    ("ray._private.ray_constants", "ENABLE_RAY_CLUSTER", False),  # listen on the loopback interface
    ("ray._private.node:Node", "start_api_server", lambda *_, **__: None),
]
NO_TPU = {"TPU": 0.0}  # on finding one, Ray asks the metadata address about it


def start_local_cluster() -> None:
    with kept_to_this_machine():
        ray.init("local", include_dashboard=False, resources=NO_TPU, logging_level=logging.ERROR, log_to_driver=False)


@contextmanager
def kept_to_this_machine() -> Iterator[None]:
    try:
        originals = [(resolve_name(owner), name, getattr(resolve_name(owner), name)) for owner, name, _ in _OVERRIDES]
    except ImportError, AttributeError:
        raise BackendError(
            f"Ray {ray.__version__} cannot be kept from contacting other hosts, so no cluster was started. Run "
            "`ray start --head` yourself, and set RAY_ADDRESS=auto."
        ) from None
    environment = {name: os.environ[name] for name in _ENVIRONMENT if name in os.environ}
    try:
        os.environ.update(_ENVIRONMENT)
        for owner, name, value in _OVERRIDES:
            setattr(resolve_name(owner), name, value)
        yield
    finally:
        for holder, name, original in originals:
            setattr(holder, name, original)
        for name in _ENVIRONMENT:
            os.environ.pop(name, None)
        os.environ.update(environment)
