"""Each method's forecasts on the bundled example, so that no change to them goes unnoticed.

After a change that is meant to alter them, write them again with: python tests/test_golden.py
"""

import json
from pathlib import Path

import pytest
from conftest import Scripted

from onsep import Forecaster, Query, Settings, example_events

GOLDEN = Path(__file__).parent / "fixtures" / "golden.json"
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
    "plus with a model": {"closeness": 0},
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


if __name__ == "__main__":
    GOLDEN.write_text(json.dumps({case: forecasts(case) for case in CASES}, indent=1) + "\n")
