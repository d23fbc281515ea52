"""Reads a CSV table by column name, as a program or a spreadsheet has saved it."""

import csv
import io
import re
import warnings
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from atari_dqn.errors import InputError

SEPARATORS = ",;\t"
MOST_TITLE_ROWS = 20
BLANKS = ("", "n/a", "#n/a", "na", "nan", "none", "null")
WORDS = {"true": "1", "false": "0", "yes": "1", "no": "0"}
THOUSANDS = r"-?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?"


class Table:
    """Its header is the first row of which `lacks` names no column. Names are in lower case."""

    def __init__(
        self, path: Path, content: bytes, lacks: Callable[[list[str]], list[str]], remedy: str
    ) -> None:
        self._path, self._remedy = path, remedy
        try:
            header_row = self._find_header(content, lacks)
            self._cells = self._read(content, header_row)
        except (UnicodeDecodeError, csv.Error) as error:
            raise InputError(f"{path} is not a CSV file in UTF-8. Save it as one.") from error
        if twice := [name for name in self.header if name and self.header.count(name) > 1]:
            raise InputError(f"{path} has two columns named {twice[0]}. Rename one.")

    def __len__(self) -> int:
        return len(self._cells)

    def _find_header(self, content: bytes, lacks: Callable[[list[str]], list[str]]) -> int:
        lines = islice(io.TextIOWrapper(io.BytesIO(content), "utf-8-sig"), MOST_TITLE_ROWS + 1)
        missing = []
        for row, line in enumerate(lines, 1):
            for self._separator in SEPARATORS:
                names = next(csv.reader([line], delimiter=self._separator), [])
                self.header = [re.sub(r"[\s-]+", "_", name.strip().lower()) for name in names]
                missing.append(lacks(self.header))
                if not missing[-1]:
                    return row
        raise InputError(
            f"{self._path} has no column '{min(missing or [lacks([])], key=len)[0]}'. One of its first rows "
            f"must name the columns. {self._remedy}"
        )

    def _read(self, content: bytes, header_row: int) -> Any:
        width = len(self.header)
        try:
            with warnings.catch_warnings(action="ignore"):  # of mixed types, which `numbers` sorts out
                cells = pd.read_csv(
                    io.BytesIO(content),
                    sep=self._separator,
                    names=range(width + 1),
                    index_col=False,
                    skiprows=header_row,
                    skip_blank_lines=False,
                    skipinitialspace=True,
                    keep_default_na=False,
                    na_values="",
                    float_precision="round_trip",
                )
        except pd.errors.ParserError as error:
            raise InputError(f"Cannot read {self._path}: {str(error).strip()}. {self._remedy}") from error
        cells.index += header_row + 1
        self._cells = cells
        self.refuse(cells.pop(width).notna().to_numpy(), "there are more cells than columns")
        empty = cells.isna().all(axis=1)
        return cells[~empty] if empty.any() else cells

    def refuse(self, faults: np.ndarray, problem: str, name: str | None = None) -> None:
        """Names the first row with a fault, and its cell in the column `name`."""
        if faults.any():
            first = int(faults.argmax())
            cell = f"{name} is '{self.texts(name)[first]}', " if name else ""
            raise InputError(f"{self._path}, row {self._cells.index[first]}: {cell}{problem}. {self._remedy}")

    def texts(self, name: str) -> np.ndarray:
        return self._cells[self.header.index(name)].astype("string").fillna("").str.strip().to_numpy(object)

    def numbers(self, name: str, blank: float | None = None) -> np.ndarray:
        """An empty cell counts as `blank`. Without that it is refused."""
        column = self._cells[self.header.index(name)]
        if pd.api.types.is_numeric_dtype(column):
            numbers = column.to_numpy(float)
            empty = np.isnan(numbers)
        else:
            texts = pd.Series(self.texts(name), dtype=object).str.lower().replace(WORDS)
            empty, texts = texts.isin(BLANKS).to_numpy(), self._with_points(texts, name)
            numbers = texts.where(pd.to_numeric(texts, errors="coerce").notna(), "nan").to_numpy(float)
        faults = np.isnan(numbers) & (~empty | (blank is None))
        self.refuse(faults, "which is not a number such as 1234.5", name)
        return np.where(empty, blank, numbers) if blank is not None and empty.any() else numbers

    def _with_points(self, texts: Any, name: str) -> Any:
        """A comma marks thousands in a table of commas. In any other it may be the decimal mark."""
        grouped = texts.str.fullmatch(THOUSANDS)
        commas, points = texts.str.contains(","), texts.str.contains(".", regex=False)
        if self._separator == "," or points.any():
            return texts.where(~grouped, texts.str.replace(",", ""))
        if grouped.equals(commas):
            self.refuse(grouped.to_numpy(bool), "whose comma may mark decimals or thousands", name)
        return texts.str.replace(",", ".")
