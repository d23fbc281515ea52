"""The final scores as a table for a paper: a row per game, and a column per variant."""

import re
from string import ascii_lowercase

from atari_dqn.evaluation.scores import CAPPED, written
from atari_dqn.experiments.tables import Table

CAPPED_NOTE = "A capped score has episodes that the time limit cut off, as it does if a policy stands still."
LATEX_NAMES = {
    "\\": "backslash",
    "~": "asciitilde",
    "^": "asciicircum",
    "<": "less",
    ">": "greater",
    "|": "bar",
}


def markdown(scores: Table) -> str:
    def line(cells: list[str]) -> str:
        return "| " + " | ".join(re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", cell) for cell in cells) + " |\n"

    (header, *rows), notes = _cells(scores)
    table = line(header) + "|---" + "|--:" * (len(header) - 1) + "|\n" + "".join(map(line, rows))
    return table + "".join(f"\n{note}\n" for note in notes)


def latex(scores: Table) -> str:
    def line(cells: list[str]) -> str:
        return " & ".join(map(_latex_text, cells)) + " \\\\\n"

    (header, *rows), notes = _cells(scores)
    start = "".join(f"% {note}\n" for note in notes) + f"\\begin{{tabular}}{{l{'r' * (len(header) - 1)}}}\n"
    return start + line(header) + "\\hline\n" + "".join(map(line, rows)) + "\\end{tabular}\n"


def _latex_text(text: str) -> str:
    def escaped(match: re.Match[str]) -> str:
        return f"\\text{LATEX_NAMES[match[0]]}{{}}" if match[0] in LATEX_NAMES else f"\\{match[0]}"

    return re.sub(r"[\\~^<>|&%$#_{}]", escaped, text).replace("±", "$\\pm$").replace("ε", "$\\epsilon$")


def _letters(number: int) -> str:
    """A number in brackets would read like a count of seeds."""
    return ascii_lowercase[number % 26] * (1 + number // 26)


def _cells(scores: Table) -> tuple[list[list[str]], list[str]]:
    """The rows of text, and the notes under them. Under several protocols, each score names its own."""
    scores = [row for row in scores if row["mean"] is not None]
    protocols = list(dict.fromkeys(row["protocol"] for row in scores))
    marks = {each: f" [{_letters(number)}]" if protocols[1:] else "" for number, each in enumerate(protocols)}
    variants = list(dict.fromkeys(row["variant"] for row in scores))
    by_game: dict[str, dict[str, list[str]]] = {}
    for row in scores:
        spread = "" if row["std"] is None else f" ± {written(row['std'], row['std'])}"
        cell = (
            written(row["mean"], row["std"])
            + spread
            + CAPPED * bool(row["capped_episodes"])
            + marks[row["protocol"]]
        )
        by_game.setdefault(row["game"], {}).setdefault(row["variant"], []).append(cell)
    rows = [[game, *("; ".join(cells.get(each, [])) for each in variants)] for game, cells in by_game.items()]
    notes = ["Mean final score, ± the standard deviation where there are several seeds."]
    notes += [CAPPED_NOTE] * any(row["capped_episodes"] for row in scores)
    notes += [f"Protocol{mark}: {protocol}." for protocol, mark in marks.items()]
    return [[" ".join(cell.split()) for cell in row] for row in [["game", *variants], *rows]], notes
