"""Text files, plain or gzipped, with commas, tabs, semicolons, bars or spaces between their cells."""

import csv
import gzip
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from attrs import frozen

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
_SAMPLE_LINES, _SAMPLE_LENGTH = 50, 50_000
_DATES_TRIED = 4  # lines, to tell a file that holds nothing but times
COMMENT = re.compile(r"%|#(\s|$)")  # as SNAP and KONECT head their files; #1 is a name
_SPACE_IN_TIME = re.compile(r"(?<=\d{4}-\d\d-\d\d) (?=\d\d:\d\d)")
_QUOTED = r'[^"]*+(?:""[^"]*+)*+'  # what can stand between a cell's quotes
_OPEN_CELL = re.compile(rf' *"{_QUOTED}\Z')
_STAYS_OPEN = re.compile(_QUOTED)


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
    lines = chain.from_iterable(block.split("\n") for block in file.blocks())
    sample = list(islice((line[:_SAMPLE_LENGTH] for line in lines if _is_row(line)), _SAMPLE_LINES))
    delimiter, width = _shape(sample)
    # Spreadsheets write semicolons where the comma is the decimal mark, and 1.234 may then be a thousand and more.
    return RowSheet.of(file.name, _Splitter(file, delimiter, width).batches, None if delimiter == ";" else ".")


def _is_row(line: str) -> bool:
    return bool(line.strip()) and not COMMENT.match(line)


def _shape(lines: list[str]) -> tuple[str, int]:
    """The delimiter that cuts the largest share of the rows into equally many cells, and that number."""

    def commonest(rows: Iterable[Row]) -> tuple[float, int]:
        counts = Counter(map(len, rows))
        return max(((count / counts.total(), width) for width, count in counts.items() if width > 1), default=(0, 1))

    def shape(delimiter: str) -> tuple[float, int]:
        reader = partial(csv.reader, delimiter=delimiter, skipinitialspace=True)
        by_line = commonest(next(reader([line])) for line in lines)
        with suppress(csv.Error):  # a quoted cell may hold several lines, or a stray quote may swallow them
            return max(by_line, commonest(reader(lines)))
        return by_line

    shapes = {delimiter: shape(delimiter) for delimiter in _DELIMITERS}
    delimiter = max(shapes, key=shapes.__getitem__)
    share, width = shapes[delimiter]
    if width <= 2 and lines and all(map(is_date, lines[-_DATES_TRIED:][1:] or lines)):
        return "\t", 1
    # Names have spaces in them, so spaces part the cells only where nothing else does.
    spaced_share, spaced_width = commonest(_SPACE_IN_TIME.sub("T", line).split() for line in lines)
    if (spaced_share, spaced_width) > (2 * share, width) and not all("," in line for line in lines):
        return _SPACES, spaced_width
    return delimiter, width


