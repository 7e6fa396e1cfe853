"""A backend from another package: its options, and the contract that it is held to."""

import json
from pathlib import Path

import click
import pytest
from click.testing import CliRunner
from conftest import Scripted

from onsep import OnsepError, TooLong
from onsep.cli import main
from onsep.cli.backend import BackendGroup
from onsep.testing import ScorerContract


@pytest.fixture
def copycat(write, monkeypatch):
    """Installs the example, and gives a function that runs a command."""
    info = write("site/copycat-1.dist-info/METADATA", "Name: copycat\nVersion: 1\n").parent
    (info / "entry_points.txt").write_text("[onsep.backends]\ncopycat = copycat:CopycatScorer\n")
    monkeypatch.syspath_prepend(info.parent)
    monkeypatch.syspath_prepend(Path(__file__).parent.parent / "examples" / "own_backend")
    return lambda *arguments: CliRunner().invoke(
        BackendGroup(commands=main.commands), arguments, catch_exceptions=False
    )


def test_it_is_listed_and_used(onsep, copycat):
    assert "copycat" in onsep("predict", "--help").stdout
    assert "Model: " in onsep("predict", "--method", "icl", "--backend", "copycat").stderr


def test_its_options_reach_its_constructor(copycat):
    def identity(*options):
        return json.loads(copycat("check", "--format", "json", *options).stdout)["model"]

    assert (
        identity("--reach", "2", "--backend", "copycat") == identity("--backend=copycat", "--reach=2") == "copycat:1:2"
    )
    assert identity("--backend", "copycat") == "copycat:1:4"
    assert copycat("predict", "--method", "icl", "--backend", "copycat", "--reach", "2").exit_code == 0
    assert "--reach" in copycat("check", "--backend", "copycat", "--reach", "0").stderr


def test_its_options_exist_only_with_it(copycat):
    assert "characters to match" in copycat("evaluate", "--backend", "copycat", "--help").stdout
    assert "--reach" not in copycat("evaluate", "--help").stdout
    assert "No such option" in copycat("check", "--backend", "hf", "--reach", "2").stderr


def test_it_cannot_take_the_name_of_another_option(copycat, monkeypatch):
    monkeypatch.setattr("copycat.CopycatScorer.command_options", [click.Option(["--format"])])
    with pytest.raises(OnsepError, match="adds --format, which onsep has"):
        copycat("check", "--backend", "copycat")


class Limited(Scripted):
    """It names no limit, and has one."""

    def __init__(self, reports):
        super().__init__()
        self.reports = reports

    def score(self, requests):
        for request, scores in super().score(requests):
            yield request, TooLong() if self.reports and len(request.prompt) > 10_000 else scores


def test_the_contract_catches_a_scorer_that_hides_an_unnamed_limit():
    overflow = ScorerContract().test_a_prompt_past_the_context_is_reported_and_harms_no_other
    overflow(Limited(reports=True))
    with pytest.raises(AssertionError, match="report TooLong"):
        overflow(Limited(reports=False))
