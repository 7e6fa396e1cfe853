"""The sheets of an Excel or OpenDocument workbook."""

from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from ..errors import InputError
from .text_table import RowSheet


def open_workbook(path: Path, name: str) -> tuple[list[RowSheet], list[str]]:
    """The visible sheets that hold anything, in the workbook's order, and the names of the hidden ones."""
    try:
        with CalamineWorkbook.from_path(path) as book:
            hidden = [sheet.name for sheet in book.sheets_metadata if sheet.visible != SheetVisibleEnum.Visible]
            cells = {
                sheet: book.get_sheet_by_name(sheet, load_merged_cells=False).to_python(skip_empty_area=False)
                for sheet in book.sheet_names
                if sheet not in hidden
            }
    except CalamineError as error:
        raise InputError(f"Cannot read the workbook {name}: {error}. Save it again as xlsx or CSV.") from None
    sheets = [RowSheet.of_rows(f"sheet {sheet}", [[*map(_text, row)] for row in rows]) for sheet, rows in cells.items()]
    return [sheet for sheet in sheets if sheet.head], hidden


def _text(cell: object) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
