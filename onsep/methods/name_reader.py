"""What a language model can tell from real names: `--prompt names` for `plus`."""

from collections.abc import Sequence

import numpy as np

from ..base.probability import Distribution, Floats, shares, softmax
from ..data.history import OTHER, History, Key
from ..data.links import SIDES
from ..paper.chains import topic
from ..paper.templates import NameTemplates, shown
from ..scoring.scorer import Declined, Request, Scores
from ..scoring.usage import CountingScorer

_ASKED_LEADERS = 16  # of the ranker's, which the model is asked about
_EVENTS = 5  # of the entity's latest, whose partners are shown
_REGIONS = (
    *("Europe", "Africa", "the Middle East", "South Asia", "East Asia"),
    *("Oceania", "North America", "South America", "the Caribbean"),
)
_UNRELATED = 0.1  # what two names from different regions keep


class NameReader:
    """Two opinions on the ranker's leaders: who continues a list of the entity's partners, and who is from nearby."""

    def __init__(self, model: CountingScorer, templates: NameTemplates) -> None:
        self._model, self._templates = model, templates
        self._regions: dict[str, Floats] = {}  # asked once for each name

    def read(
        self, history: History, keys: Sequence[Key], ranked: Sequence[Distribution]
    ) -> list[list[Distribution] | None]:
        """Both opinions for each query, or None if the model declined the list of partners."""
        names = history.entities.names
        leaders = [sorted(sorted(each), key=each.__getitem__, reverse=True)[:_ASKED_LEADERS] for each in ranked]
        related = [self._related(history, key, own) for key, own in zip(keys, leaders, strict=True)]
        unplaced = {key.name for key in keys} | {names[entity] for own in leaders for entity in own}
        regions = {name: self._templates.region(name, _REGIONS) for name in sorted(unplaced - self._regions.keys())}
        answers = dict(
            self._model.score([*(request for request in related if len(request.labels) > 1), *regions.values()])
        )
        for name, request in regions.items():
            asked = {"stage": "names", "time": history.clock.show(keys[0].time), "entity": name}
            self._model.trace(asked, request, _REGIONS, answers.get(request))
            self._regions[name] = _probabilities(answers.get(request), len(_REGIONS))

        opinions: list[list[Distribution] | None] = []
        for key, own, request in zip(keys, leaders, related, strict=True):
            if request in answers:
                in_full = {shown(names[entity]): names[entity] for entity in own}
                self._model.trace(topic("names", history, key), request, list(in_full.values()), answers[request])
            if isinstance(answers.get(request), Declined):
                opinions.append(None)
                continue
            by_label = dict(zip(request.labels, _probabilities(answers.get(request), len(request.labels)), strict=True))
            listed = {entity: float(by_label[shown(names[entity])]) for entity in own}
            opinions.append([listed, {entity: self._nearness(key.name, names[entity]) for entity in own}])
        return opinions

    def _related(self, history: History, key: Key, leaders: Sequence[int]) -> Request:
        rows = np.sort(np.concatenate([history.rows(key._replace(link=side))[-_EVENTS:] for side in SIDES]))
        names = history.entities.names
        partners = dict.fromkeys(names[other] for other in history.facts[rows[-_EVENTS:], OTHER].tolist())
        return self._templates.related(key.name, list(partners), [names[entity] for entity in leaders])

    def _nearness(self, first: str, second: str) -> float:
        one, other = self._regions[first], self._regions[second]
        return _UNRELATED + float(one @ other / np.sqrt((one @ one) * (other @ other)))


def _probabilities(answer: object, count: int) -> Floats:
    """Even ones, where the model was not asked or gave no scores."""
    usable = isinstance(answer, Scores) and np.isfinite(np.max(answer.logprobs))
    return softmax(answer.logprobs) if isinstance(answer, Scores) and usable else shares(np.ones(count))
