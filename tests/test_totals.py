"""Tables of totals, long and wide. All rows are invented."""

import csv
import json
import shlex
from collections import Counter
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas
import pyarrow
import pytest
from dateutil.relativedelta import relativedelta
from hypothesis import given, settings
from hypothesis import strategies as st

from onsep import Forecaster, OnsepError, read_events
from onsep.data.corrections import settled

CASES = Path(__file__).parent / "cases" / "reading"
# Each with its step, and the ways to write it.
PERIODS = [
    (relativedelta(hours=1), ["%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M", "%Y/%m/%d %H:%M"]),
    (relativedelta(days=1), ["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y", "%b %d, %Y", "%Y%m%d", "%Y-%m-%d %H:%M:%S"]),
    (relativedelta(weeks=1), ["%Y-%m-%d", "%G-W%V"]),
    (relativedelta(months=1), ["%Y-%m-%d", "%Y-%m", "%B %Y"]),
    (relativedelta(years=1), ["%Y-%m-%d"]),
]
NAMES = ["North", "Côte Sud", "Smith, J.", 'The "Big" one', "a;b", "Shop 7"]


@settings(max_examples=250)
@given(st.data())
def test_a_valid_table_of_any_shape_reads_back_exactly(tmp_path_factory, data):
    step, spellings = data.draw(st.sampled_from(PERIODS))
    spelling, delimiter = data.draw(st.sampled_from(spellings)), data.draw(st.sampled_from(",;\t|"))
    shape = data.draw(st.sampled_from(["one series", "ds,y", "long", "unique_id", "by series", "by date"]))
    names = data.draw(st.lists(st.sampled_from(NAMES), min_size=2, max_size=4, unique=True))
    names = [None] if shape in ("one series", "ds,y") else names
    times = [datetime(2029, 1, 1) + step * n for n in range(data.draw(st.integers(14, 30)))]
    rng, fractional = np.random.default_rng(data.draw(st.integers(0, 99))), data.draw(st.booleans())
    figures = (rng.integers(0, 10 ** data.draw(st.integers(1, 7)), (len(names), len(times))) + fractional / 4).tolist()
    figures = [[figure if fractional else int(figure) for figure in row] for row in figures]
    written, measure = [time.strftime(spelling) for time in times], "amount" if fractional else "count"
    long = [(name, *pair) for name, row in zip(names, figures, strict=True) for pair in zip(written, row, strict=True)]
    table = {
        "one series": [("date", measure), *(row[1:] for row in long)],
        "ds,y": [("ds", "y"), *(row[1:] for row in long)],
        "long": [("region", "date", measure), *long],
        "unique_id": [("unique_id", "ds", "y"), *long],
        "by series": [("Date", *names), *zip(written, *figures, strict=True)],
        "by date": [("region", *written), *((name, *row) for name, row in zip(names, figures, strict=True))],
    }[shape]
    path = tmp_path_factory.mktemp("totals") / "t.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        quoting = data.draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC]))
        csv.writer(file, delimiter=delimiter, quoting=quoting).writerows(table)
    if shape.startswith("by"):
        with pytest.raises(OnsepError, match="reading is `wide`"):
            read_events(path)
    events = read_events(path, wide=shape.startswith("by"))
    found = zip(
        (row[0] for row in events), events.exact.astype("datetime64[s]").tolist(), getattr(events, measure), strict=True
    )
    assert Counter(found) == Counter(
        (name, *pair) for name, row in zip(names, figures, strict=True) for pair in zip(times, row, strict=True)
    )


def expected(result):
    outlook = json.loads(result.stdout)
    return {row["subject"]: row["expected"] for row in outlook["events"] if row["subject"]} or outlook["total"][
        "expected"
    ]


@pytest.mark.parametrize(
    ("name", "options", "right"),
    [
        ("hour-comma-count.csv", "--within 1d", 1200),
        ("date-comma-count.csv", "--within 7d --columns time=date,count=value", 1400),
        ("year-and-week.csv", "--within 7d", 100),
        ("week-digits.csv", "--within 7d", 100),
        ("week-digits.csv", "--within 7d --columns time=week,count=count --time-format %G%V", 100),
        ("year-month-and-date.csv", "--within 1mo", 100),
        ("negative-correction.csv", "--within 7d", 210),
        ("total-row-series.csv", "--within 7d", {"North": 280, "South": 70}),
        ("longest-sheet.xlsx", "--within 7d", 210),
        ("../forecasts/month-ends.csv", "--within 1mo", {"A": 1000}),
    ],
)
def test_totals_are_forecast(onsep, name, options, right):
    result = onsep("outlook", CASES / name, *options.split(), "--format", "json")
    assert expected(result) == pytest.approx(right, rel=0.2)


@pytest.mark.parametrize(
    ("name", "right"),
    [
        ("count-unnoticed.csv", [280, 105]),
        ("column-per-series.csv", [420, 280, 175, 70]),
        ("column-per-date.csv", [280, 175, 35]),
    ],
)
def test_rows_of_totals_are_not_counted_and_the_command_to_paste_works(onsep, name, right):
    message = onsep("outlook", CASES / name, "--within", "7d", "--format", "json", fails="To read it so").stderr
    _, *command = shlex.split(message.splitlines()[-1])
    assert sorted(expected(onsep(*command)).values(), reverse=True) == pytest.approx(right, rel=0.2)


