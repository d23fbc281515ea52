"""Tables and plots in which a user's text stays text."""

import csv
import io
import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from atari_dqn.plumbing.errors import InputError
from atari_dqn.plumbing.state import atomic_file, write_bytes

log = logging.getLogger("atari_dqn")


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


def as_written(cell: str) -> str:
    """The text that `write_csv` was given."""
    return cell[1:] if _as_cell(cell[1:]) == cell else cell


@contextmanager
def plot(
    paths: Path | Sequence[Path], panels: int, columns: int = 3, size: tuple[float, float] | None = None
) -> Iterator[list[Any]]:
    """The axes of a figure that is saved afterwards, in each path's format. Needs no display."""
    import matplotlib
    from matplotlib.figure import Figure

    style: Any = {"text.parse_math": False, "axes.grid": True, "grid.alpha": 0.3, "legend.fontsize": 9}
    width, height = size or ((4.2, 3.3) if columns <= 3 else (2.3, 1.8))  # of a panel, in inches
    columns = min(columns, panels)
    rows = -(-panels // columns)
    with matplotlib.rc_context(style):
        figure = Figure(figsize=(max(6, width * columns), height * rows + 0.6), layout="constrained")
        yield [figure.add_subplot(rows, columns, index + 1) for index in range(panels)]
        for path in [paths] if isinstance(paths, Path) else paths:
            with warnings.catch_warnings(record=True) as caught, atomic_file(path) as file:
                figure.savefig(file, format=path.suffix[1:], dpi=100)
            if any("missing from font" in str(warning.message) for warning in caught):
                _warn_of_missing_letters(path.parent)


@cache
def _warn_of_missing_letters(folder: Path) -> None:
    log.warning("The plots in %s show boxes for letters that their font lacks. The tables have them.", folder)
