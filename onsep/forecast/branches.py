"""Turning one chain into a distribution over its entities: by counting, or by asking the model."""

from collections import Counter
from string import ascii_letters

from ..data.clock import Clock
from ..data.history import OTHER, Chain, History, Key
from ..rules.confidence import coverage
from ..scoring.choose import Choice, Distribution
from ..templates import Templates


def frequency(chain: Chain) -> Distribution:
    """In proportion to how often each entity occurs."""
    return {other: count / len(chain) for other, count in Counter(chain[:, OTHER].tolist()).items()}


def recency(chain: Chain, history: History, key: Key) -> Distribution:
    """In proportion to the sum of 1 / age over each entity's events, a tenth of that for other relations."""
    weights: Distribution = {}
    for (_, link, other, _), age in zip(chain.tolist(), (key.time - history.times[chain[:, -1]]).tolist(), strict=True):
        weights[other] = weights.get(other, 0.0) + (1.0 if link == key.link else 0.1) / age
    return dict(zip(weights, coverage(list(weights.values())).tolist(), strict=True))


def forecast_choice(chain: Chain, history: History, key: Key, templates: Templates) -> Choice:
    """The prompt of Lee et al. (2023). If it is too long for the model, the oldest events go."""
    origin = 0 if history.clock is Clock.NUMBER or not len(chain) else int(history.times[0])

    def write(size: int) -> tuple[str, list[int]]:
        facts = chain[-size:].tolist()
        labels = _by_frequency([other for _, _, other, _ in facts])
        letters = _by_frequency([link for _, link, _, _ in facts])

        def line(link: int, time: int, other: int | None = None) -> dict[str, object]:
            rank = letters.get(link, len(letters))
            letter = ascii_letters[rank % 52] * (rank // 52 + 1)
            answer = ("", "") if other is None else (labels[other], other)
            return {
                "time": time - origin, "entity": key.entity, "relation": link // 2, "letter": letter,
                "label": answer[0], "other": answer[1],
            }  # fmt: skip

        lines = (line(link, history.times[step], other) for _, link, other, step in facts)
        return templates.forecast(lines, line(key.link, key.time)), list(labels)

    return Choice(write, len(chain), templates.terminator)


def _by_frequency(values: list[int]) -> dict[int, int]:
    """Number values from the most frequent. Of two that tie, the more recent comes first."""
    return {value: rank for rank, (value, _) in enumerate(Counter(reversed(values)).most_common())}