@pytest.mark.parametrize("row", ["2030-01-{:02},{}", "2030-01-{:02},North,{}", "North,{1},2030-01-{0:02}"])
def test_figures_without_a_header_never_become_names(write, row):
    with pytest.raises(OnsepError, match="seems to hold totals"):
        read_events(write("e.csv", "\n".join(row.format(day, 50 + day % 7) for day in range(1, 29))))


def test_a_running_total_is_never_suggested(onsep):
    message = onsep("info", CASES / "running-total.csv", fails="never falls").stderr
    assert "=total_cases" not in message
    assert "never falls" in onsep("info", CASES / "running-total.csv", "--columns", "amount=total_cases").stderr


def test_a_blank_is_no_zero(onsep, write):
    job = (CASES / "blank-is-unknown.csv", "--within", "7d", "--format", "json")
    assert expected(onsep("outlook", *job))["A"] == pytest.approx(140, rel=0.15)
    assert not json.loads(onsep("unusual", *job).stdout)["rows"]
    exported = onsep("export", job[0]).stdout
    assert "A,2029-04-30,\n" in exported and onsep("export", write("e.csv", exported)).stdout == exported


@given(st.lists(st.tuples(st.sampled_from("AB"), st.integers(-9, 9)), min_size=1, max_size=30))
def test_a_negative_count_corrects_the_latest_counts_of_its_names(rows):
    frame = pandas.DataFrame([(name, time, count) for time, (name, count) in enumerate(rows)])
    events, right = read_events(frame.set_axis(["subject", "time", "count"], axis=1)), []
    for name, count in rows:
        right.append(max(count, 0))
        for row in reversed(range(len(right))):
            taken = min(right[row], max(-count, 0)) * (rows[row][0] == name)
            right[row], count = right[row] - taken, count + taken
    assert settled(events).counts.tolist() == right


def test_a_firm_called_total_stays_and_a_sum_under_any_name_goes():
    rng, days = np.random.default_rng(0), pandas.date_range("2030-01-01", periods=20)
    wide = pandas.DataFrame({name: rng.poisson(50, 20) for name in ("Total", "Shell", "Eni")}, days)
    events = read_events(wide.assign(Europe=wide.sum(axis=1)), wide=True)
    assert sorted(events.entities) == ["Eni", "Shell", "Total"] and len(events.intake[0].dropped) == 20


@pytest.mark.parametrize(
    ("frequency", "shift", "within", "start"),
    [
        ("ME", 0, "1mo", "2002-01-01"),
        ("BME", 0, "1mo", "2002-01-01"),
        ("MS", 14, "1mo", "2002-01-01"),
        ("QE", 0, "3mo", "2006-01-01"),
        ("QS", 45, "3mo", "2006-01-01"),
        ("YE", 0, "1y", "2024-01-01"),
        ("YS-APR", 0, "1y", "2024-04-01"),
    ],
)
def test_totals_are_regular_on_whichever_day_they_are_dated(frequency, shift, within, start):
    times = pandas.date_range("2000-01-01", periods=24, freq=frequency) + pandas.Timedelta(days=shift)
    forecaster = Forecaster()
    forecaster.observe(
        pandas.DataFrame({"date": times, "count": np.random.default_rng(0).poisson(1000, 24)}), defer=True
    )
    outlook = forecaster.outlook(within)
    assert outlook.start == start and outlook.total.expected == pytest.approx(1000, rel=0.1)
    assert "not reported" not in " ".join(outlook.notes)


def test_process_logs(write):
    (intake,) = (events := read_events(CASES / "lifecycle.xes.gz")).intake
    assert len(intake.dropped) == 2 * len(events) and "lifecycle" in intake.dropped[0].reason
    assert "subject=org:resource" in read_events(CASES / "late-resource.xes.gz").intake[0].columns
    event = '<event><string key="concept:name" value="受付"/><date key="time:timestamp" value="2030-01-01"/></event>'
    text = f'<?xml version="1.0" encoding="Shift_JIS"?><log>{event}<trace>{event}</trace></log>'
    with pytest.raises(OnsepError, match="encoding"):
        read_events(path := write("e.xes", text.encode("shift_jis")))
    assert [row[1] for row in read_events(path, encoding="shift_jis")] == ["受付"] * 2


def test_hidden_sheets_bytes_and_wide_decimals():
    hidden = read_events(CASES / "hidden.xlsx")
    assert len(hidden) == 30 and "hidden sheet old copy" in hidden.intake[0].notes[-1]
    assert "Café" in read_events(CASES / "binary.parquet").entities
    unused = pyarrow.array([1]).cast(pyarrow.decimal256(50, 2))
    assert len(read_events(pyarrow.table({"item": ["Tea"], "date": ["2030-01-01"], "x": unused}))) == 1


def test_a_basket_is_no_actor(write):
    rows = "".join(f"{n // 2},{n % 5},{n % 7},2030-01-{1 + n // 9:02}\n" for n in range(60))
    events = read_events(write("e.csv", "basket_id,household_id,product_id,date\n" + rows))
    assert events.intake[0].columns[:2] == ("subject=household_id", "object=product_id")
