"""One past event in names, as evidence mentions it."""

from collections.abc import Sequence

from attrs import frozen

from .citations import Page, Source, in_brackets, sources_of
from .history import History


@frozen
class Mention:
    subject: str
    relation: str
    object: str
    time: int | str
    sources: list[Source]  # of the columns that were kept
    text: str

    def __str__(self) -> str:
        return self.text


@frozen
class Namer:
    history: History
    citations: Sequence[Page]

    def __call__(self, subject: int, relation: int, object_: int, time: int) -> Mention:
        entities, clock = self.history.entities.names, self.history.clock
        names = entities[subject], self.history.relations.names[relation], entities[object_]
        sources = sources_of(self.citations, *names, int(time))
        text = f"{' | '.join(names)} {clock.phrase(time)}{in_brackets(sources)}"
        return Mention(*names, clock.show(time), sources, text)
