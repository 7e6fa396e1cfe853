"""Which events an outlook is about, and how they are gathered into rows."""

import fnmatch
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from attrs import evolve

from ..base.arrays import NONE, Array
from ..base.words import counted
from ..data.fields import FIELDS
from ..data.log import MISSING, Log, Triples
from ..data.names import Speller, as_object, loosely, spaced, text_of
from ..errors import InputError
from ..reading.lists import read_list
from ..results.outlooks import Focus
from .groups import FOR_ENTITIES, FOR_RELATIONS, GroupOf, countries_of, country, grouped
from .partition import Grouping, Level, Partition

_GOOD_PART, _NAMES_SHOWN = 0.25, 3
BUILT_IN = (*FOR_ENTITIES, *FOR_RELATIONS)


class Rows(NamedTuple):
    """A focus on one log's names."""

    partition: Partition
    labels: tuple[Sequence[str | None], ...]  # for each of FIELDS, by group; a pooled field has only None

    def labels_of(self, keys: Array) -> list[tuple[str | None, ...]]:
        cells = zip(*(groups.tolist() for groups in self.partition.groups_of(keys)), strict=True)
        return [tuple(names[group] for names, group in zip(self.labels, cell, strict=True)) for cell in cells]

    def pooled(self, by: Level = ()) -> Rows:
        labels = tuple(own if name in by else [None] for name, own in zip(FIELDS, self.labels, strict=True))
        return Rows(self.partition.pooled(by), labels)

    def keys_of(self, rows: Sequence[Any], object_kind: str | None) -> Array:
        """From anything with a subject, a relation and an object. NONE for a row with an unknown label.

        A store may since have come to spell a name another way.
        """
        groups = []
        for name, labels in zip(FIELDS, self.labels, strict=True):
            numbers = {label: n for n, label in enumerate(labels)}
            given = [getattr(row, name) for row in rows]
            if not numbers.keys() >= set(given):
                numbers = {label and spaced(label): number for label, number in numbers.items()} | numbers
            if name == "object" and object_kind:
                known = set(filter(None, numbers))
                given = [own and as_object(own, object_kind, known) for own in given]
            found = [numbers.get(own, numbers.get(own and spaced(own), NONE)) for own in given]
            groups.append(np.array(found, np.int64))
        return np.where(np.min(groups, axis=0, initial=0) == NONE, NONE, self.partition.key_of(Triples._make(groups)))


def notes_on(focus: Focus, log: Log) -> list[str]:
    """What a pattern leaves out, where its user may not expect that."""
    notes = []
    if focus.own_groups:
        known = {loosely(name) for name in (*log.entity_names, *log.relation_names)}
        if unknown := [name for name in focus.own_groups if loosely(name) not in known]:
            notes.append(f"Of the names in the groups, the events lack {len(unknown):,}, such as {unknown[0]!r}.")
    for pattern in dict.fromkeys((*focus.subject, *focus.object, *focus.involving)):
        if not _is_wild(pattern) and (note := _left_out_of_country(pattern, focus, log)):
            notes.append(note)
    return notes


def _left_out_of_country(pattern: str, focus: Focus, log: Log) -> str | None:
    names = _Names(log.entity_names, "entity", FOR_ENTITIES, focus, False)
    place = pattern.removeprefix("country:")
    chosen = names.matching([pattern])
    whole = names.matching([f"country:{place}"])
    if not any(country(log.entity_names[member]) for member in np.flatnonzero(whole).tolist()):
        return None
    subject, _, object_ = log.triples
    events = np.bincount(subject, minlength=log.entities) + np.bincount(object_, minlength=log.entities)
    if (others := whole & ~chosen).any():
        return (
            f"{pattern!r} is that one name, and leaves out {counted(int(others.sum()), 'other')} such as "
            f"{log.entity_names[int((events * others).argmax())]!r}. Write 'country:{place}' for them all."
        )
    shared = np.bincount(subject, chosen[object_], log.entities) + np.bincount(object_, chosen[subject], log.entities)
    countries = countries_of(log)
    is_stateless = (np.bincount(countries)[countries] == 1) & ~chosen & (np.arange(log.entities) != MISSING)
    close = np.flatnonzero(is_stateless & (shared > _GOOD_PART * events))
    partners = [log.entity_names[n] for n in close[np.argsort(-shared[close], kind="stable")].tolist()]
    if partners := [name for name in partners if not country(name)][:_NAMES_SHOWN]:
        return (
            f"{pattern!r} leaves out names that have no country in brackets, as people's do. Those that deal mostly "
            f"with it include {', '.join(map(repr, partners))}. A file for --groups can add them."
        )
    return None


