"""The lines of a text file, plain or gzipped, within the stated limits."""

import gzip
import io
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ..data.rows import refuse_many_rows
from ..errors import InputError

MAX_BYTES = 16 * 2**30
MAX_LINE = 2_000_000
_BLOCK = 2**14  # characters; the rows of a small block stay in the processor's cache


def refuse_large(size: int, source: str) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"{source} is over {MAX_BYTES // 2**30} GiB when unpacked. Keep only its four columns, or fewer years."
        )


class TextFile(NamedTuple):
    path: Path
    name: str  # as the user knows it, which differs for a file from an archive
    encoding: str | None

    def check_size(self) -> None:
        """Counting lines is a hundred times quicker than reading rows, so a file past a limit is refused at once."""
        size = line_feeds = returns = line = 0
        with self._bytes() as file:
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
        return io.TextIOWrapper(self._bytes(), encoding=self.encoding or "utf-8-sig")

    def blocks(self) -> Iterator[str]:
        """The text in pieces of whole lines, without each piece's last line break."""
        with self.open() as file:
            while block := file.read(_BLOCK):
                yield (block + file.readline()).removesuffix("\n")

    def _bytes(self) -> io.BufferedReader | gzip.GzipFile:
        return gzip.open(self.path) if self.path.suffix.lower() == ".gz" else self.path.open("rb")
