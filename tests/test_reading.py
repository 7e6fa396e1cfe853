"""Files as people save them. All rows are invented."""

import gzip
import hashlib
import io
import json
import zipfile
from datetime import date

import pandas
import polars
import pytest
from servers import serving

from onsep import OnsepError, read_events
from onsep.reading import download

ROWS = [("NA", "Consult", "007", "1969-12-31"), ("Zoë, Jr.", "Accuse", "#1", "2024-01-13")]
HEADER = ["subject", "relation", "object", "date"]
CLEAN = 'subject,relation,object,date\nNA,Consult,007,1969-12-31\n"Zoë, Jr.",Accuse,#1,2024-01-13\n'
PLAIN = "".join("\t".join(row) + "\n" for row in ROWS)


def zipped(text):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("events.csv", text)
    return buffer.getvalue()


FILES = {
    "clean.csv": CLEAN,
    "[odd] *name?.csv": CLEAN,
    "windows.csv": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "mixed.csv": CLEAN.replace("\n", "\r\n", 1) + "\n,,,\n  \n",
    "titled.csv": "Events, exported\n\nSubject;Relation;Object;Date\n" + PLAIN.replace("\t", ";"),
    "headless.txt": PLAIN,
    "decomposed.csv": CLEAN.replace("ë", "e\u0308").replace("Consult", " Consult "),
    "events.csv.gz": gzip.compress(CLEAN.encode()),
    "events.zip": zipped(CLEAN),
    "events.jsonl": "".join(json.dumps(dict(zip(HEADER, row, strict=True))) + "\n" for row in ROWS),
    "tgb.csv": 'ts,head,tail,relation_type\n-3600,NA,007,Consult\n1705104000,"Zoë, Jr.",#1,Accuse\n',
}


@pytest.mark.parametrize("name", FILES)
def test_every_form_gives_the_same_events(write, name):
    assert list(read_events(write(name, FILES[name]))) == ROWS


def test_frames_parquet_and_workbooks(tmp_path):
    frame = pandas.DataFrame([(*row[:3], date.fromisoformat(row[3])) for row in ROWS], columns=HEADER)
    frame.to_parquet(tmp_path / "e.parquet")
    with pandas.ExcelWriter(tmp_path / "e.xlsx") as book:
        pandas.DataFrame({"About": ["this file"]}).to_excel(book, sheet_name="Notes")
        frame.to_excel(book, sheet_name="Events", startrow=2, index=False)
    for source in (frame, polars.from_pandas(frame), tmp_path / "e.parquet", tmp_path / "e.xlsx"):
        assert list(read_events(source)) == ROWS


def test_several_files_and_named_columns(write):
    first = write("a.csv", "when,who,did,whom\n1,A,r,B\n2,A,r,C\n")
    second = write("b.csv", "when,who,did,whom\n2,A,r,C\n3,C,q,A\n")
    for columns in ("who,did,whom,when", [2, 3, 4, 1]):
        assert list(read_events(first, second, columns=columns)) == [
            ("A", "r", "B", 1),
            ("A", "r", "C", 2),
            ("C", "q", "A", 3),
        ]


def test_published_layouts(write):
    def gdelt(width, actor):
        cells = {0: "1", 1: "20300102", 6: actor, 16: "BRELIA", 26: "040"}
        return "\t".join(cells.get(i, "") for i in range(width)) + "\n"

    icews = "Event ID\tEvent Date\tSource Name\tEvent Text\tCAMEO Code\tTarget Name\n"
    icews += "1\t2030-01-02\tAVARIA\tConsult\t040\tBRELIA\n2\t2030-01-02\tNA\tConsult\t040\tBRELIA\n"
    polecat = "Event Date\tEvent Type\tActor Name\tRecipient Name\tSource\n"
    polecat += "2030-01-02\tConsult\tAVARIA\tBRELIA\tx\n2030-01-02\tConsult\tAVARIA\tNone\tx\n"
    for text in (icews, polecat, *(gdelt(n, "AVARIA") + gdelt(n, "") for n in (57, 58, 61))):
        events = read_events(write("export.CSV", text))
        assert list(events.facts()) == [("AVARIA", "Consult", "BRELIA", "2030-01-02")] and None in list(events)[1]
        assert "--once" in " ".join(events.intake[0].notes)


def test_a_faulty_first_row_is_no_title(write):
    assert read_events(write("e.tsv", "A\tr\tB\t\nA\tr\tB\t1\n")).intake[0].dropped == [(1, "no time")]


def test_a_quote_that_is_never_closed_swallows_no_row(write):
    events = read_events(write("e.csv", 'subject,relation,object,date\n"A,r,B,1\nA,r,B,2\n'))
    assert list(events) == [('"A', "r", "B", 1), ("A", "r", "B", 2)]


def test_quotes_in_plain_tsv_are_characters(write):
    events = read_events(write("e.tsv", '"Big" Al\tr\tB\t1\nA\tr\tThe "Cat"\t2\n'))
    assert list(events) == [('"Big" Al', "r", "B", 1), ("A", "r", 'The "Cat"', 2)]


def times(write, texts, **options):
    lines = "".join(f'A,r,B{i},"{text}"\n' for i, text in enumerate(texts))
    events = read_events(write("e.csv", "subject,relation,object,date\n" + lines), **options)
    return [row[3] for row in sorted(events)]


