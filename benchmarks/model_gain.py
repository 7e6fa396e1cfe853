"""What the language model adds to `plus`, paired: on a whole log, and on short logs cut from its test split.

python benchmarks/model_gain.py EVENTS [PROMPT...]

On the whole log, the settings are the defaults. On each short one, the last fifth is forecast, and the model is
asked about every query.
"""

import sys

import numpy as np
from onsep.backends.hf import HFScorer

from onsep import CachedScorer, Evaluation, Events, Forecaster, Settings, evaluate, read_events
from onsep.base.paths import cache_folder
from onsep.evaluation.backtest import Period, split_events
from onsep.evaluation.ranks import intervals

SAMPLE, SHORT_SAMPLE = 1000, 200
SHORT = 950  # events


def short_logs(events: Events) -> list[Events]:
    _, test = split_events(events, Period())
    return [test[start : start + SHORT] for start in range(0, len(test) - SHORT, SHORT)]


def last_fifth(forecaster: Forecaster, log: Events) -> Evaluation:
    return evaluate(forecaster, log, start=log.clock.show(log.time[len(log) * 4 // 5]), sample=SHORT_SAMPLE)


def show(title: str, pairs: list[tuple[Evaluation, Evaluation]]) -> None:
    gains = np.concatenate([1 / helped.ranks - 1 / alone.ranks for alone, helped in pairs])
    firsts = np.cumsum([0, *(len(alone.queries) for alone, _ in pairs)])
    query_of = np.concatenate([first + alone.query_of for first, (alone, _) in zip(firsts, pairs, strict=False)])
    low, high = intervals({"gain": gains}, query_of)["gain"]
    mrr = np.mean(np.concatenate([1 / alone.ranks for alone, _ in pairs]))
    seen = np.mean([helped.details["usage"]["consulted_share"] for _, helped in pairs])
    print(
        f"{title}: {firsts[-1]} queries, MRR {mrr:.3f} {gains.mean():+.4f} ({low:+.4f} to {high:+.4f}), saw {seen:.0%}",
        flush=True,
    )


def main(source: str, *prompts: str) -> None:
    events, scorer, fits = read_events(source), CachedScorer(HFScorer()), cache_folder() / "fits"
    logs = [log for log in short_logs(events) if len(np.unique(log.time)) > 2]
    short_alone = [last_fifth(Forecaster(), log) for log in logs]
    alone = evaluate(Forecaster(fits=fits), events, sample=SAMPLE)
    for prompt in prompts or ("compact", "names"):
        helped = [
            last_fifth(Forecaster(scorer, Settings(method="plus", prompt=prompt, closeness=0)), log) for log in logs
        ]
        show(f"{prompt}, {len(logs)} short logs", list(zip(short_alone, helped, strict=True)))
        whole = evaluate(Forecaster(scorer, Settings(method="plus", prompt=prompt), fits=fits), events, sample=SAMPLE)
        show(f"{prompt}, the whole log", [(alone, whole)])


if __name__ == "__main__":
    main(*sys.argv[1:])
