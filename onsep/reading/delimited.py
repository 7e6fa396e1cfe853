"""Text files, plain or gzipped, with commas, tabs, semicolons, bars or spaces between their cells."""

import csv
import gzip
import io
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ..errors import InputError
from .rows import refuse_many_rows
from .text_table import Batch, Row, RowSheet
from .times import is_date

if TYPE_CHECKING:
    from _csv import Reader

MAX_BYTES = 16 * 2**30
MAX_LINE = 2_000_000
_BLOCK = 2**14  # characters; the rows of a small block stay in the processor's cache
_DELIMITERS = "\t;|,"  # a comma comes last, since it also stands in names and numbers
_SPACES = " "
_SAMPLE_ROWS, _SAMPLE_LENGTH = 50, 50_000
COMMENT = re.compile(r"%|#(\s|$)")  # as SNAP and KONECT head their files; #1 is a name
_SPACE_IN_TIME = re.compile(r"(?<=\d{4}-\d\d-\d\d) (?=\d\d:\d\d)")


def refuse_large(size: int, source: str) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"{source} is over {MAX_BYTES // 2**30} GiB when unpacked. Keep only the columns in use, or fewer years."
        )


class TextFile(NamedTuple):
    path: Path
    name: str  # as the user knows it, which differs for a file from an archive
    encoding: str | None

    def check_size(self) -> None:
        """Counting lines is a hundred times quicker than reading rows, so a file past a limit is refused at once."""
        size = line_feeds = returns = line = 0
        with self.open_bytes() as file:
            while chunk := file.read(MAX_LINE // 2):
                size += len(chunk)
                line_feeds += chunk.count(b"\n")
                returns += 0 if line_feeds else chunk.count(b"\r")
                line = 0 if b"\n" in chunk or b"\r" in chunk else line + len(chunk)
                refuse_large(size, self.name)
                refuse_many_rows(max(line_feeds, returns) - 1, self.name)
                if line >= MAX_LINE:
                    raise InputError(f"{self.name} has a line over {MAX_LINE:,} bytes. Save it with one event a line.")

    def open(self) -> io.TextIOWrapper:
        return io.TextIOWrapper(self.open_bytes(), encoding=self.encoding or "utf-8-sig")

    def blocks(self) -> Iterator[str]:
        """The text in pieces of whole lines, without each piece's last line break."""
        with self.open() as file:
            while block := file.read(_BLOCK):
                yield (block + file.readline()).removesuffix("\n")

    def open_bytes(self) -> io.BufferedReader | gzip.GzipFile:
        return gzip.open(self.path) if self.path.suffix.lower() == ".gz" else self.path.open("rb")


def open_delimited(file: TextFile) -> RowSheet:
    file.check_size()
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    delimiter, width = _shape(file)
    # Spreadsheets write semicolons where the comma is the decimal mark, and 1.234 may then be a thousand and more.
    return RowSheet.of(file.name, partial(_batches, file, delimiter, width), None if delimiter == ";" else ".")


def _is_row(line: str) -> bool:
    return bool(line.strip()) and not COMMENT.match(line)


def _shape(file: TextFile) -> tuple[str, int]:
    """The delimiter that cuts the largest share of the rows into equally many cells, and that number."""

    def commonest(rows: Iterable[Row]) -> tuple[float, int]:
        counts = Counter(map(len, rows))
        return max(((count / counts.total(), width) for width, count in counts.items() if width > 1), default=(0, 1))

    def filled_lines() -> Iterator[str]:
        return (line[:_SAMPLE_LENGTH] for block in file.blocks() for line in block.split("\n") if _is_row(line))

    lines = list(islice(filled_lines(), _SAMPLE_ROWS))
    rows = {each: islice(_rows(filled_lines(), each, 0), _SAMPLE_ROWS) for each in _DELIMITERS}
    shapes = {each: commonest(row for row, _ in own) for each, own in rows.items()}
    delimiter = max(shapes, key=shapes.__getitem__)
    share, width = shapes[delimiter]
    if width <= 2 and lines and is_date(lines[-1]):
        # A date can have a comma of its own. Then its header has none, or what comes before the comma is no date.
        header = next((line for line in reversed(lines) if not is_date(line)), None)
        if width == 1 or (delimiter not in header if header else not is_date(lines[-1].partition(delimiter)[0])):
            return "\t", 1
    # Names have spaces in them, so spaces part the cells only where nothing else does.
    spaced_share, spaced_width = commonest(_SPACE_IN_TIME.sub("T", line).split() for line in lines)
    if (spaced_share, spaced_width) > (2 * share, width) and not all("," in line for line in lines):
        return _SPACES, spaced_width
    return delimiter, width


def _batches(file: TextFile, delimiter: str, width: int) -> Iterator[Batch]:
    blocks, number = map(_with_single_spaces, file.blocks()) if delimiter == _SPACES else file.blocks(), 1
    for block in blocks:
        lines = block.split("\n")
        if '"' not in block:
            rows = [line.split(None if delimiter == _SPACES else delimiter) for line in lines]
        else:
            rows = _regular_rows(lines, delimiter, width)
        starts: Sequence[int] = range(number, number + len(rows) + 1)
        if not rows:  # the last row may run on into later blocks, which are then read here too
            rows, starts, taken = [], [number], list(lines)
            further = (line for later in blocks for line in _noted(later.split("\n"), taken))
            for row, length in _rows(chain(lines, further), delimiter, width):
                rows.append(row)
                starts.append(starts[-1] + length)
                if starts[-1] - number == len(taken):
                    break
        yield Batch(starts[:-1], rows)
        number = starts[-1]


def _noted(lines: list[str], taken: list[str]) -> list[str]:
    taken += lines
    return lines


def _with_single_spaces(block: str) -> str:
    if "#" in block or "%" in block:
        block = "\n".join(line if _is_row(line) else "" for line in block.split("\n"))
    block = block.replace("\t", " ")
    return _SPACE_IN_TIME.sub("T", block) if ":" in block else block


def _reader(lines: Iterable[str], delimiter: str) -> Reader:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)


