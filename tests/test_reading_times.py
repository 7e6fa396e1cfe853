"""One path for times, whether they come from a file, a frame, tuples or a question. All rows are invented."""

from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas
import polars
import pytest
from hypothesis import given
from hypothesis import strategies as st

from onsep import Events, OnsepError, Store, read_events
from onsep.data.clock import Clock, Unit
from onsep.reading.strays import refuse_stray_end

HEADER = ["subject", "relation", "object", "time"]
DAY = Clock(Unit.DAY)
RECENCY = ("--subject", "A", "--relation", "r", "--method", "recency")


@pytest.fixture
def log(write):
    def make(times, name="e.csv", header="time"):
        lines = "".join(f'A,r,B{i:04},"{time}"\n' for i, time in enumerate(times))
        return write(name, f"subject,relation,object,{header}\n{lines}")

    return make


def shown(events):
    return [row[3] for row in sorted(events)]


def days(count, start=date(2025, 1, 1), step=1):
    return [str(start + timedelta(days=i * step)) for i in range(count)]


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["13-Jan-62", "Mar 2, 24", "5 May 99"], ["1962-01-13", "2024-03-02", "1999-05-05"]),
        (["1/13/30", "2/14/60"], ["1930-01-13", "1960-02-14"]),
        (["1/13/1905", "2/14/06"], ["1905-01-13", "1906-02-14"]),
        (["Sat Jan 13 2024 23:30:00 GMT-0500 (Eastern Standard Time)"], ["2024-01-13"]),
        (["Sat, 13 Jan 2024 23:30:00 EST"], ["2024-01-13"]),
        (["January 2024", "02/2024", "2024-03-##", "2024-04-09"], ["2024-01", "2024-02", "2024-03", "2024-04"]),
        (["1999", "2001", "2003", "2004-05-06"], [1999, 2001, 2003, 2004]),
        (["1705104000000000000", "1709337600000000000"], ["2024-01-13", "2024-03-02"]),
        (["202451", "202452", "202501"], [202451, 202452, 202501]),
        (["0.0", "6.32", "7026.5"], [0, 6, 7026]),
    ],
)
def test_times_as_people_write_them(log, texts, expected):
    assert shown(read_events(log(texts))) == expected


@pytest.mark.parametrize(
    ("table", "options", "expected"),
    [
        ("iyear,imonth,iday\n2030,1,4\n2030,2,0\n2030,12,31", {}, ["2030-01-04", "2030-12-31"]),
        ("Day,Month,Year\n4,Jan,2030\n31,December,2030", {}, ["2030-01-04", "2030-12-31"]),
        ("year,month\n2.03e+03,12.0\n2031,1", {}, ["2030-12", "2031-01"]),
        ("year,month,day\n2030,1,4", {"columns": "source,type,target,day"}, ["2030-01-04"]),
        ("year,month,day\n2030,1,4", {"columns": "source,type,target,year"}, [2030]),
        ("year,month,date\n2030,1,2030-01-04", {}, ["2030-01-04"]),
        ("date,time\n2030-01-04,9:30", {"snapshot": "minute"}, ["2030-01-04T09:30"]),
        ("SQLDATE,DATEADDED\n20290104,20300104120000\n20010911,20130203", {}, ["2030-01-04", "2001-09-11"]),
    ],
)
def test_a_time_in_several_columns(write, table, options, expected):
    header, *rows = table.split("\n")
    text = f"source,type,target,{header}\n" + "".join(f"A,r,B{i},{row}\n" for i, row in enumerate(rows))
    assert shown(read_events(write("e.csv", text), **options)) == expected


@pytest.mark.parametrize(("width", "added", "stamp"), [(58, 56, "20300102"), (61, 59, "20300102143000")])
def test_a_gdelt_row_counts_from_when_it_was_reported(write, width, added, stamp):
    cells = {0: "1", 1: "20290102", 6: "AVARIA", 16: "BRELIA", 26: "040", added: stamp}
    assert shown(read_events(write("export.CSV", "\t".join(cells.get(i, "") for i in range(width))))) == ["2030-01-02"]


