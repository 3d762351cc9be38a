"""A table as CSV, Markdown and LaTeX. Whatever a user has named stays text in each."""

import math
import re
import textwrap
import unicodedata
from typing import Any

import pandas as pd

from rllib_novelty.analysis.tables.digits import in_short, small_decimals

_LATEX = {mark: "\\" + mark for mark in "&%$#_{}"} | {mark: f"{{{mark}}}" for mark in "[]*"}
_LATEX |= {
    mark: f"\\text{name}{{}}"
    for mark, name in zip(
        "\\~^<>|", ("backslash", "asciitilde", "asciicircum", "less", "greater", "bar"), strict=True
    )
}
_LATEX |= {"±": r"$\pm$"}
_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi o pi rho varsigma sigma tau upsilon "
    "phi chi psi omega"
)
_LATEX |= {chr(code): f"$\\{name}$" for code, name in enumerate(_GREEK.split(), 0x3B1) if name != "o"}
_LATEX |= {
    letter.upper(): _LATEX[letter].title()
    for letter in "\u03b3\u03b4\u03b8\u03bb\u03be\u03c0\u03c3\u03c5\u03c6\u03c8\u03c9"  # the others look Latin
}
ACCENTS = "\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327"  # that pdfLaTeX can put on a Latin letter

_NUMBER = r"-?[\d.]+"
FORMULA = re.compile(rf"\s*([=+@]|-(?![\d.]*( ± {_NUMBER}| \[{_NUMBER}, {_NUMBER}\])?$))")  # a number is none

STEP_COLUMNS = "step", "steps run"
LONGEST_HEADING = 16  # characters in a line of one, in LaTeX


class Bold(str):
    """A cell that is printed so, wherever that can be done."""

    is_bold = True


def cells(table: pd.DataFrame) -> list[list[str]]:
    """As people read them, headings first."""
    steps = [name for name, column in table.items() if name in STEP_COLUMNS and column.dtype.kind == "i"]
    table = table.assign(**{name: table[name].map(in_short) for name in steps})
    decimals = [small_decimals(column, 2) if column.dtype.kind == "f" else 2 for _, column in table.items()]

    def text(value: Any, decimals: int) -> str:
        if isinstance(value, float):
            return "-" if math.isnan(value) else f"{value:.{decimals}f}"
        return value if isinstance(value, Bold) else " ".join(str(value).split())

    return [list(map(text, row, decimals, strict=True)) for row in (table.columns, *table.itertuples(index=False))]


def as_csv(table: pd.DataFrame, caption: str = "") -> str:
    """A spreadsheet would run text that starts like a formula, so that gets an apostrophe in front.

    The format has no place for a caption.
    """

    def inert(value: Any) -> Any:
        return f"'{value}" if isinstance(value, str) and FORMULA.match(value) else value

    return table.map(inert).rename(columns=inert).to_csv(index=False, float_format="%.6g", lineterminator="\n")


def as_markdown(table: pd.DataFrame, caption: str = "") -> str:
    def text(cell: str) -> str:
        escaped = re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", cell)
        return f"**{escaped}**" if isinstance(cell, Bold) else escaped

    head, *body = (list(map(text, row)) for row in cells(table))
    rows = "".join(f"| {' | '.join(row)} |\n" for row in (head, ["---"] * len(head), *body))
    return rows + (caption and f"\n{text(caption)}\n")


def _in_latex(cell: str) -> str:
    escaped = cell.translate(str.maketrans(_LATEX))
    return rf"\textbf{{{escaped}}}" if isinstance(cell, Bold) else escaped


def _latex_heading(heading: str) -> str:
    lines = list(map(_in_latex, textwrap.wrap(heading, LONGEST_HEADING, break_long_words=False)))
    return r"\shortstack[l]{" + r"\\".join(lines) + "}" if len(lines) > 1 else _in_latex(heading)


def beyond_pdflatex(text: str) -> str:
    """Its characters that pdfLaTeX cannot set without a package."""
    plain = re.compile(f"[ -~\n]|[A-Za-z][{ACCENTS}]")
    return "".join(own for own in dict.fromkeys(text) if not plain.fullmatch(unicodedata.normalize("NFD", own)))


def as_latex(table: pd.DataFrame, caption: str = "") -> str:
    """It needs no package, or else its first line says what it needs. The caption is a comment, to copy."""
    headings, *rows = cells(table)
    head = " & ".join(map(_latex_heading, headings)) + r" \\"
    body = [" & ".join(map(_in_latex, row)) + r" \\" for row in rows]
    sides = "".join("r" if pd.api.types.is_numeric_dtype(kind) else "l" for kind in table.dtypes)
    lines = [rf"\begin{{tabular}}{{{sides}}}", r"\hline", head, r"\hline", *body, r"\hline", r"\end{tabular}"]
    comments = [rf"% \caption{{{_in_latex(' '.join(caption.split()))}}}"] if caption else []
    if others := beyond_pdflatex("\n".join(lines)):
        comments.insert(
            0, f"% Needs XeLaTeX or LuaLaTeX, and fontspec with a font that has these characters: {others}"
        )
    return "\n".join([*comments, *lines, ""])


FORMATS = {"csv": as_csv, "md": as_markdown, "tex": as_latex}