def _regular_rows(lines: list[str], delimiter: str, width: int) -> list[Row]:
    """A row for each line, or none if some quote needs a closer look."""
    with suppress(csv.Error):
        rows = list(_reader(lines, delimiter))
        if len(rows) == len(lines) and set(map(len, rows)) <= {0, width}:
            return rows
    return []


def _rows(lines: Iterator[str], delimiter: str, width: int) -> Iterator[tuple[Row, int]]:
    """Each row with its number of lines. A quote counts only where it encloses a whole cell."""
    again: deque[str] = deque()  # lines that a stray quote would have swallowed
    taken: list[str] = []

    def feed() -> Iterator[str]:
        while (line := again.popleft() if again else next(lines, None)) is not None:
            taken.append(line)
            yield line + "\n"

    reader = _reader(feed(), delimiter)
    while True:
        row = None
        with suppress(csv.Error):
            row = next(reader, None)
        if not taken:
            return
        # Prose can have as many commas as a row, but not a time in its place.
        first, last = (_cells(taken[end], delimiter) for end in (0, -1)) if len(taken) > 1 else ([], [])
        two_rows = len(first) == len(last) == width and any(map(_both_digits, first, last, strict=True))
        only_tabs = delimiter == "\t" and taken[0].count("\t") + 1 == width != len(row or ())
        if row is None or two_rows or only_tabs:
            again.extendleft(reversed(taken[1:]))
            row = taken[0].split("\t") if only_tabs and row else _cells(taken[0], delimiter)
            reader = _reader(feed(), delimiter)
            del taken[1:]
        yield row, len(taken)
        taken.clear()


def _both_digits(first: str, second: str) -> bool:
    return first[:1].isdecimal() and second[:1].isdecimal()


def _cells(line: str, delimiter: str) -> Row:
    """Of one line, in which any other quote is a character."""
    part = re.escape(delimiter)
    cell = rf'{part}(?: *"((?:[^"]|"")*+)" *(?={part}|$)|([^{part}]*))'
    cells = [quoted.replace('""', '"') or bare for quoted, bare in re.findall(cell, delimiter + line)]
    return [text for text in cells if text] if delimiter == _SPACES else cells