@pytest.mark.parametrize(
    ("timezone", "expected"), [(None, "2030-01-02"), ("UTC", "2030-01-01"), ("-10:00", "2030-01-01")]
)
def test_every_source_agrees_on_a_zoned_day(log, tmp_path, timezone, expected):
    midnight = datetime(2030, 1, 2, tzinfo=ZoneInfo("Asia/Tokyo"))
    rows = [("A", "r", "B", midnight)]
    frames = [pandas.DataFrame(rows, columns=HEADER), polars.DataFrame(rows, schema=HEADER, orient="row")]
    frames[0].to_parquet(tmp_path / "pandas.parquet")
    frames[1].write_parquet(tmp_path / "polars.parquet")
    sources = [log([midnight]), *frames, frames[0].astype(object), *tmp_path.glob("*.parquet")]
    for events in (Events.from_rows(rows, timezone=timezone), *(read_events(s, timezone=timezone) for s in sources)):
        assert shown(events) == [expected]
        assert (len(events.before(midnight)), len(events.since(midnight))) == (0, 1)


def test_unix_time_in_a_zone_with_summer_time(log):
    events = read_events(log([1893456000, 1909094400]), timezone="Europe/Berlin", snapshot="hour")
    assert shown(events) == ["2030-01-01T01:00", "2030-07-01T02:00"]
    assert events.clock.parse(1909094400) == events.time[1]


@pytest.mark.parametrize(
    "time",
    [
        "1 March 2030",
        "2030/3/1",
        " 2030-03-01T23:30-05:00",
        "March 2030",
        20300301,
        1898553600,
        1898553600.5,
        "1898553600000",
        date(2030, 3, 1),
        datetime(2030, 3, 1, 12),
        np.datetime64("2030-03-01T12:00:00.000000001"),
        np.int64(1898553600),
        pandas.Timestamp("2030-03-01", tz="Asia/Tokyo"),
    ],
    ids=str,
)
def test_a_question_takes_the_times_that_a_file_takes(time):
    assert DAY.show(DAY.parse(time)) == "2030-03-01"


@pytest.mark.parametrize("time", ["soon", "01/02/2030", 5, None, float("nan"), pandas.NaT, "2030-02-30", [1]], ids=str)
def test_a_time_that_cannot_be_read(time):
    with pytest.raises(OnsepError, match="2024-01-31"):
        DAY.parse(time)


@given(st.sampled_from(Unit), st.sampled_from([None, "UTC", "America/New_York"]), st.integers(-(10**10), 10**10))
def test_a_shown_time_parses_back(unit, zone, second):
    clock = Clock(unit, zone)
    time = second if unit is Unit.NUMBER else clock.from_seconds(second)
    assert clock.parse(clock.show(time)) == time


@pytest.mark.parametrize("unit", Unit)
def test_shown_times_read_back_from_a_file(log, unit):
    events = read_events(log([1893456000, 1893459661, 1899999999]), snapshot=unit)
    again = read_events(log(shown(events), "again.csv"), snapshot=unit)
    assert again.clock == events.clock and again.time.tolist() == events.time.tolist()


def test_seconds_from_a_start_can_be_grouped(log):
    assert shown(read_events(log([0, 3601], header="ts"), snapshot="hour")) == ["1970-01-01T00:00", "1970-01-01T01:00"]
    with pytest.raises(OnsepError, match="Leave out `snapshot`"):
        read_events(log([0, 24]), snapshot="day")


def test_rows_keep_their_exact_times_under_any_snapshot(write):
    events = read_events(write("e.txt", "A r B 1893456000\nA r B 1893459600\nA r C 1893542400\n"))
    assert (len(events), len(events.facts()), len(events.grouped_by(Unit.HOUR).facts())) == (3, 2, 3)


@pytest.mark.parametrize("zone", ["Japan", "CET"])
def test_parquet_keeps_each_columns_own_zone(tmp_path, zone):
    time = pandas.Timestamp("2030-01-02 00:30", tz=zone)
    frame = pandas.DataFrame({"subject": ["A"], "sent": [time.tz_convert("America/Lima")], "time": [time]})
    frame.to_parquet(tmp_path / "e.parquet")
    assert shown(read_events(tmp_path / "e.parquet")) == shown(read_events(frame)) == ["2030-01-02"]


@pytest.mark.parametrize(
    ("table", "options"),
    [
        ("Order Date,Order Time\n2030-01-04,9:30 PM", {}),
        ("date,time\n20300104,21:30:00", {}),
        ("date,time\n2030-01-04,22:30+01:00", {"timezone": "UTC"}),
        ("on,at\n4 Jan 2030,21:30", {"columns": "time=on+at"}),
        ("when\n30.04.01 21h30", {"time_format": "%y.%d.%m %Hh%M", "columns": "time=when"}),
    ],
)
def test_a_date_with_its_time_of_day(write, table, options):
    events = read_events(write("e.csv", table), **options)
    assert events.clock.exact.show(events.exact[0]) == "2030-01-04T21:30:00"


