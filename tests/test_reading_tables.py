"""Rows, columns and names in tables, archives and folders. All rows are invented."""

import csv
import gzip
import io
import subprocess
import sys
import zipfile
from collections import Counter
from datetime import date, timedelta
from pathlib import Path

import pandas
import polars
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from onsep import Events, OnsepError, Store, read_events
from onsep.data.cameo import cameo_words
from onsep.reading import delimited as text_files
from onsep.reading import rows as row_limits

CASES = Path(__file__).parent / "cases"
HEADER = ["subject", "relation", "object", "date"]
NAMES = st.sampled_from(["A", "B", "", " ", "NA", "Zoë, Jr.", 'Big "Al"', '"Al', "two\nlines", "a\tb", "a;b"])
TIMES = st.sampled_from(["2030-01-01", "2030-01-02", "3 January 2030", "", "soon", "2030-##-##"])


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


@given(
    st.lists(st.tuples(NAMES, NAMES, NAMES, TIMES, st.sampled_from(["", "", "", "extra"])), max_size=20),
    st.sampled_from(",\t;|"),
    st.booleans(),
    st.sampled_from([7, 50, 2**14]),
)
def test_kept_duplicate_and_dropped_add_up(tmp_path_factory, faulty, delimiter, headed, block):
    rows = [*faulty, *[("A", "A", "B", "2030-01-01", "")] * 25]
    path = tmp_path_factory.mktemp("rows") / "e.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        table = [HEADER] * headed + [row if row[4] else row[:4] for row in rows]
        csv.writer(file, delimiter=delimiter).writerows(table)
    rows = [tuple(cell.strip() for cell in row) for row in rows if "".join(row).strip()]
    # At the top of a file without a header, a sparse row could be a title, and a row of new words a header.
    known = rows[0][0] == "A" or (all(rows[0][:3]) and not any(row[3] == "soon" for row in rows[:2]))
    assume(headed or known)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text_files, "_BLOCK", block)
        events = read_events(path, columns=None if headed else "1,2,3,4")
    (intake,) = events.intake
    whole = Counter(row for row in rows if row[3] not in ("", "soon", "2030-##-##") and not row[4])
    assert intake.kept + intake.duplicates + len(intake.dropped) == len(rows)
    assert (intake.kept, intake.duplicates) == (whole.total(), 0)
    assert Counter(tuple(name or "" for name in event[:3]) for event in events) == Counter(
        row[:3] for row in whole.elements()
    )


@pytest.mark.parametrize("delimiter", ",\t;")
def test_two_stray_quotes_swallow_no_rows(write, delimiter):
    lines = ["subject,relation,object,date,note", 'A,r,B,1,"Daily', "A,r,C,2,x", 'A,r,D,3,Post"', "A,r,E,4,x"]
    assert len(read_events(write("e.csv", "\n".join(lines).replace(",", delimiter)))) == 4


@pytest.mark.parametrize("delimiter", ",\t")
def test_prose_over_several_lines_is_one_cell(write, delimiter):
    text = 'subject,relation,object,date,note\nA,r,B,1,"Dear all,\n\nwe, you, he, she, they"\nA,r,C,,x\n'
    (intake,) = read_events(write("e.csv", text.replace(",", delimiter))).intake
    assert (intake.kept, intake.dropped) == (1, [(5, "no time")])