def rows_of(focus: Focus, log: Log, strict: bool = True) -> Rows:
    """Unless `strict` is off, a pattern that matches nothing is an error."""
    lacking = [name for name in FIELDS if name not in log.fields]
    asked = [name for name in lacking if getattr(focus, name) or (name in focus.by and focus.by != FIELDS)]
    if strict and asked:
        raise InputError(f"These events have no {asked[0]}. They have {', '.join((*log.fields, 'a time'))}.")
    entities = log.entity_names
    relations = log.relation_names
    by = set(focus.by) - set(lacking)
    focus = evolve(focus, object=[as_object(name, log.object_kind, entities) for name in focus.object])
    entity_names = _Names(entities, "entity", FOR_ENTITIES, focus, strict)
    kinds = (entity_names, _Names(relations, "relation", FOR_RELATIONS, focus, strict), entity_names)
    fields, labels = [], list[Sequence[str | None]]()
    for name, names in zip(FIELDS, kinds, strict=True):
        whole = names.field.named() if name in by else Grouping.pooled(len(names.field.group_of))
        fields.append(whole.only(names.matching(getattr(focus, name))) if getattr(focus, name) else whole)
        labels.append(names.labels if name in by else [None])
    subject, relation, object_ = fields
    involved = entity_names.matching(focus.involving) if focus.involving else None
    return Rows(Partition(subject, relation, object_, involved), tuple(labels))


class _Names:
    """A log's entities or its relations, with their groups."""

    def __init__(
        self, names: Sequence[str], kind: str, built_in: Mapping[str, GroupOf], focus: Focus, strict: bool
    ) -> None:
        self._names, self._kind, self._built_in, self._strict = names, kind, built_in, strict
        own = {loosely(name): group for name, group in focus.own_groups.items()}
        self._own: list[GroupOf] = [lambda name: own.get(loosely(name))] if own else []
        chosen = [built_in[name] for name in focus.built_in_groups if name in built_in]
        self._grouped = bool(self._own or chosen)
        self.field, self.labels = grouped(names, [*self._own, *chosen])
        for name in focus.built_in_groups:
            if strict and name in built_in and not any(map(built_in[name], names)):
                example = "Police (Nigeria)" if kind == "entity" else "Make a visit"
                raise InputError(f"No {kind} here has a {name} group, as {example!r} would. Give --groups a CSV file.")

    def matching(self, patterns: Sequence[str]) -> Array:
        chosen: Array = np.any([self._match(pattern) for pattern in patterns], axis=0)
        chosen[MISSING] = False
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

    def _in_groups(self, pattern: str, groups: Grouping, labels: Sequence[str], wild: bool = True) -> Array:
        chosen: Array = _called(pattern, labels, self._kind, wild)[groups.group_of]
        return chosen | _wild(pattern, self._names) if wild and _is_wild(pattern) else chosen

    def _advice(self, pattern: str) -> str:
        groups = [grouping(name) for grouping in (*self._own, *self._built_in.values()) for name in self._names]
        known = {loosely(name): name for name in (*self._names, *filter(None, groups))}
        wanted = loosely(re.sub(r"^\w+:|[*?]", "", pattern))
        close = [*get_close_matches(wanted, known), *[name for name in known if wanted in name][:3]]
        if not close:
            return f"Known ones include {list(self._names[1:6])}."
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


def focus_of(
    subject: Any = (), relation: Any = (), object: Any = (), involving: Any = (), by: Any = FIELDS, groups: Any = ()
) -> Focus:
    built_in, own = read_groups(groups)
    patterns = {"subject": subject, "relation": relation, "object": object, "involving": involving}
    return Focus(**patterns, by=by, built_in_groups=built_in, own_groups=own)


def read_groups(given: Any, encoding: str | None = None) -> tuple[list[str], dict[str, str]]:
    """The built-in groupings named in `given`, and the user's own groups from its files and mappings."""
    several = isinstance(given, Iterable) and not isinstance(given, str | Mapping)
    built_in, own = [], dict[str, str]()
    for source in given if several else [] if given is None else [given]:
        if isinstance(source, Mapping):
            own |= {text_of(name): text_of(group) for name, group in source.items()}
        elif isinstance(source, str) and set(source.split(",")) <= set(BUILT_IN):
            built_in += source.split(",")
        elif isinstance(source, str | os.PathLike) and Path(source).exists():
            own |= _groups_in(Path(source), encoding)
        else:
            raise InputError(f"--groups takes {', '.join(BUILT_IN)} or a CSV file, and there is no file {source}.")
    return built_in, own


def _groups_in(path: Path, encoding: str | None) -> dict[str, str]:
    _, rows = read_list(path, ("name", "group"), encoding)
    groups, by_name, spellings = {}, dict[str, str](), dict[str, str]()
    for line, cells in rows:
        if (name := cells.get("name")) and (group := cells.get("group")):
            group = spellings.setdefault(loosely(group).rstrip("."), group)
            if (first := by_name.setdefault(loosely(name), group)) != group:
                raise InputError(
                    f"Line {line} of {path} puts {name!r} in {group!r}, but it is in {first!r} already. Give each name "
                    "one group, and use another file for groups that overlap."
                )
            groups[name] = group
    if not groups:
        raise InputError(f"{path} needs the header name,group, and a row for each entity or relation.")
    return groups
