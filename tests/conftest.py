import math
import os
import sys
import zlib
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings
from onsep.backends._hub import limit_timeout

from onsep import LogitScorer, Scores, TooLong, example_events
from onsep.cli import main
from onsep.outlook import projection, tuning

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

# Every test has its own cache folder, but all of them and their subprocesses share one compilation.
os.environ.setdefault("NUMBA_CACHE_DIR", str(Path(__file__).parent.parent / ".pytest_cache" / "numba"))

limit_timeout()  # some tests call the hub's client themselves

# Ray has no build for Python 3.15 yet.
collect_ignore = ["test_placement.py", "test_ray.py"] if sys.version_info >= (3, 15) else []

SMOL = "HuggingFaceTB/SmolLM2-135M"


class Scripted(LogitScorer):
    """Gives the label probabilities that `script` has for a prompt, else arbitrary but repeatable ones."""

    identity = "scripted"

    def __init__(self, script=None, max_lines=math.inf):
        self.script, self.max_lines, self.prompts = script or {}, max_lines, []

    def score(self, requests):
        for request in dict.fromkeys(requests):
            if request.prompt.count("\n") > self.max_lines:
                yield request, TooLong()
                continue
            self.prompts.append(request.prompt)
            noise = [1 + zlib.crc32((request.prompt + label).encode()) % 97 for label in request.labels]
            weights = self.script.get(request.prompt) or [n / sum(noise) for n in noise]
            yield request, Scores(map(math.log, weights), len(request.prompt), len(request.prompt))


@pytest.fixture(autouse=True)
def own_cache_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("ONSEP_CACHE", str(tmp_path / "cache"))


TUNED = {}


@pytest.fixture(autouse=True, scope="module")
def shared_tuning(request):
    """Many tests ask about the same few logs, so each level is tuned once. The tests of tuning itself do not share."""

    def tuned(panels, level, config, on_progress):
        if (key := (panels.log.digest(panels.log.steps), level, config)) not in TUNED:
            TUNED[key] = tuning.tuned(panels, level, config, on_progress)
        return TUNED[key]

    with pytest.MonkeyPatch.context() as patch:
        if request.path.name not in ("test_outlook_signals.py", "test_golden.py", "test_store.py"):
            patch.setattr(projection, "tuned", tuned)
        yield


@pytest.fixture(scope="session")
def example():
    return example_events()


@pytest.fixture(scope="session")
def smol():
    from onsep.backends.hf import HFScorer

    return HFScorer(SMOL, dtype="float32", device="cpu")


@pytest.fixture
def onsep():
    """Run a command, and require that it succeeds or, with `fails`, that it ends in one clear message."""

    def run(*arguments, fails=None):
        result = CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)
        assert (result.exit_code != 0) == bool(fails), result.output
        if fails:
            assert fails in result.stderr and result.stderr.count("Error:") == 1 and not result.stdout
        return result

    return run


@pytest.fixture
def write(tmp_path):
    def make(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return make


def as_csv(events):
    return "subject,relation,object,date\n" + "".join(",".join(map(str, row)) + "\n" for row in events)
