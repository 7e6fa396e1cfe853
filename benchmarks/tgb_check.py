"""Our MRR under TGB's protocol, beside the one that the py-tgb package's evaluator gives for the same forecasts.

pip install py-tgb
python benchmarks/tgb_check.py wikipedia_edits.csv

As in tgbl-wiki, an event's negatives are all destinations but its source's own at that time.
"""

import sys

import numpy as np
from tgb.linkproppred.evaluate import Evaluator

from onsep import Forecast, Forecaster, evaluate, read_events


def main(source: str) -> None:
    events, evaluator, theirs = read_events(source), Evaluator("tgbl-wiki"), []
    place = {events.entities[entity]: number for number, entity in enumerate(np.unique(events.object))}

    def check(forecast: Forecast, answers: list[str]) -> None:
        scores = np.zeros(len(place))
        for name, probability in forecast.ranking:
            if name in place:
                scores[place[name]] = probability
        negatives = np.delete(scores, [place[answer] for answer in answers])
        for answer in answers:
            given = {"y_pred_pos": scores[[place[answer]]], "y_pred_neg": negatives, "eval_metric": ["mrr"]}
            theirs.append(evaluator.eval(given)["mrr"])

    run = evaluate(Forecaster(), events, tgb=True, on_forecast=check)
    print(f"{len(theirs):,} answers: MRR {run.metrics['mrr']:.5f} by onsep, {np.mean(theirs):.5f} by py-tgb")


if __name__ == "__main__":
    main(*sys.argv[1:])