@pytest.mark.parametrize(
    "texts",
    [
        ["13/01/2024", "2/3/2024"],
        ["1/13/24 9:30 PM", "3/2/24 0:00"],
        ["13.01.2024", "02.03.2024"],
        ["2024/01/13", "2024/3/2"],
        ["13 January 2024", "Mar 2, 2024"],
        ["45304", "45353.5"],
        ["20240113", "20240302"],
        ["1705104000", "1709337600"],
        ["1705104000000", "1709337600000"],
        ["2024-01-13T23:30:00-05:00", "2024-03-02 10:00:00 UTC"],
    ],
)
def test_dates_as_people_write_them(write, texts):
    assert times(write, texts) == ["2024-01-13", "2024-03-02"]


def test_ambiguous_dates_are_not_guessed(write):
    for texts in (["01/02/2024", "03/03/2024"], ["13/01/2024", "01/13/2024"]):
        with pytest.raises(OnsepError, match="date_order"):
            times(write, texts)
    assert times(write, ["01/02/2024"], date_order="mdy") == ["2024-01-02"]


def test_snapshots(write):
    days = ["1969-12-28", "1969-12-29", "1970-01-04"]
    assert times(write, days, snapshot="week") == ["1969-12-22", "1969-12-29", "1969-12-29"]
    assert times(write, days, snapshot="month") == ["1969-12", "1969-12", "1970-01"]
    assert times(write, ["1999", "2000.0"]) == [1999, 2000]
    with pytest.raises(OnsepError, match="Leave out `snapshot`"):
        times(write, ["1999"], snapshot="week")


def test_every_row_is_accounted_for(write, onsep, tmp_path):
    text = 'subject,relation,object,date\n"A\nB",r,C,2024-01-01\n\nA,r,,2024-01-01\nA,r,C,2024-02-30\n'
    text += "A,r,C,D,2024-01-01\nA,r,C,2024-01-02\nA,r,C,2024-01-02\nA,r,C,\n"
    (intake,) = read_events(write("e.csv", text)).intake
    assert (intake.kept, intake.duplicates) == (4, 0)
    assert intake.dropped == [
        (6, "unreadable time"),
        (7, "more cells than the header"),
        (10, "no time"),
    ]
    question = ("--subject", "A", "--relation", "r", "--method", "recency")
    result = onsep("predict", tmp_path / "e.csv", *question, "--dropped", tmp_path / "dropped.csv")
    assert "4 rows kept, 3 dropped" in result.stderr
    assert (tmp_path / "dropped.csv").read_text().count("\n") == 4


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("e.csv", "", "is empty"),
        ("e.csv", "subject,relation,object,date\n", "no rows"),
        ("e.csv", "a,b,c,d\nA,r,B,1\n", "columns"),
        ("e.csv", "subject,relation,object,date,date\nA,r,B,1,2\n", "two columns"),
        ("e.csv", "subject,relation,object,date\nA,r,B,soon\n", "unreadable time, from line 2"),
        ("e.csv", CLEAN.encode("cp1252"), "encoding"),
        ("e.csv", f"{'x' * 1001},r,B,1\n", "over 1,000 characters"),
        ("e.csv", "x" * 5_000_000, "line over"),
        ("e.csv", "".join(f"A,r{i},B,1\n" for i in range(2001)), "limit is 2,000"),
        ("e.csv.gz", gzip.compress(CLEAN.encode())[:40], "Cannot read"),
        ("e.xlsx", "text", "workbook"),
        ("e.parquet", "text", "Cannot read"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_file_that_cannot_be_read_says_why(write, name, content, message):
    with pytest.raises(OnsepError, match=message):
        read_events(write(name, content))


def test_a_named_encoding(write):
    assert list(read_events(write("e.csv", CLEAN.encode("utf-16")), encoding="utf-16")) == ROWS


BENCHMARK = {
    "entity2id.txt": "<B>\t1\t1913\t####\nA_a\t0\n",
    "relation2id.txt": "Consult\t0\n",
    "train.txt": "0  \t0\t1\t0\t-1\r\n",
    "valid.txt": "1\t0\t0\t24\n",
    "test.txt": "0\t0\t1\t48\n",
}


@pytest.fixture
def folder(write):
    return [write(f"mirror/YAGO/{name}", text) for name, text in BENCHMARK.items()][-1].parent


def test_a_benchmark_folder(folder):
    events = read_events(folder)
    assert next(iter(events)) == ("A_a", "Consult", "<B>", 0) and events.splits == (24, 48)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0\t0\t1\t24\n", "overlap in time"),
        ("0\t0\t7\t48\n", "the id 7"),
        ("0\tx\n", "four integers"),
        ("", "four integers"),
    ],
)
def test_a_broken_benchmark(folder, text, message):
    (folder / "test.txt").write_text(text)
    with pytest.raises(OnsepError, match=message):
        read_events(folder)


def test_fetch(folder, onsep, monkeypatch):
    digests = {name: hashlib.sha256(text.encode()).hexdigest() for name, text in BENCHMARK.items()}
    monkeypatch.setitem(download.checksums(), "YAGO", digests)
    with serving(folder.parent) as url:
        mirror = ("--mirror", url)
        onsep("fetch", "ICEWS14", *mirror, fails="404")
        onsep("fetch", "other", *mirror, fails="Choose one of")
        (folder / "test.txt").write_text("tampered")
        onsep("fetch", "yago", *mirror, fails="checksum")
        onsep("evaluate", "YAGO", fails="onsep fetch YAGO")
        (folder / "test.txt").write_text(BENCHMARK["test.txt"])
        assert "CC BY" in onsep("fetch", "yago", *mirror).stderr
    assert len(read_events("YAGO")) == 3


def test_lookalike_names_are_pointed_out(onsep, write):
    path = write("e.csv", "US,r,B,1\nUs.,r,B,2\n")
    assert "['US', 'Us.']" in onsep("predict", path, "--subject", "US", "--relation", "r", "--method", "recency").stderr
