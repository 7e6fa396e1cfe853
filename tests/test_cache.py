import subprocess
import sys
from pathlib import Path

import pytest
from attrs import evolve
from conftest import Scripted

from onsep import CachedScorer, OnsepError, Request
from onsep.scoring.check import scores_of

REQUEST = Request("a secret prompt", ("0", "1"))


def test_a_score_is_paid_for_once_and_keyed_on_all_that_changes_it():
    inner = Scripted()
    (first,), (second,) = (scores_of(CachedScorer(inner), [REQUEST]) for _ in range(2))
    assert second == evolve(first, computed_tokens=0) and len(inner.prompts) == 1
    changed = [evolve(REQUEST, prompt="b"), evolve(REQUEST, labels=("1", "0")), evolve(REQUEST, terminator="\n")]
    scores_of(CachedScorer(inner), changed)
    inner.identity = "other weights"
    scores_of(CachedScorer(inner), [REQUEST])
    assert len(inner.prompts) == 5 and b"secret" not in CachedScorer(inner).path.read_bytes()


def test_the_size_is_bounded_and_recent_scores_stay():
    inner = Scripted()
    cache = CachedScorer(inner, max_bytes=60_000)
    for batch in range(20):
        scores_of(cache, [REQUEST, *(Request(f"{batch} {n}", "0123456789") for n in range(30))])
    assert cache.path.stat().st_size < 80_000 and inner.prompts.count(REQUEST.prompt) == 1


def test_two_processes_share_the_file():
    code = """
import sys
from conftest import Scripted
from onsep import CachedScorer, Request
for n in range(150):
    list(CachedScorer(Scripted()).score([Request(str(n), "01"), Request(f"{sys.argv[1]}{n}", "01")]))
"""
    runs = [subprocess.Popen([sys.executable, "-c", code, name], cwd=Path(__file__).parent) for name in "ab"]
    assert [run.wait() for run in runs] == [0, 0]
    inner = Scripted()
    scores_of(CachedScorer(inner), [Request(f"{name}{n}", "01") for name in ("", "a", "b") for n in range(150)])
    assert not inner.prompts


def test_a_damaged_cache_names_the_remedy(write):
    with pytest.raises(OnsepError, match="Delete it"):
        scores_of(CachedScorer(Scripted(), write("scores.sqlite", "not a database" * 20)), [REQUEST])