def test_many_undated_leading_rows_are_counted(write):
    (intake,) = read_events(write("e.tsv", "A\tr\tB\tunknown\n" * 300 + "A\tr\tB\t1\n"), columns="1,2,3,4").intake
    assert (intake.kept, len(intake.dropped)) == (1, 300)


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("# A network, by us\n# Nodes: 3\n1  2 1893456000\n3 1\t1893542400\n", None),
        ("% sym unweighted\n% 2 3 3\n1 2 1 1893456000\n3 1 1 1893542400\n", "1,,2,4"),
        ("# FromNodeId\tToNodeId\tTime\n1\t2\t1893456000\n3\t1\t1893542400\n", None),
        ("1 2 2030-01-01 10:00:00\n3 1 2030-01-02 10:00:00\n", None),
        ("1893456000 1 2\n1893542400 3 1\n", None),
        ('"from" "to" "date"\n"1" "1" "2" "2030-01-01"\n"2" "3" "1" "2030-01-02"\n', None),
        ("from,to,subject,date\n1,2,Lunch,2030-01-01\n3,1,Re: lunch,2030-01-02\n", None),
        ("src,dst,src_name,cost,date\n1,2,Al,n/a,2030-01-01\n3,1,Bo,$2.5,2030-01-02\n", None),
        ("when,who,whom\n2030-01-01,1,2\n2030-01-02,3,1\n", None),
        ("target_id,source_id,weight,timestamp\n2,1,0.5,1893456000\n1,3,2,1893542400\n", None),
        ("a,b,c,d\n1,2,x,2030-01-01\n3,1,y,2030-01-02\n", ["a", None, "b", 4]),
    ],
)
def test_logs_without_a_relation(write, text, columns):
    events = read_events(write("e.txt", text), columns=columns)
    assert list(events) == [("1", None, "2", "2030-01-01"), ("3", None, "1", "2030-01-02")]
    assert not events.intake[0].dropped


def test_a_shop_log(write):
    events = read_events(write("e.csv", "Member_number,Date,itemDescription\n7,24-06-2030,oat milk\n"))
    assert list(events) == [("7", None, "oat milk", "2030-06-24")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("source,deed,mood,target,date\nA,visits,glad,B,2030-01-01\n", "more than one way"),
        ("who,due,paid\nA,2030-01-01,2030-01-02\n", "more than one way"),
        ("A\tr\tB\nB\tr\tC\n", "columns="),
        ("0 1 5\n1 0 2\n2 1 7\n3 0 1\n", "columns="),
        ("2030-01-01,A,B,3\n2030-01-02,B,A,5\n", "columns="),
        ("".join(f"{i % 7}\t{i}\t{1 + i % 5}\t{1893456000 + i}\n" for i in range(40)), "columns='1,3,2,4'"),
        ("".join(f"N{i % 7},N{i % 6},r{i % 2},2030-01-01\n" for i in range(40)), "columns='1,3,2,4'"),
        ("tutor_id,pupil_id,date\n1,1,2030-01-01\n", "ids='shared'.*ids='separate'"),
    ],
    ids=lambda value: value[:20],
)
def test_ambiguous_columns_are_not_guessed(write, text, message):
    with pytest.raises(OnsepError, match=message):
        read_events(write("e.csv", text))


@pytest.mark.parametrize(
    ("header", "ids", "expected"),
    [
        ("userId,movieId", None, "movie 2"),
        ("user_id,item_id", "shared", "2"),
        ("patient_id,doctor_id", "separate", "doctor 2"),
        ("sender_id,receiver_id", None, "2"),
        ("from_page_id,to_page_id", None, "2"),
        ("user1_id,user2_id", None, "2"),
        ("user_id,friend_id", None, "2"),
    ],
)
def test_ids_of_two_kinds_stay_apart(write, header, ids, expected):
    events = read_events(write("e.csv", f"{header},time\n1,2,1\n2,1,2\n"), ids=ids)
    assert next(iter(events)) == ("1", None, expected, 1)


def test_float_ids_and_missing_names_from_every_source(tmp_path):
    rows = [(102, "r", 103.0, 1), (103, "r", float("nan"), 2), (103, None, 102.0, 3)]
    frame = pandas.DataFrame(rows, columns=HEADER)
    frame.to_parquet(tmp_path / "e.parquet")
    frame.to_csv(tmp_path / "e.csv")
    sources = [frame, polars.DataFrame(rows, schema=HEADER, orient="row"), *tmp_path.glob("e.*")]
    for events in (Events.from_rows(rows), *map(read_events, sources)):
        assert list(events) == [("102", "r", "103", 1), ("103", "r", None, 2), ("103", None, "102", 3)]
        assert len(events.entities) == 2 and len(events.facts()) == 1


