"""Label probabilities from lists of likely next tokens, for servers that show only the top few."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

Top = dict[str, float]  # token text to probability
_NEGLIGIBLE = 0.02  # branches are left once together they hold this share of the mass found so far
_TINY = 1e-30


def walk(
    endings: Sequence[str], next_tokens: Callable[[str], Top | None], top: int, whole_numbers: bool
) -> tuple[NDArray[np.float64], float]:
    """Each ending's log-probability, and the share of their mass that was estimated.

    `next_tokens(text)` lists what follows the prompt and `text`, or is None where it cannot be asked.
    With `whole_numbers`, the tokenizer keeps digits together, so the token "1" does not lead to "12".
    """
    read, estimated = np.zeros(len(endings)), np.zeros(len(endings))
    order = 1 / np.arange(1, len(endings) + 1) ** 2  # estimates keep the prompt's order

    def under(text: str) -> NDArray[np.bool_]:
        closed = whole_numbers and text[-1:].isdigit()
        return np.array([e.startswith(text) and not (closed and e[len(text) :][:1].isdigit()) for e in endings])

    def estimate(labels: NDArray[np.bool_], mass: float, most: float = 1.0) -> None:
        shares = order[labels] / order[labels].sum()
        estimated[labels] += shares * max(min(mass, most / shares[0]), _TINY)

    frontier = {"": 1.0}
    while frontier and sum(frontier.values()) > _NEGLIGIBLE * read.sum():
        text = max(frontier, key=frontier.__getitem__)
        mass, unshown = frontier.pop(text), under(text)
        if not (tokens := next_tokens(text)):
            if unshown.sum() == 1:  # only its terminator is unknown
                read[unshown] += mass
            else:
                estimate(unshown, mass)
            continue
        here = unshown.copy()
        for token, p in sorted(tokens.items()):
            longer = text + token
            ended = here & [longer.startswith(ending) for ending in endings]  # ".\n" also ends "1."
            if ended.any():
                read[ended] += mass * p
                unshown &= ~ended
            elif token and (below := under(longer)).any():
                frontier[longer] = frontier.get(longer, 0.0) + mass * p
                unshown &= ~below
        if unshown.any():
            least = min(sorted(tokens.values(), reverse=True)[:top])
            estimate(unshown, mass * (1 - sum(tokens.values())), most=0.99 * mass * least)
    for text, mass in frontier.items():
        estimate(under(text), mass)
    total = read + estimated
    return np.log(total + _TINY), float(estimated.sum() / (total.sum() + _TINY))
