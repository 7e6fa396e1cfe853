"""Counts and amounts as people save them. All rows are invented."""

import csv
import io
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from onsep import OnsepError, read_events
from onsep.data.events import UNKNOWN


@pytest.fixture
def read(write):
    def events(cells, role="amount", delimiter=",", **options):
        text = io.StringIO()
        csv.writer(text, delimiter=delimiter).writerows([("date", role), *(("2030-01-01", cell) for cell in cells)])
        return read_events(write("e.csv", text.getvalue()), **options)

    return events


@pytest.mark.parametrize(
    "cells",
    [
        ["1234.5", "-7", "0.25"],
        ["1,234.50", "(7.00)", ".25"],
        ["1.234,50 €", "-7 €", "0,25 €"],
        ["$1,234.50", "-$7", "$0.25"],
        ["CHF 1'234.50", "CHF 7.00-", "CHF 0.25"],
        ["1\u202f234,5", "\u22127", "2,5E-1"],
    ],
)
@pytest.mark.parametrize("delimiter", ",;\t")
def test_every_spelling_gives_the_same_amounts(read, cells, delimiter):
    assert read(cells, delimiter=delimiter).amount.tolist() == [1234.5, -7, 0.25]


@given(st.lists(st.integers(-(10**10), 10**10), min_size=1), st.sampled_from([",.", ".,", " ,", "'."]))
def test_written_cents_read_back(tmp_path_factory, cents, marks):
    path = tmp_path_factory.mktemp("cents") / "e.tsv"
    cells = [f"{cent / 100:,.2f}".translate(str.maketrans(",.", marks)) for cent in cents]
    path.write_text("date\tamount\n" + "".join(f"2030-01-01\t{cell}\n" for cell in cells))
    assert read_events(path).amount.tolist() == [cent / 100 for cent in cents]


def test_a_mark_that_could_be_either_is_not_guessed(read):
    for cell, delimiter in (("1,234", ","), ("1.234", ";")):
        with pytest.raises(OnsepError, match=f"'{cell}'.*decimal="):
            read([cell, "950"], delimiter=delimiter)
    assert [read(["1,234"], decimal=mark).amount[0] for mark in ".,"] == [1234, 1.234]
    assert read(["1,234"], "count").count[0] == read(["1.234"], "count").count[0] == read(["$1,234"]).amount[0] == 1234


def test_a_fault_in_a_figure_is_accounted_for(read):
    events = read(["5", "", "12 apples", "1.5", "inf", "1,2,3"], columns="amount=amount")
    assert [None if math.isnan(amount) else amount for amount in events.amount] == [5, None, 1.5]
    assert events.intake[0].dropped == [(line, "an unreadable amount") for line in (4, 6, 7)]
    events = read(["5", "0", "3.0", "2", "", "-1", "1.5"], "count")
    assert events.count.tolist() == [5, 0, 3, 2, UNKNOWN, -1] and [row.line for row in events.intake[0].dropped] == [8]
    assert read(["999999999999"], "count").count[0] == 10**12 - 1
    with pytest.raises(OnsepError, match="can be the amount"):
        read(["0.5", "1.5"], "count")
