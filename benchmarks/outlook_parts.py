"""What each group of the outlook's signals earns on validation splits, and how much of a change is the seed's.

python benchmarks/outlook_parts.py DATA [--sets NAME ...] [--without GROUP[+GROUP...] ...]

DATA is as for accuracy.py. A cell has two changes: in the average precision of single events, and in the log score
of each subject's events by relation, in percent, where a rise is a loss.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from accuracy import read

from onsep import Events, Forecaster, OutlookConfig, evaluate_outlook
from onsep.outlook.estimates import ESTIMATES
from onsep.outlook.signals import SIGNALS

SPANS = {
    "ICEWS14": 168,
    "ICEWS18": 168,
    "ICEWS05-15": 30,
    "WIKI": 1,
    "YAGO": 1,
    "wikipedia_edits": 86_400,
    "college_messages": "2d",
    "groceries": "4w",
    "football": "52w",
    "helpdesk": "4w",
    "flights": "7d",
    "retail": "7d",
}
GROUPS = (*ESTIMATES.groups, *SIGNALS.groups)
WINDOWS = 3


def scores(events: Events, span: str | int, config: OutlookConfig) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as fits:
        single, pooled = (
            evaluate_outlook(
                Forecaster(outlook_config=config, fits=fits), events, span, split="valid", windows=WINDOWS, **pattern
            ).metrics
            for pattern in ({}, {"by": ["subject", "relation"]})
        )
    return single["average_precision"], pooled["log_score"]


def row(data: Path, name: str, without: list[str]) -> str:
    events = read(data, name)
    configs = [OutlookConfig(), OutlookConfig(seed=1), *(OutlookConfig(without=groups) for groups in without)]
    (precision, loss), *others = (scores(events, SPANS[name], config) for config in configs)
    cells = [f"{other - precision:+.4f}, {other_loss / loss - 1:+.1%}" for other, other_loss in others]
    return f"| {name} | {precision:.4f}, {loss:.4f} | {' | '.join(cells)} |"


def seed_effect(events: Events, span: str | int) -> str:
    chances = []
    for seed in (0, 1):
        forecaster = Forecaster(outlook_config=OutlookConfig(seed=seed))
        forecaster.observe(events, defer=True)
        chances.append({str(row): row.probability for row in forecaster.outlook(span, top=3000, explain=0).events})
    first, second = np.array([(p, chances[1][row]) for row, p in chances[0].items() if p > 0.1 and row in chances[1]]).T
    return f"Another seed moves {len(first)} rows above .1 by {np.abs(first - second).mean():.3f}."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", choices=SPANS, default=list(SPANS))
    parser.add_argument("--without", nargs="+", default=GROUPS)
    options = parser.parse_args()
    print(f"| Log | Everything | Seed | {' | '.join(options.without)} |\n{'|---' * (3 + len(options.without))}|")
    for name in options.sets:
        print(row(options.data, name, options.without), flush=True)
    first = options.sets[0]
    print(f"{first}: {seed_effect(read(options.data, first), SPANS[first])}")


if __name__ == "__main__":
    main()
