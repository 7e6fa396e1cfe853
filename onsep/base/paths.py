"""Where onsep keeps what it can compute or download again."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder() -> Path:
    return Path(os.environ.get("ONSEP_CACHE") or user_cache_path("onsep"))
