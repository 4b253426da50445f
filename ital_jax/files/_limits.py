"""How large a table may be. The limits count what will be held in memory, and keep a command under 4 GB."""

MOST_BYTES = 2**29  # of text, once it is unpacked
MOST_CELLS = 2**26
MOST_SHEET_CELLS = 2**24  # A workbook's cells are held as Python objects.


def check_cells(count: int, most: int = MOST_CELLS, remedy: str = "leave out some rows or columns") -> None:
    if count > most:
        raise ValueError(f"it spans {count:,} cells, and the limit is {most:,}; {remedy}")
