"""What each part of the ranker earns, as the change in validation MRR when a network is fitted without it.

python benchmarks/ablation.py DATA [--sets NAME ...] [--without PART[+PART...] ...]

DATA is as for accuracy.py. A part is a signal, a group of signals or "vectors", and "seed" changes the seed alone.
All networks learn from one pass of the scans, so they rank the same candidates from the same prior.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
from accuracy import LOGS, TABLES, read

from onsep import History, Key
from onsep.base.cores import one_blas_thread
from onsep.data.links import SUBJECT_SIDE, side_of
from onsep.evaluation.backtest import Period, split_events
from onsep.ranker.config import Config
from onsep.ranker.kernels.structures import NOBODY
from onsep.ranker.network import Minibatch, Network, prepare
from onsep.ranker.ranker import Ranker, _batches
from onsep.ranker.signals import SIGNALS, SUMMED_COLUMNS
from onsep.ranker.training import _blocks, scans_of

PARTS = ("seed", "vectors", *dict.fromkeys(signal.group for signal in SIGNALS))
SCORED = 30_000  # about this many answers of each log


class Variant:
    def __init__(self, parts: set[str]) -> None:
        config = Config(seed=int("seed" in parts), **({"vector_rate": 0} if "vectors" in parts else {}))
        self.network, self.reciprocal_ranks = Network(config), []
        groups = sorted(parts - {"seed", "vectors"})
        SIGNALS.require(groups)
        self.columns = SIGNALS.columns_of(groups)
        summed = [column for column in self.columns if column < SUMMED_COLUMNS]
        self.summary_columns = summed + [column + SUMMED_COLUMNS for column in summed]

    def view(self, minibatch: Minibatch) -> Minibatch:
        signals, summary = minibatch.signals.copy(), minibatch.summary.copy()
        signals[..., self.columns] = summary[..., self.summary_columns] = 0
        return minibatch._replace(signals=signals, summary=summary)


def score(ranker: Ranker, answers: dict[Key, list[int]], block: range, variants: list[Variant]) -> None:
    keys = list(answers)
    questions = ranker._questions(keys, ())
    questions["pace"] = 1 / ranker.history.cadence(block.start + 1).usual_gap
    for numbers in _batches(questions):
        scanned = ranker._gather(questions[numbers], ranker.candidates.lists())
        minibatch, wanted = prepare(scanned), [answers[keys[number]] for number in numbers]
        is_answer = np.array(list(map(np.isin, scanned.candidates, wanted, strict=True)))
        is_rival = ~is_answer & (scanned.candidates != NOBODY)
        queries, places = is_answer.nonzero()
        missed = sum(map(len, wanted)) - len(queries)
        for variant in variants:
            chances = variant.network.probabilities(variant.view(minibatch))
            ahead = (chances[queries] > chances[queries, places, None]) & is_rival[queries]
            variant.reciprocal_ranks += [*(1 / (1 + ahead.sum(axis=1))), *[0] * missed]


def row(data: Path, name: str, changes: list[str]) -> str:
    past, validation = split_events(read(data, name), Period("valid"))
    history = History()
    history.append(past)
    first = history.steps
    history.append(validation)
    ranker = Ranker(history, Config())
    ranker.catch_up()
    variants = [Variant(set()), *(Variant(set(change.split("+"))) for change in changes)]
    objects_only = name in TABLES and TABLES[name].objects_only
    share, rng = SCORED / (len(validation) * (1 if objects_only else 2)), np.random.default_rng(0)
    for block in _blocks(ranker, history.steps):
        if block.stop > first:
            answers = defaultdict(list)
            for entity, link, other, step in history.between(max(block.start, first), block.stop).tolist():
                if not objects_only or side_of(link) == SUBJECT_SIDE:
                    answers[Key(entity, link, int(history.times[step]))].append(other)
            score(ranker, {key: found for key, found in answers.items() if rng.random() < share}, block, variants)
        for _, scanned, elapsed in scans_of(ranker, block):
            minibatch = prepare(scanned)
            for variant in variants:
                variant.network.learn(variant.view(minibatch), elapsed)
        ranker.steps = block.stop
    whole, *others = (np.mean(variant.reciprocal_ranks) for variant in variants)
    return f"| {name} | {whole:.4f} | {' | '.join(f'{mrr - whole:+.4f}' for mrr in others)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", choices=LOGS, default=LOGS)
    parser.add_argument("--without", nargs="+", default=PARTS)
    options = parser.parse_args()
    print(f"| Log | MRR | {' | '.join(options.without)} |\n{'|---' * (2 + len(options.without))}|")
    with one_blas_thread():
        for name in options.sets:
            print(row(options.data, name, options.without), flush=True)


if __name__ == "__main__":
    main()
