"""The sheets of an Excel or OpenDocument workbook."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from ..errors import InputError
from .text_table import Batch, RowSheet


def open_workbook(path: Path, name: str) -> list[RowSheet]:
    """The sheets that hold anything, in the workbook's order."""
    try:
        with CalamineWorkbook.from_path(path) as book:
            sheets = [book.get_sheet_by_name(sheet, load_merged_cells=False) for sheet in book.sheet_names]
            batches = {sheet.name: _batch(sheet) for sheet in sheets}
    except CalamineError as error:
        raise InputError(f"Cannot read the workbook {name}: {error}. Save it again as xlsx or CSV.") from None
    opened = [RowSheet.of(f"sheet {sheet}", partial(_only, batch)) for sheet, batch in batches.items()]
    return [sheet for sheet in opened if sheet.head]


def _batch(sheet: CalamineSheet) -> Batch:
    rows = [[_text(cell) for cell in row] for row in sheet.to_python(skip_empty_area=False)]
    return Batch(range(1, len(rows) + 1), rows)


def _text(cell: object) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _only(batch: Batch) -> Iterator[Batch]:
    yield batch
