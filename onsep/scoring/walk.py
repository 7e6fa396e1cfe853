"""Label probabilities from lists of likely next tokens, for servers that show only the top few.

A text is the part of an ending (a label and its terminator) that has been put after the prompt so far.
"""

import re
from collections.abc import Callable, Sequence

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

Top = dict[str, float]  # token text to probability
NextTokens = Callable[[list[str]], Sequence[Top | None]]  # what follows each text; None where it cannot be asked
MAX_BILLINGS = 3
_NEGLIGIBLE_SHARE = 0.02  # branches are left once together they hold this share of the mass found so far
_WORTH_LOOKING_AHEAD = 0.15
_MAX_AHEAD = 11  # "1", and "10" to "19"
_MIN_MASS = 1e-30
# How servers show a token that ends within a character: with a replacement mark, in escapes, or as nothing.
_PART_OF_A_CHARACTER = re.compile(r"(?:bytes:)?(.*?)(?:\ufffd|\\x[\da-f]{2}|^$)")


@frozen
class Reading:
    logprobs: NDArray[np.float64]
    unseen: float  # the share of the labels' mass that was estimated


class Walk:
    """One prompt's way down its tree of labels.

    `listed` is the length of the server's lists. With `whole_numbers`, the tokenizer keeps digits together,
    so the token "1" does not lead to "12".
    """

    def __init__(self, labels: Sequence[str], terminator: str, listed: int, whole_numbers: bool) -> None:
        self._labels = labels
        self._endings = [label + terminator for label in labels]
        self._terminator, self._listed, self._whole_numbers = terminator, listed, whole_numbers
        self._read, self._estimated = np.zeros(len(labels)), np.zeros(len(labels))
        self._order = 1 / np.arange(1, len(labels) + 1) ** 2  # estimates keep the prompt's order
        self._open = {"": 1.0}  # the texts still to be followed, and their probabilities

    def in_full(self, next_tokens: NextTokens, look_ahead: bool = False) -> Reading:
        """Follow every branch that matters to its terminator, asking about a whole level at a time.

        With `look_ahead`, the labels under a likely text are asked about with it, which often saves a round.
        """
        known: dict[str, Top | None] = {}
        while sum(self._open.values()) > _NEGLIGIBLE_SHARE * self._read.sum():
            texts = self._worth_asking()
            wanted = texts + self._labels_ahead(texts) if look_ahead else texts
            if new := [text for text in dict.fromkeys(wanted) if text not in known]:
                known |= zip(new, next_tokens(new), strict=True)
            for text in texts:
                self._follow(text, known[text])
        return self._reading()

    def sparingly(self, next_tokens: NextTokens) -> Reading:
        """Ask about `MAX_BILLINGS` texts at most, and only where labels part, as "1" and "12" do."""
        for _ in range(MAX_BILLINGS):
            if forks := [text for text in self._open if not text or self._under(text).sum() > 1]:
                text = max(forks, key=self._open.__getitem__)
                (tokens,) = next_tokens([text])
                self._follow(text, tokens and self._ending_unless_continued(text, tokens))
        for text in list(self._open):
            self._follow(text, None)
        return self._reading()

    def _worth_asking(self) -> list[str]:
        """All open texts but the least likely. The margin spares a round for those that are left."""
        spare = _NEGLIGIBLE_SHARE / 2 * (self._read.sum() + sum(self._open.values()))
        texts = sorted(self._open, key=self._open.__getitem__)
        running_total = np.cumsum([self._open[text] for text in texts])
        return [text for text, total in zip(texts, running_total, strict=True) if total > spare]

    def _labels_ahead(self, texts: list[str]) -> list[str]:
        likely = [text for text in texts if text.strip() and self._open[text] > _WORTH_LOOKING_AHEAD]
        return [self._labels[i] for text in likely for i in np.flatnonzero(self._under(text))[:_MAX_AHEAD]]

    def _ending_unless_continued(self, text: str, tokens: Top) -> Top:
        """The other labels' terminators are taken for granted, so reading this one's would count against it."""
        if text + self._terminator not in self._endings:
            return tokens
        continued = {token: p for token, p in tokens.items() if token[:1].isalnum()}
        unlisted = max(0.0, min(1 - sum(tokens.values()), *tokens.values()))  # kept for labels that were not shown
        return continued | {self._terminator: max(1 - sum(continued.values()) - unlisted, _MIN_MASS)}

    def _follow(self, text: str, tokens: Top | None) -> None:
        """Share out the probability of `text` among the tokens that come after it."""
        mass, here = self._open.pop(text), self._under(text)
        if not tokens:
            if text and here.sum() == 1:  # only its terminator is unknown
                self._read[here] += mass
            else:
                self._estimate(here, mass)
            return
        ended = np.zeros_like(here)
        branches = []
        for token, p in sorted(tokens.items()):
            ends = here & [(text + token).startswith(ending) for ending in self._endings]  # ".\n" also ends "1."
            self._read[ends] += mass * p
            ended |= ends
            if (possible := self._in_mid_character(text, token)).any():
                self._estimate(possible, mass * p)
            elif token and not ends.any():
                branches.append((text + token, p))
        unshown = here & ~ended
        for longer, p in branches:
            # Where "][" is a token, "]" is not the way to it: no tokenizer would spell it in two.
            if (below := self._under(longer) & ~ended).any():
                self._open[longer] = self._open.get(longer, 0.0) + mass * p
                unshown &= ~below
        if unshown.any():
            least = min(sorted(tokens.values(), reverse=True)[: self._listed])
            self._estimate(unshown, mass * (1 - sum(tokens.values())), most=0.99 * mass * least)

    def _in_mid_character(self, text: str, token: str) -> NDArray[np.bool_]:
        """The endings that `token` may start, if it holds part of a character. No prompt can continue from there."""
        if not (found := _PART_OF_A_CHARACTER.match(token)):
            return np.zeros(len(self._endings), np.bool_)
        whole = text + found[1]
        return self._under(whole) & [not ending[len(whole) :][:1].isascii() for ending in self._endings]

    def _under(self, text: str) -> NDArray[np.bool_]:
        """Which endings `text` can still become."""
        closed = self._whole_numbers and text[-1:].isdigit()
        return np.array([e.startswith(text) and not (closed and e[len(text) :][:1].isdigit()) for e in self._endings])

    def _estimate(self, labels: NDArray[np.bool_], mass: float, most: float = 1.0) -> None:
        shares = self._order[labels] / self._order[labels].sum()
        self._estimated[labels] += shares * max(min(mass, most / shares[0]), _MIN_MASS)

    def _reading(self) -> Reading:
        for text, mass in self._open.items():
            self._estimate(self._under(text), mass)
        total = self._read + self._estimated
        return Reading(np.log(total + _MIN_MASS), float(self._estimated.sum() / max(total.sum(), _MIN_MASS)))
