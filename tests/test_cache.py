import sqlite3
import subprocess
import sys
import threading
from functools import partial
from importlib import import_module, metadata
from pathlib import Path

import pytest
from attrs import evolve
from conftest import SMOL, Scripted
from onsep.backends.hf import HFScorer

from onsep import CachedScorer, OnsepError, Request
from onsep.scoring.cache import CacheFile
from onsep.scoring.check import scores_of
from onsep.scoring.deferred import DeferredScorer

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


def test_a_folder_that_cannot_be_written_costs_only_time(write, caplog):
    cache = CachedScorer(inner := Scripted(), write("a file", "") / "scores.sqlite")
    assert scores_of(cache, [REQUEST]) == scores_of(cache, [REQUEST]) and len(inner.prompts) == 2
    assert caplog.text.count("not being saved") == 1


def test_a_read_only_file_still_gives_its_scores(monkeypatch):
    scores_of(CachedScorer(Scripted()), [REQUEST])
    connect = sqlite3.connect
    monkeypatch.setattr(sqlite3, "connect", lambda path, **how: connect(f"{path.as_uri()}?mode=ro", uri=True, **how))
    cache = CachedScorer(inner := Scripted())
    for _ in range(2):
        scores_of(cache, [REQUEST, evolve(REQUEST, prompt="new")])
    assert inner.prompts == ["new", "new"]


def test_the_model_does_not_wait_for_the_disk_and_commits_are_few(monkeypatch):
    scored, commits, write = threading.Event(), [], CacheFile.write

    class Model(Scripted):
        def score(self, requests):
            yield from super().score(requests)
            scored.set()

    def slow_write(file, records):
        assert scored.wait(30)
        commits.append(len(records))
        write(file, records)

    monkeypatch.setattr(CacheFile, "write", slow_write)
    scores_of(CachedScorer(Model()), [Request(str(n), "01") for n in range(300)])
    assert sum(commits) == 300 and len(commits) <= 3


def test_a_score_is_saved_while_the_next_is_awaited_and_when_that_fails(monkeypatch):
    saved, write = threading.Event(), CacheFile.write
    requests = [REQUEST, evolve(REQUEST, prompt="b"), evolve(REQUEST, prompt="c")]

    class Failing(Scripted):
        def score(self, requests):
            yield from super().score(requests[:1])
            assert saved.wait(30)
            yield from super().score(requests[1:2])
            raise KeyboardInterrupt

    monkeypatch.setattr(CacheFile, "write", lambda file, records: write(file, records) or (records and saved.set()))
    with pytest.raises(KeyboardInterrupt):
        scores_of(CachedScorer(Failing()), requests)
    scores_of(CachedScorer(inner := Scripted()), requests)
    assert inner.prompts == ["c"]


def test_a_deferred_backend_loads_on_a_miss_and_never_mixes_two_models():
    loads = []

    def make(identity):
        loads.append(scorer := Scripted())
        scorer.identity = identity
        return scorer

    def run(identity, fingerprint, prompt):
        scorer = CachedScorer(DeferredScorer(partial(make, identity), lambda: fingerprint, CacheFile()))
        scores_of(scorer, [Request(prompt, "01")])
        return scorer.identity, len(loads)

    assert [run("old", "a", "x"), run("old", "a", "x"), run("old", "a", "y")] == [("old", 1), ("old", 1), ("old", 2)]
    assert run("other", "b", "x") == ("other", 3)
    with pytest.raises(OnsepError, match="Run the command again"):
        run("new", "a", "z")
    assert run("new", "a", "x") == ("new", 5)


def test_with_every_score_cached_hf_imports_no_torch(onsep):
    command = ["predict", "--method", "icl", "--history-length", "6", "--backend", "hf", "--model", SMOL]
    first = onsep(*command).stdout
    code = f"from onsep.cli import main; import sys; main({command}, standalone_mode=False); print(*sys.modules)"
    *again, modules = subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()
    assert again == first.splitlines() and not {"torch", "transformers"} & set(modules.split())


def test_a_missing_torch_is_named_when_the_fingerprint_is_taken(onsep, monkeypatch):
    monkeypatch.setattr(import_module("onsep.backends.hf"), "version", lambda name: metadata.version(f"no-{name}"))
    onsep("predict", "--method", "icl", "--backend", "hf", fails='pip install ".[hf]"')


def test_other_files_in_a_models_folder_change_its_fingerprint(write):
    options = {"model": write("model/model.safetensors", "old").parent}
    before = HFScorer.fingerprint(options)
    write("model/model.safetensors", "newer")
    assert HFScorer.fingerprint(options) != before
