"""Tables as plain text."""

from collections.abc import Container, Sequence

from rich.cells import cell_len


def aligned(table: Sequence[Sequence[str]], left: Container[int] = (0,)) -> list[str]:
    """Return a line for each row. The columns `left` are flush left, and the others flush right."""
    rows = [
        ["".join(each if each.isprintable() else repr(each)[1:-1] for each in cell) for cell in row] for row in table
    ]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def padded(at: int, cell: str) -> str:
        room = " " * (widths[at] - cell_len(cell))
        return cell + room if at in left else room + cell

    return ["  ".join(padded(*pair) for pair in enumerate(row)).rstrip() for row in rows]
