"""Reads a CSV table by column name, as a program or a spreadsheet has saved it."""

import codecs
import csv
import io
import re
import warnings
from collections.abc import Callable
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from atari_dqn.plumbing.errors import InputError

SEPARATORS = ",;\t"
MOST_TITLE_LINES = 20
BLANKS = ("", "n/a", "#n/a", "na", "nan", "none", "null")
WORDS = {"true": "1", "false": "0", "yes": "1", "no": "0"}
OTHER_MARK = {",": ".", ".": ","}
# Numbers in which this mark may stand for thousands, and those in which it can only be the decimal one.
GROUPED = {
    mark: rf"[-+]?[1-9]\d{{0,2}}(?:[{mark}]\d{{3}})+(?:[{other}]\d+)?" for mark, other in OTHER_MARK.items()
}
DECIMAL = {
    mark: rf"(?!{GROUPED[mark]}$)[-+]?[\d{other}]*[{mark}]\d+(?:e[-+]?\d+)?"
    for mark, other in OTHER_MARK.items()
}


class Table:
    """Its header is the first row of which `lacks` names no column. Names are in lower case."""

    def __init__(
        self, path: Path, content: bytes, lacks: Callable[[list[str]], list[str]], remedy: str
    ) -> None:
        self._path, self._remedy = path, remedy
        try:
            self._find_header(content.removeprefix(codecs.BOM_UTF8), lacks)
            self._cells = self._read()
        except (UnicodeDecodeError, csv.Error) as error:
            raise InputError(f"{path} is not a CSV file in UTF-8. Save it as one.") from error
        self.refuse(self._cells.pop(len(self.header)).notna().to_numpy(), "there are more cells than columns")
        if (empty := self._cells.isna().all(axis=1)).any():
            self._cells = self._cells[~empty]
        if twice := [name for name in self.header if name and self.header.count(name) > 1]:
            raise InputError(f"{path} has two columns named {twice[0]}. Rename one.")

    def __len__(self) -> int:
        return len(self._cells)

    def _find_header(self, content: bytes, lacks: Callable[[list[str]], list[str]]) -> None:
        """By lines, and not by rows, since a title may hold a line break or half a pair of quotes."""
        lines = list(islice(io.TextIOWrapper(io.BytesIO(content), "utf-8", newline=""), MOST_TITLE_LINES + 1))
        missing = []
        for start in range(len(lines)):
            for self._separator in SEPARATORS:
                reader = csv.reader(lines[start:], delimiter=self._separator)
                self.header = [re.sub(r"[\s-]+", "_", name.strip().lower()) for name in next(reader)]
                missing.append(lacks(self.header))
                if not missing[-1]:
                    self._header_row, top = start + 1, "".join(lines[: start + reader.line_num])
                    self._content, self._start = content, len(top.encode())
                    return
        raise InputError(
            f"{self._path} has no column '{min(missing or [lacks([])], key=len)[0]}'. One of its first rows "
            f"must name the columns. {self._remedy}"
        )

    def _read(self, **options: Any) -> Any:
        (body := io.BytesIO(self._content)).seek(self._start)
        try:
            with warnings.catch_warnings(action="ignore"):  # of mixed types, which `numbers` sorts out
                cells = pd.read_csv(
                    body,
                    sep=self._separator,
                    names=range(len(self.header) + 1),
                    index_col=False,
                    skip_blank_lines=False,
                    skipinitialspace=True,
                    keep_default_na=False,
                    na_values="",
                    float_precision="round_trip",
                    **options,
                )
        except pd.errors.ParserError as error:
            raise InputError(f"Cannot read {self._path}: {str(error).strip()}. {self._remedy}") from error
        cells.index += self._header_row + 1
        return cells

    def refuse(self, faults: np.ndarray, problem: str, name: str | None = None) -> None:
        """Names the first row with a fault, and its cell in the column `name`."""
        if faults.any():
            first = int(faults.argmax())
            cell = f"{name} is '{self.texts(name)[first]}', " if name else ""
            raise InputError(f"{self._path}, row {self._cells.index[first]}: {cell}{problem}. {self._remedy}")

    def texts(self, name: str) -> np.ndarray:
        """As they were written, so 1.10 is not 1.1."""
        place = self.header.index(name)
        if pd.api.types.infer_dtype(column := self._cells[place]) != "string":
            column = self._read(dtype={place: str})[place][self._cells.index]
        return column.fillna("").str.strip().to_numpy(object)

    def numbers(self, name: str, blank: float | None = None) -> np.ndarray:
        """An empty cell counts as `blank`. Without that it is refused."""
        column = self._cells[self.header.index(name)]
        if pd.api.types.is_numeric_dtype(column) and not self._may_be_grouped(column):
            numbers = column.to_numpy(float)
            empty = np.isnan(numbers)
        else:
            texts = self._lower_case(name).replace(WORDS)
            empty, texts = texts.isin(BLANKS).to_numpy(), self._with_points(texts, name)
            numbers = texts.where(pd.to_numeric(texts, errors="coerce").notna(), "nan").to_numpy(float)
        faults = np.isnan(numbers) & (~empty | (blank is None))
        self.refuse(faults, "which is not a number such as 1234.5", name)
        return np.where(empty, blank, numbers) if blank is not None and empty.any() else numbers

    def _lower_case(self, name: str) -> Any:
        return pd.Series(self.texts(name), dtype=object).str.lower()

    def _may_be_grouped(self, column: Any) -> bool:
        """Whether all its points, which pandas took for decimal ones, may mark thousands instead."""
        if self._separator == "," or not pd.api.types.is_float_dtype(column):
            return False
        sizes = column[column % 1 > 0].abs()
        return bool((sizes.between(1, 1000) & (sizes.round(3) == sizes)).all())

    def _with_points(self, texts: Any, name: str) -> Any:
        """A table of commas has decimal points. In any other, the column shows its mark, or else the rest."""
        marks = {"."} if self._separator == "," else _decimal_marks(texts)
        doubtful = texts.str.fullmatch("|".join(GROUPED.values())).to_numpy(bool)
        if not marks and doubtful.any():
            marks = self._marks_of_all
            if len(marks) != 1:
                self.refuse(doubtful, "whose mark may stand for decimals or for thousands", name)
        mark = "," if marks == {","} else "."
        grouped = texts.str.fullmatch(GROUPED[OTHER_MARK[mark]])
        texts = texts.where(~grouped, texts.str.replace(OTHER_MARK[mark], ""))
        return texts.str.replace(mark, ".")

    @cached_property
    def _marks_of_all(self) -> set[str]:
        marks = set()
        for place, name in enumerate(self.header):
            if not pd.api.types.is_numeric_dtype(column := self._cells[place]) or self._may_be_grouped(
                column
            ):
                marks |= _decimal_marks(self._lower_case(name))
            elif pd.api.types.is_float_dtype(column):
                marks.add(".")
        return marks


def _decimal_marks(texts: Any) -> set[str]:
    return {mark for mark, pattern in DECIMAL.items() if texts.str.fullmatch(pattern).any()}
