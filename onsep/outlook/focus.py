"""Which events an outlook is about, and how they are gathered into rows."""

import fnmatch
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from typing import Any, NamedTuple

import numpy as np
from attrs import field, frozen

from ..data.names import Speller, loosely, text_of
from ..errors import InputError
from .grain import Field, Grain
from .groups import FOR_ENTITIES, FOR_RELATIONS, Grouping, grouped
from .log import NONE, Array, Triples

FIELDS = ("subject", "relation", "object")
BUILT_IN = (*FOR_ENTITIES, *FOR_RELATIONS)


def _texts(given: Any) -> tuple[str, ...]:
    several = isinstance(given, Iterable) and not isinstance(given, str)
    return () if given is None else tuple(map(text_of, given if several else [given]))


def _fields(given: Any) -> tuple[str, ...]:
    names = {name.strip().lower() for text in _texts(given) for name in text.split(",")}
    if not names or names - set(FIELDS):
        raise InputError(f"--by takes one or more of subject, relation and object, with commas, not {given!r}.")
    return tuple(name for name in FIELDS if name in names)


class Rows(NamedTuple):
    """A focus on one log's names."""

    grain: Grain
    labels: tuple[Sequence[str | None], ...]  # for each of FIELDS, by group; a pooled field has only None

    def labels_of(self, keys: Array) -> list[tuple[str | None, ...]]:
        cells = zip(*(groups.tolist() for groups in self.grain.groups_of(keys)), strict=True)
        return [tuple(names[group] for names, group in zip(self.labels, cell, strict=True)) for cell in cells]

    def keys_of(self, rows: Sequence[Any]) -> Array:
        """From anything with a subject, a relation and an object. NONE for a row with an unknown label."""
        numbers = [{label: number for number, label in enumerate(labels)} for labels in self.labels]
        groups = Triples._make(
            np.array([number.get(getattr(row, name), NONE) for row in rows], np.int64)
            for name, number in zip(FIELDS, numbers, strict=True)
        )
        return np.where(np.min(groups, axis=0, initial=0) == NONE, NONE, self.grain.key_of(groups))


@frozen(kw_only=True)
class Focus:
    """Each pattern is a name, a group, or a name with `*` and `?`. An event must match one of each field's."""

    subject: tuple[str, ...] = field(default=(), converter=_texts)
    relation: tuple[str, ...] = field(default=(), converter=_texts)
    object: tuple[str, ...] = field(default=(), converter=_texts)
    involving: tuple[str, ...] = field(default=(), converter=_texts)  # the subject or the object
    by: tuple[str, ...] = field(default=FIELDS, converter=_fields)
    built_in_groups: tuple[str, ...] = field(default=(), converter=_texts)
    own_groups: Mapping[str, str] = field(factory=dict)  # from a name to its group

    def __str__(self) -> str:
        chosen = {name: " or ".join(getattr(self, name)) for name in (*FIELDS, "involving")}
        return ", ".join(f"{name} {patterns}" for name, patterns in chosen.items() if patterns) or "all events"

    def notes(self, entities: Sequence[str], relations: Sequence[str]) -> list[str]:
        known = {loosely(name) for name in (*entities, *relations)} if self.own_groups else ()
        if unknown := [name for name in self.own_groups if loosely(name) not in known]:
            return [f"Of the names in the groups, the events lack {len(unknown):,}, such as {unknown[0]!r}."]
        return []

    def rows(self, entities: Sequence[str], relations: Sequence[str], strict: bool = True) -> Rows:
        """Unless `strict` is off, a pattern that matches nothing is an error."""
        entity_names = _Names(entities, "entity", FOR_ENTITIES, self, strict)
        kinds = (entity_names, _Names(relations, "relation", FOR_RELATIONS, self, strict), entity_names)
        fields, labels = [], list[Sequence[str | None]]()
        for name, names in zip(FIELDS, kinds, strict=True):
            whole = names.field if name in self.by else Field.pooled(len(names.field.group_of))
            fields.append(whole.only(names.matching(getattr(self, name))) if getattr(self, name) else whole)
            labels.append(names.labels if name in self.by else [None])
        subject, relation, object_ = fields
        involved = entity_names.matching(self.involving) if self.involving else None
        return Rows(Grain(subject, relation, object_, involved), tuple(labels))


