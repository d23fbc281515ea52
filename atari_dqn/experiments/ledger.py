"""Keeps a sweep's table of results up to date, and knows from it which runs are done."""

from pathlib import Path

from atari_dqn.experiments.grid import Cell
from atari_dqn.experiments.rows import FACTOR, FILE, Row, read_rows, results_of, write_rows
from atari_dqn.plumbing.errors import InputError


class Ledger:
    """Where a run has a folder, that decides. Where it has none, its row stands for it."""

    def __init__(self, out: Path, cells: list[Cell]) -> None:
        self._file = out / FILE
        self._rows = {row["run"] or f"row {number}": row for number, row in enumerate(read_rows(self._file))}
        self._order = [cell.name for cell in cells]
        for cell in cells:
            if (row := self.row_alone(cell)) and (change := _change(row, cell)):
                raise InputError(
                    f"{self._file} has {cell.name} with {change}. Restore the sweep's file, delete that row "
                    "to run it again, or choose another --out."
                )

    def row_alone(self, cell: Cell) -> Row | None:
        """Its row, if the run was finished somewhere else, or its folder has been deleted."""
        return None if cell.folder.exists() else self._rows.get(cell.name)

    def enter(self, cell: Cell) -> None:
        """For a run that has finished."""
        row = {
            "run": cell.name,
            "game": cell.config.game or "custom",
            "variant": cell.config.label or cell.variant,
            "seed": cell.config.seed,
        }
        row |= {FACTOR + name: int(on) for name, on in cell.factors.items()}
        row |= results_of(cell.folder) | {"recipe": cell.recipe, "code": cell.code}
        if not row.items() <= (earlier := self._rows.get(cell.name, {})).items():
            self._rows[cell.name] = earlier | row
            names = dict.fromkeys([*self._order, *self._rows])
            write_rows(self._file, [self._rows[name] for name in names if name in self._rows])


def _change(row: Row, cell: Cell) -> str | None:
    if row["recipe"] != cell.recipe:
        return f"other settings: {row['recipe'] or 'none'}"
    # Hashes of code can only be compared within one version of Python.
    same_python = row["code"].partition(":")[0] == cell.code.partition(":")[0]
    return "other code in a part of your own" if same_python and row["code"] != cell.code else None
