"""How far a model's choice of a cause follows its place in the list."""

import numpy as np
from attrs import frozen

from ..base.probability import softmax
from ..scoring.check import scores_of
from ..scoring.scorer import LogitScorer, Request
from .templates import TemplateFiles, Templates

# In each list, one cause is plainly the best.
_QUESTIONS = {
    "Sign an agreement": ("Negotiate", "Attack", "Expel diplomats", "Deny a report"),
    "Pay an invoice": ("Send an invoice", "Reset a password", "Visit a museum", "Cancel the order"),
    "Release a prisoner": ("Arrest a suspect", "Host a concert", "Plant trees", "Lower a tariff"),
}


@frozen
class PositionBias:
    position_bias: float  # 0 if every place gets the same probability, and 1 if one place gets it all
    finds_cause: float  # the share of lists in which the best cause is its first choice; a blind model has a quarter


def position_bias(scorer: LogitScorer) -> PositionBias:
    """Each list is asked in every rotation, so that each cause stands once in each place."""
    templates, requests, best = Templates("paper", TemplateFiles()), [], []
    for effect, causes in _QUESTIONS.items():
        for turn in range(len(causes)):
            listed = causes[turn:] + causes[:turn]
            labels = map(str, range(len(listed)))
            requests.append(Request(templates.causal(effect, listed), labels, templates.causal_terminator))
            best.append(listed.index(causes[0]))
    shares = np.array([softmax(scores.logprobs) for scores in scores_of(scorer, requests)])
    even = 1 / shares.shape[1]
    distance = np.abs(shares.mean(axis=0) - even).sum() / 2
    return PositionBias(float(distance / (1 - even)), float(np.mean(shares.argmax(axis=1) == best)))