class _Names:
    """A log's entities or its relations, with their groups."""

    def __init__(
        self, names: Sequence[str], kind: str, built_in: Mapping[str, Grouping], focus: Focus, strict: bool
    ) -> None:
        self._names, self._kind, self._built_in, self._strict = names, kind, built_in, strict
        own = {loosely(name): group for name, group in focus.own_groups.items()}
        self._own: list[Grouping] = [lambda name: own.get(loosely(name))] if own else []
        chosen = [built_in[name] for name in focus.built_in_groups if name in built_in]
        self._grouped = bool(self._own or chosen)
        self.field, self.labels = grouped(names, [*self._own, *chosen])
        for name in focus.built_in_groups:
            if strict and name in built_in and not any(map(built_in[name], names)):
                example = "Police (Nigeria)" if kind == "entity" else "Make a visit"
                raise InputError(f"No {kind} here has a {name} group, as {example!r} would. Give --groups a CSV file.")

    def matching(self, patterns: Sequence[str]) -> Array:
        chosen: Array = np.any([self._match(pattern) for pattern in patterns], axis=0)
        return chosen

    def _match(self, pattern: str) -> Array:
        prefix, _, rest = pattern.partition(":")
        if prefix in self._built_in and pattern not in self._names:  # `country:Nigeria` is never the one entity
            readings: Iterable[Array] = [self._in_groups(rest, *grouped(self._names, [self._built_in[prefix]]))]
        else:
            readings = self._readings(pattern)
        for chosen in readings:
            if chosen.any():
                return chosen
        if not self._strict:
            return np.zeros(len(self._names), np.bool_)
        raise InputError(f"No {self._kind} or group matches {pattern!r}. {self._advice(pattern)}")

    def _readings(self, pattern: str) -> Iterator[Array]:
        """The rows' own groups come first, so that a pattern means what the rows show."""
        if self._grouped:
            yield self._in_groups(pattern, self.field, self.labels)
        yield _called(pattern, self._names, self._kind)
        for grouping in self._built_in.values():
            yield self._in_groups(pattern, *grouped(self._names, [grouping]), wild=False)

    def _in_groups(self, pattern: str, groups: Field, labels: Sequence[str], wild: bool = True) -> Array:
        chosen: Array = _called(pattern, labels, self._kind, wild)[groups.group_of]
        return chosen | _wild(pattern, self._names) if wild and _is_wild(pattern) else chosen

    def _advice(self, pattern: str) -> str:
        groups = [grouping(name) for grouping in (*self._own, *self._built_in.values()) for name in self._names]
        known = {loosely(name): name for name in (*self._names, *filter(None, groups))}
        wanted = loosely(re.sub(r"^\w+:|[*?]", "", pattern))
        close = [*get_close_matches(wanted, known), *[name for name in known if wanted in name][:3]]
        if not close:
            return f"Known ones include {list(self._names[:5])}."
        return f"Did you mean {', '.join(repr(known[name]) for name in dict.fromkeys(close))}?"


def _called(pattern: str, names: Sequence[str], kind: str, wild: bool = True) -> Array:
    if wild and _is_wild(pattern) and pattern not in names:
        return _wild(pattern, names)
    spelled = Speller(names, kind)(pattern, allow_new=True)
    return np.array([name == spelled for name in names])


def _is_wild(pattern: str) -> bool:
    return "*" in pattern or "?" in pattern


def _wild(pattern: str, names: Sequence[str]) -> Array:
    expression = re.compile(fnmatch.translate(loosely(pattern).replace("[", "[[]")))
    return np.array([bool(expression.match(loosely(name))) for name in names])
