"""Events as a Python object: merging, slicing, matching names, and bad use."""

from functools import partial

import numpy as np
import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st

from onsep import Events, OnsepError, read_events
from onsep.data.clock import Clock, Unit
from onsep.data.names import Speller

EVENTS = Events.from_rows([("A", "r", "B", time) for time in range(5)])


@st.composite
def logs(draw):
    """Each log spells its names one way."""
    space = draw(st.sampled_from(" _"))
    name = st.sampled_from(["a b", "A B", "c d", "e"]).map(lambda text: text.replace(" ", space))
    return Events.from_rows(draw(st.lists(st.tuples(name, name, name, st.integers(0, 3)), max_size=5)))


@given(logs(), logs(), logs())
def test_merging_is_associative(a, b, c):
    merge = partial(Events.merge, overlap="add")
    assert sorted(merge([a, b, c])) == sorted(merge([merge([a, b]), c])) == sorted(merge([a, merge([b, c])]))


def test_only_a_later_log_adopts_a_spelling():
    first, second = Events.from_rows([("A_B", "r", "us", 1)]), Events.from_rows([("A B", "r", "US", 2)])
    assert list(Events.merge([first, second])) == [("A_B", "r", "us", 1), ("A_B", "r", "US", 2)]
    both = Events.from_rows([("A_B", "r", "A B", 3)])
    assert list(Events.merge([both])) == list(Events.merge([first, both]))[1:] == [("A_B", "r", "A B", 3)]


def test_an_empty_log_has_no_say_in_the_clock():
    dated = Events.from_rows([("A", "r", "B", "2030-01-01")], timezone="UTC")
    assert Events.merge([Events.from_rows([]), dated]).clock == Clock(Unit.DAY, "UTC")


@given(st.lists(st.tuples(*[st.integers(0, 2)] * 3, st.sampled_from([-(2**61), -1, 0, 7, 2**61])), min_size=1))
def test_facts_are_sorted_and_distinct(rows):
    events = Events.from_arrays(list(np.array(rows).T), "012", "012", Clock()).facts()
    assert [(t, int(s), int(r), int(o)) for s, r, o, t in events] == sorted({(t, s, r, o) for s, r, o, t in rows})


def test_a_forward_slice_may_skip_rows():
    assert EVENTS[-4::2].time.tolist() == [1, 3]


def test_tuples_are_tidied_like_a_file():
    assert list(Events.from_rows([(" Zoe\u0308 ", "r", 7, "1 March 2030")])) == [("Zoë", "r", "7", "2030-03-01")]
    assert list(Events.from_rows([("None", "r", "nan", 1893456000)])) == [("None", "r", "nan", 1893456000)]


MISUSES = {
    "reversed": lambda: EVENTS[::-1],
    "no step": lambda: EVENTS[::0],
    "an index": lambda: EVENTS[0],
    "a mask": lambda: EVENTS[EVENTS.time > 1],
    "a slice of dates": lambda: EVENTS["2030-01-01":],
    "a date for a step": lambda: EVENTS.before("2030-01-01"),
    "merging nothing": lambda: Events.merge([]),
    "merging paths": lambda: Events.merge(["e.csv"]),
    "an id without a name": lambda: Events.from_arrays([np.array([1])] * 4, ["A"], ["r"], Clock()),
    "three values": lambda: Events.from_rows([("A", "r", "B")]),
    "a path for rows": lambda: Events.from_rows("e.csv"),
    "a frame for rows": lambda: Events.from_rows(pandas.DataFrame({"time": [1]})),
    "no rows": lambda: Events.from_rows(None),
    "only missing times": lambda: Events.from_rows([("A", "r", "B", None)]),
    "mixed times": lambda: Events.from_rows([("A", "r", "B", 1), ("A", "r", "B", "2030-01-01")]),
    "a fraction": lambda: Events.from_rows([("A", "r", "B", 1.5)]),
    "a list of paths": lambda: read_events(["e.csv"]),
    "no source": lambda: read_events(None),
    "a frame without columns": lambda: read_events(pandas.DataFrame()),
}


@pytest.mark.parametrize("misuse", MISUSES)
def test_bad_use_is_explained(misuse):
    with pytest.raises(OnsepError):
        MISUSES[misuse]()


@pytest.mark.parametrize(
    ("option", "value"),
    [("columns", "1,2,3"), ("columns", 4), ("snapshot", "year"), ("timezone", "Mars"), ("encoding", "x"), ("ids", "x")],
)
def test_a_bad_option_is_explained(write, option, value):
    with pytest.raises(OnsepError, match=f"{option}|{value}"):
        read_events(write("e.csv", "A,r,B,2030-01-01\n"), **{option: value})


@pytest.mark.parametrize("allow_new", [False, True])
@pytest.mark.parametrize(
    ("typed", "meant"),
    [("avaria front", "Avaria_Front"), (102, "102"), (102.0, "102"), (" US ", "US"), ("040", "Consult")],
)
def test_typed_names_are_matched(typed, meant, allow_new):
    assert Speller(["Avaria_Front", "102", "US", "Us", "Consult"], "relation")(typed, allow_new) == meant


def test_a_name_that_fits_two_or_none():
    speller = Speller(["US", "Us"], "entity")
    assert speller(" Osmark ", allow_new=True) == "Osmark"
    with pytest.raises(OnsepError, match="Did you mean 'US', 'Us'"):
        speller("us")
    with pytest.raises(OnsepError, match="empty"):
        speller(None, allow_new=True)