def test_real_decimals_stay():
    assert sorted(Events.from_rows([("1.0", "needs", "1.5", 1)]).entities) == ["1.0", "1.5"]


def test_listed_actors(write):
    lines = [
        "Event Date\tEvent Type\tActor Name\tRecipient Name",
        "1\tr\tA; B\tC; D",
        "1\tr\tA\tNone; C",
        "1\tr\tA\tC;E",
    ]
    events = read_events(write("e.txt", "\n".join(lines)))
    assert sorted(s + o for s, _, o, _ in events) == ["AC", "AC", "AC", "AD", "AE", "BC", "BD"]
    assert events.intake[0].kept == 3


@pytest.mark.parametrize(
    ("header", "codes", "expected"),
    [
        ("EventCode", ["14", "211", "1213"], [cameo_words()[code] for code in ("014", "0211", "1213")]),
        ("EventRootCode", ["14", "4"], ["Protest", "Consult"]),
        ("EventCode", ["4624", "4625", "104"], None),
        ("relation", ["40", "112"], None),
        ("relation", ["01", "02"], None),
        ("relation", ["040", "999"], None),
    ],
)
def test_only_cameo_codes_become_words(write, header, codes, expected):
    text = f"subject,{header},object,time\n" + "".join(f"A,{code},B,{i}\n" for i, code in enumerate(codes))
    assert [row[1] for row in read_events(write("e.csv", text))] == (expected or codes)


def test_every_cameo_code_has_a_root():
    assert len({code[:2] for code in cameo_words()}) == 20 and all(code[:2] in cameo_words() for code in cameo_words())


def test_sheets_with_one_header_are_read_together(tmp_path):
    first = pandas.DataFrame([("A", "r", "B", 1), ("A", "r", "B", 2)], columns=HEADER)
    second = pandas.DataFrame([("A", "r", "B", None), ("B", "r", "A", 4)], columns=HEADER)[HEADER[::-1]]
    with pandas.ExcelWriter(tmp_path / "e.xlsx") as book:
        pandas.DataFrame({"About": ["text"] * 50}).to_excel(book, sheet_name="Notes")
        first.to_excel(book, sheet_name="May", index=False)
        second.to_excel(book, sheet_name="June", index=False)
    events = read_events(tmp_path / "e.xlsx")
    assert list(events) == [("A", "r", "B", 1), ("A", "r", "B", 2), ("B", "r", "A", 4)]
    assert events.intake[0].dropped == [(2, "no time in sheet June")]
    assert "Skipped sheet Notes" in " ".join(events.intake[0].notes)


def test_tgb_as_a_zip_and_as_a_folder(write):
    files = {
        "tkgl-toy_edgelist.csv": "ts,head,tail,relation_type\n2001,Q1,Q2,P3\n",
        "tkgl-toy_static_edgelist.csv": "head,tail,relation_type\nQ1,Q2,P4\n",
        "tkgl-toy_val_ns.pkl": "never opened",
    }
    folder = [write(f"toy/{name}", text) for name, text in files.items()][-1].parent
    for source in (folder, write("toy.zip", zipped(files))):
        assert list(read_events(source)) == [("Q1", "P3", "Q2", 2001)]


def test_other_archives(write, tmp_path):
    folder = {f"../data/{file.name}": file.read_bytes() for file in (CASES / "folder-dates").iterdir()}
    assert list(read_events(write("f.zip", zipped(folder)))) == list(read_events(CASES / "folder-dates"))
    assert len(read_events(write("e.zip", zipped({"README.txt": "About", "e.csv": "A,r,B,1"})))) == 1
    with pytest.raises(OnsepError, match="holds 2 files"):
        read_events(write("two.zip", zipped({"a.csv": "A,r,B,1", "b.csv": "A,r,B,2"})))


