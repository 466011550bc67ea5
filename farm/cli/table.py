"""Plain aligned columns, which read the same in a terminal, a log and awk."""

from collections.abc import Sequence

from farm.text import printable


def table(rows: Sequence[Sequence[object]], right: Sequence[int] = ()) -> str:
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join(cell.rjust(widths[i]) if i in right else cell.ljust(widths[i]) for i, cell in enumerate(row)).rstrip()
        for row in cells
    )
