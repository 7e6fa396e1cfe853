"""Write docs/signals.md from the ranker's table of signals: python docs/write_signals.py"""

import math
from pathlib import Path

from onsep.ranker.signals import CHOSEN, COLUMNS, GATHERED, PAIR, SIGNALS

INTRODUCTION = f"""# Signals

The [ranker](ranker.md) reads these {len(SIGNALS)} signals, {COLUMNS} numbers in all, about each candidate. This page is
generated from `onsep/ranker/signals.py` by `python docs/write_signals.py`.

"The entity" is the one that the query names, and "the link" is the query's relation with its direction. Ages are
counted in the log's usual gap between snapshots. A turn is a snapshot in which the entity had an event.
"""
SECTIONS = {
    "For every entity that a scan meets": GATHERED,
    "For the entity's partners": PAIR,
    "For the chosen candidates": CHOSEN,
}


def page() -> str:
    lines = [INTRODUCTION]
    for title, signals in SECTIONS.items():
        lines += [f"## {title}\n", "| Signal | Group | Unit | Numbers | Meaning |", "|---|---|---|---|---|"]
        lines += [f"| `{s.name}` | {s.group} | {s.unit.name} | {math.prod(s.shape)} | {s.meaning} |" for s in signals]
        lines.append("")
    lines += ["## Units\n", "The network reads log(1 + gain * signal).\n", "| Unit | Gain | Meaning |", "|---|---|---|"]
    lines += [f"| {unit.name} | {unit.gain:,} | {unit.meaning} |" for unit in sorted({s.unit for s in SIGNALS})]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    (Path(__file__).parent / "signals.md").write_text(page(), encoding="utf-8")