@pytest.mark.parametrize(
    ("tables", "expected"),
    [
        ({"entity2id.txt": "2\nA a 0\nB, b 1\n"}, ("A a", "0", "B, b", 0)),
        ({"entity2id.txt": "0\tA\n1\tB\n", "relation2id.json": '{"r": 0}'}, ("A", "r", "B", 0)),
        ({"ts2id.json": '{"2030-01-01": 0, "2030-01-02": 1, "2030-01-03": 2}'}, ("0", "0", "1", "2030-01-01")),
        ({"time2id.txt": "".join(f"2030-01-01 00:{i}0\t{i}\n" for i in range(3))}, ("0", "0", "1", "2030-01-01T00:00")),
        ({"time2id.txt": "2030-01-01\t0\n"}, ("0", "0", "1", 0)),
    ],
)
def test_id_tables(write, tables, expected):
    splits = {"train.txt": "0 0 1 0\n", "dev.txt": "1 0 0 1\n", "test.txt": "0 0 1 2\n"}
    events = read_events([write(f"f/{name}", text) for name, text in (splits | tables).items()][-1].parent)
    assert next(iter(events)) == expected and events.splits == tuple(events.time[1:])


def test_until_on_a_benchmark():
    assert read_events(CASES / "folder-no-names", until=432).splits == (336, 408)
    events = read_events(CASES / "folder-no-names", until=384)
    assert (len(events), len(events.intake[0].dropped), events.splits) == (34, 6, None)


def test_too_many_rows_are_refused_before_any_is_read(write, monkeypatch):
    monkeypatch.setattr(row_limits, "MAX_ROWS", 1000)
    with pytest.raises(OnsepError, match="over 1,000 rows"):
        read_events(write("e.csv.gz", gzip.compress(b"\xff,r,B,1\n" * 2000)))
    with pytest.raises(OnsepError, match="over 1,000 rows"):
        read_events(pandas.DataFrame([("A", "r", "B", 1)] * 2000, columns=HEADER))


def test_only_typed_tables_import_duckdb(tmp_path):
    Store(tmp_path / "s").observe(Events.from_rows([("A", "r", "B", 1)]))
    sources = [str(path) for path in (tmp_path / "s", CASES / "folder-json-maps", CASES / "float-ids/events.csv")]
    script = f"import sys, onsep; list(map(onsep.read_events, {sources})); print('duckdb' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "False\n"


@pytest.mark.parametrize(
    ("time", "first"),
    [("Jahr+Monat", "2031-01"), ("Jahr+Monat+Tag", "2031-01-05"), ("Jahr+Monat+Tag+Uhr", "2031-01-05T09:00")],
)
def test_a_time_is_joined_from_the_parts_that_are_named(write, time, first):
    rows = "".join(f"Ada,2031,{month},5,09:30\n" for month in range(1, 13))
    path = write("parts.csv", "Wer,Jahr,Monat,Tag,Uhr\n" + rows)
    events = read_events(path, columns={"subject": "Wer", "time": time}, snapshot="hour" if "Uhr" in time else None)
    assert len(set(events.time)) == 12 and events.clock.show(events.time[0]) == first


def test_a_weekday_is_no_name_and_the_one_spare_figure_is_pointed_out(onsep, write):
    days = [date(2031, 1, 1) + timedelta(n) for n in range(30)]
    rows = "".join(f"{state},{day},{day:%a},{20 + day.day % 3}\n" for day in days for state in ("North", "South"))
    said = onsep("info", write("births.csv", "state,date,wday,births\n" + rows), fails="totals").stderr
    assert "--columns subject=state,time=date,count=births" in said


def test_a_column_that_is_kept_to_cite_events_gets_no_role_by_its_cells(write):
    rows = "".join(f"c{n % 3},p{n % 4},2031-01-{1 + n:02},till {n % 5}\n" for n in range(20))
    path = write("tills.csv", "customer,product,date,till\n" + rows)
    assert "relation" in read_events(path).fields and "relation" not in read_events(path, keep="till").fields