@frozen(slots=False)
class _Splitter:
    """Cuts lines into cells. A quote counts only where it encloses a whole cell, and is elsewhere a character."""

    file: TextFile
    delimiter: str
    width: int

    def batches(self) -> Iterator[Batch]:
        blocks = self._spaced_blocks() if self.delimiter == _SPACES else self.file.blocks()
        number, left_over = 1, None
        while (block := next(blocks, None) if left_over is None else left_over) is not None:
            lines = block.split("\n")
            if (rows := self._split_plainly(lines, quotes='"' in block)) is not None:
                batch, used = Batch(range(number, number + len(lines)), rows), len(lines)
            else:
                batch, used = self._split_with_care(lines, number, blocks)
            yield batch
            number += used
            left_over = "\n".join(lines[used:]) if used < len(lines) else None

    def _spaced_blocks(self) -> Iterator[str]:
        for block in self.file.blocks():
            if "#" in block or "%" in block:
                block = "\n".join(line if _is_row(line) else "" for line in block.split("\n"))
            block = block.replace("\t", " ")
            yield _SPACE_IN_TIME.sub("T", block) if ":" in block else block

    def _split_plainly(self, lines: list[str], quotes: bool) -> list[Row] | None:
        """A row for each line. None if some quote needs a closer look."""
        if not quotes:
            delimiter = None if self.delimiter == _SPACES else self.delimiter
            return [line.split(delimiter) for line in lines]
        with suppress(csv.Error):
            rows = list(self._reader(lines))
            if len(rows) == len(lines) and set(map(len, rows)) <= {0, self.width}:
                return rows
        return None

    def _split_with_care(self, lines: list[str], number: int, blocks: Iterator[str]) -> tuple[Batch, int]:
        """The rows that start in `lines`, and how many lines they take. `lines` grows if the last row runs on."""
        starts: list[int] = []
        rows: list[Row] = []
        at, stop = 0, len(lines)
        while at < stop:
            for row, length in self._regular_rows(lines[at:stop]):
                starts.append(number + at)
                rows.append(row)
                at += length
            if at < stop:
                row, is_open = self._cells(lines[at])
                row, end = self._open_row(lines, at, number + at, blocks) if is_open else (row, at)
                starts.append(number + at)
                rows.append(row)
                at = end + 1
        return Batch(starts, rows), at

    def _regular_rows(self, lines: list[str]) -> Iterator[tuple[Row, int]]:
        """The rows before the first doubtful one, each with its number of lines."""
        reader, start = self._reader(line + "\n" for line in lines), 0
        with suppress(csv.Error):
            for row in reader:
                end = reader.line_num
                last_could_be_a_row = end - start > 1 and lines[end - 1].count(self.delimiter) + 1 >= self.width
                if len(row) not in (0, self.width) or last_could_be_a_row:
                    return
                yield row, end - start
                start = end

    def _reader(self, lines: Iterable[str]) -> "Reader":
        return csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True, strict=True)

    def _open_row(self, lines: list[str], at: int, number: int, blocks: Iterator[str]) -> tuple[Row, int]:
        """The row of a line that leaves a quote open, and the index of its last line."""
        alone = self._cells(lines[at], may_run_on=False)[0]
        end, size = at, 0
        while size < MAX_LINE and (end + 1 < len(lines) or _extend(lines, blocks)):
            end += 1
            size += len(lines[end]) + 1
            if _STAYS_OPEN.fullmatch(lines[end]):
                continue
            if self._are_rows(alone, self._cells(lines[end], may_run_on=False)[0]):
                if self.delimiter == "\t" or self._closes(lines[end]):
                    return alone, at  # two stray quotes, which would swallow the rows between them
                break
            if not self._closes(lines[end]):
                break
            if not self._cells('"' + lines[end])[1]:
                return self._cells("\n".join(lines[at : end + 1]))[0], end
        if self.delimiter == "\t":  # most programs that write tabs never quote
            return alone, at
        raise InputError(
            f"Line {number} of {self.file.name} opens a quote that is never closed. Every cell needs closed quotes "
            'or none, and a quote inside quotes is written twice, as in "Big ""Al""".'
        )

    def _are_rows(self, first: Row, second: Row) -> bool:
        """Whether two lines are whole rows on their own. Prose can have as many commas, but not a time in its place."""
        whole = len(first) == len(second) == self.width
        return whole and any(a[:1].isdecimal() and b[:1].isdecimal() for a, b in zip(first, second, strict=True))

    def _closes(self, line: str) -> bool:
        return bool(self._quoted_cell.match('"' + line))

    @cached_property
    def _quoted_cell(self) -> re.Pattern[str]:
        padding = "" if self.delimiter == _SPACES else " *"
        return re.compile(rf' *"({_QUOTED})"{padding}(?={re.escape(self.delimiter)}|\Z)')

    def _cells(self, text: str, may_run_on: bool = True) -> tuple[Row, bool]:
        """The cells, and whether the last is a quote that is still open."""
        if '"' not in text:
            return text.split(None if self.delimiter == _SPACES else self.delimiter), False
        # If the tabs already give a whole row, none of them is inside quotes.
        tabs_part = self.delimiter == "\t" and text.count("\t") + 1 == self.width
        cells, at = [], 0
        while at <= len(text):
            quoted = self._quoted_cell.match(text, at)
            if quoted and not (tabs_part and "\t" in quoted[1]):
                cells.append(quoted[1].replace('""', '"'))
                at = quoted.end() + 1
            elif may_run_on and _OPEN_CELL.match(text, at):
                return cells, True
            else:
                end = text.find(self.delimiter, at)
                end = len(text) if end < 0 else end
                if end > at or self.delimiter != _SPACES:
                    cells.append(text[at:end])
                at = end + 1
        return cells, False


def _extend(lines: list[str], blocks: Iterator[str]) -> bool:
    if (block := next(blocks, None)) is not None:
        lines += block.split("\n")
    return block is not None
