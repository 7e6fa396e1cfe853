"""Each method's forecasts and the outlook's, on invented logs, so that no change to them goes unnoticed.

After a change that is meant to alter them, write them again with: python tests/test_golden.py
"""

import json
from pathlib import Path

import pytest
import worlds
from conftest import Scripted

from onsep import Forecaster, Query, Settings, example_events

GOLDEN = Path(__file__).parent / "fixtures" / "golden.json"
GOLDEN_OUTLOOK = GOLDEN.with_name("golden_outlook.json")
QUERIES = [Query("Avaria", "Consult"), Query("Brelia", "Provide aid", "subject"), Query("Keltovia", "Accuse")]
# A short history, since fitting magnifies the rounding in which processors differ.
UNTIL = "2030-01-16"
CASES = {
    "frequency": {"method": "frequency"},
    "recency": {"method": "recency"},
    "icl with a model": {"method": "icl"},
    "onsep with a model": {"method": "onsep"},
    "onsep with a model, paper prompts": {"method": "onsep", "prompt": "paper"},
    "plus": {},
    "plus with a model": {"method": "plus", "closeness": 0},
}


def forecasts(case):
    forecaster = Forecaster(Scripted() if "model" in case else None, Settings(**CASES[case]))
    forecaster.observe(example_events().before(UNTIL))
    return {str(forecast.query): dict(forecast.ranking) for forecast in forecaster.predict(QUERIES)}


@pytest.mark.parametrize("case", CASES)
def test_the_forecasts_are_the_recorded_ones(case):
    recorded, found = json.loads(GOLDEN.read_text())[case], forecasts(case)
    assert list(found) == list(recorded) and any(recorded.values())
    for query, ranking in recorded.items():
        assert found[query] == pytest.approx(ranking, abs=2e-3 if "plus" in case else 1e-9)


LOGS = {"example": example_events, "politics": worlds.politics, "short": lambda: worlds.politics().before("2030-01-11")}
QUESTIONS = {
    "events in a week": {"within": "7d"},
    "pairs in a day": {"within": "1d", "by": "subject,object"},
    "relations around one entity": {"within": "3d", "by": "relation", "involving": "*Avaria*"},
}


def outlooks(log, top):
    forecaster, found = Forecaster(), {}
    forecaster.observe(LOGS[log](), defer=True)
    for question, options in QUESTIONS.items():
        outlook = forecaster.outlook(**options, top=top, explain=0)
        rows = {str(row): row for row in outlook.events} | {"total": outlook.total}
        found[question] = {name: [row.probability, row.expected, row.low, row.high] for name, row in rows.items()}
    return found


def assert_recorded_outlooks(log):
    found = outlooks(log, top=100)
    for question, rows in json.loads(GOLDEN_OUTLOOK.read_text())[log].items():
        for name, (chance, expected, *bounds) in rows.items():
            # Other processors move a chance by up to .002.
            assert found[question].get(name, [])[:2] == pytest.approx([chance, expected], abs=0.008, rel=0.01)
            assert found[question][name][2:] == pytest.approx(bounds, abs=1)


@pytest.mark.parametrize("log", LOGS)
def test_the_outlooks_are_the_recorded_ones(log):
    assert_recorded_outlooks(log)


if __name__ == "__main__":
    GOLDEN.write_text(json.dumps({case: forecasts(case) for case in CASES}, indent=1) + "\n")
    one_row_a_line = json.dumps({log: outlooks(log, top=12) for log in LOGS}).replace("], ", "],\n ")
    GOLDEN_OUTLOOK.write_text(one_row_a_line + "\n")
