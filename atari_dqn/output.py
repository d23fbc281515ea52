"""Tables and plots in which a user's text stays text."""

import csv
import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from atari_dqn.errors import InputError
from atari_dqn.state import write_bytes


def make_folder(path: Path) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write to {path}: {error.strerror}. Choose another --out.") from error


def write_csv(path: Path, rows: Sequence[dict[str, Any]]) -> None:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writeheader()
    writer.writerows({name: _as_cell(value) for name, value in row.items()} for row in rows)
    write_bytes(path, text.getvalue().encode())


def _as_cell(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    looks_like_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if looks_like_formula else value


@contextmanager
def plot(path: Path, panels: int, columns: int = 3) -> Iterator[list[Any]]:
    """The axes of a figure that is saved as a PNG afterwards. Needs no display."""
    import matplotlib
    from matplotlib.figure import Figure

    style: Any = {"text.parse_math": False, "axes.grid": True, "grid.alpha": 0.3, "legend.fontsize": 8}
    columns = min(columns, panels)
    rows = -(-panels // columns)
    with matplotlib.rc_context(style):
        figure = Figure(figsize=(max(6, 4.2 * columns), 3.3 * rows), layout="constrained")
        yield [figure.add_subplot(rows, columns, index + 1) for index in range(panels)]
        figure.savefig(path, dpi=100)