def test_a_store_gives_its_span_and_is_cut_by_until(onsep, log, tmp_path):
    Store(store := tmp_path / "s").observe(read_events(log(days(3))))
    assert "from 2025-01-01 to 2025-01-02" in onsep("predict", store, *RECENCY, "--until", "2 Jan 2025").stderr
    assert type(read_events(store, until="2025-01-02")) is type(Store(store).read())


def test_until_takes_in_the_whole_of_what_it_names(log):
    path = log(["2030-01-31 23:00", "2030-02-01 00:00"])
    for until in ("2030-01-31", "2030-01"):
        assert shown(read_events(path, snapshot="hour", until=until)) == ["2030-01-31T23:00"]
        assert len(read_events(path, snapshot="hour").until(until)) == 1
    with pytest.raises(OnsepError, match="later `until`"):
        read_events(path, until="2029-01-01")


def test_a_stores_clock_is_the_default_for_a_batch(log):
    path, tokyo = log([1893456000]), Clock(Unit.HOUR, "Asia/Tokyo")
    assert shown(read_events(path, like=tokyo)) == ["2030-01-01T09:00"]
    assert shown(read_events(path, like=tokyo, snapshot="hour", timezone="Asia/Tokyo")) == ["2030-01-01T09:00"]
    assert shown(read_events(path, like=Clock())) == [1893456000]
    quiet = read_events(log([], "quiet.csv"), like=tokyo)
    assert len(quiet) == 0 and quiet.clock == tokyo
    for option in ("snapshot", "day"), ("timezone", "UTC"):
        with pytest.raises(OnsepError, match=f"Leave out `{option[0]}"):
            read_events(path, like=tokyo, **dict([option]))
    with pytest.raises(OnsepError, match="different units"):
        read_events(log([1, 2]), like=DAY)


def test_files_read_beside_a_store_take_its_clock(log, tmp_path):
    Store(tmp_path / "s").observe(read_events(log(["2030-01-15"]), snapshot="month"))
    assert shown(read_events(log(["2030-02-15"], "new.csv"), tmp_path / "s")) == ["2030-01", "2030-02"]


@pytest.mark.parametrize(
    "times",
    [
        [*days(40), "2052-01-16"],
        [*days(40), "2026-01-16"],
        [*days(400), "2026-12-30"],
        [*days(40), "2052-01-16", "9999-12-31"],
        [*days(900), *["2205-01-16"] * 30],
        [*days(900, date(1872, 1, 1), step=60), "2205-01-16"],
        [*range(1980, 2020), 2205],
        [*range(40), 99999],
    ],
    ids=lambda times: str(times[-1]),
)
def test_a_few_rows_far_after_all_others_are_refused(log, times):
    with pytest.raises(OnsepError, match="until="):
        read_events(log(times))
    assert len(read_events(log(times), until=times[-1])) == len(times)


@pytest.mark.parametrize(
    "times",
    [
        [*days(40), "2025-06-01"],
        [*days(200), "2027-11-01"],
        [*days(400), *days(10, date(2040, 1, 1))],
        ["1872-11-30", "1873-03-08", "1890-01-01", *days(400, date(1950, 1, 1), step=60)],
        ["1969-12-31", *days(40)],
    ],
    ids=["months", "years", "resumed", "thin start", "one early"],
)
def test_real_pauses_and_thin_starts_are_kept(log, times):
    assert len(read_events(log(times))) == len(times)


@pytest.mark.parametrize(("early", "rest"), [("1899-12-30", days(40)), ("1025-01-01", days(40)), (0, [1893456000] * 9)])
def test_placeholders_far_before_all_others_are_dropped(log, early, rest):
    assert [row.line for row in read_events(log([early, *rest])).intake[0].dropped] == [2]


def test_a_stray_row_alone_in_its_batch(log):
    with pytest.raises(OnsepError, match=r"line 2 of .*late\.csv"):
        read_events(log(days(40)), log(["2205-01-01"], "late.csv"))
    times = np.array([DAY.parse(day) for day in (*days(40), "2205-01-01")])
    with pytest.raises(OnsepError, match="until='2205-01-01'"):
        refuse_stray_end(times, DAY, accepted=times[-2])
    assert refuse_stray_end(times, DAY, accepted=times[-1]) is None
