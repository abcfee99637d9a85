"""Summaries as plain text, Markdown and LaTeX."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

LATEX = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "±": r"$\pm$",
    "×": r"$\times$",
    "–": "--",
    "\n": " ",
}


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]

    def text(self) -> str:
        """In columns, and never cut to the terminal's width."""
        lines = [self.header, *self.rows]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        body = "".join(
            "   ".join(map(str.ljust, line, widths, strict=True)).rstrip() + "\n" for line in lines
        )
        return f"{self.title}\n\n{body}"

    def markdown(self) -> str:
        lines = [self.header, ["---"] * len(self.header), *self.rows]
        body = "".join(f"| {' | '.join(map(_markdown, line))} |\n" for line in lines)
        return f"**{_markdown(self.title)}**\n\n{body}"

    def latex(self, notes: Sequence[str] = ()) -> str:
        header, *rows = (
            " & ".join(map(_latex, line)) + r" \\" for line in (self.header, *self.rows)
        )
        lines = [
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{_latex(' '.join([f'{self.title}.', *notes]))}}}",
            rf"\begin{{tabular}}{{l{'r' * (len(self.header) - 1)}}}",
            *(r"\hline", header, r"\hline", *rows, r"\hline"),
            r"\end{tabular}",
            r"\end{table}",
        ]
        return "\n".join(lines) + "\n"


def as_markdown(tables: Sequence[Table], notes: Sequence[str]) -> str:
    return "\n".join([*(f"{_markdown(note)}\n" for note in notes), *map(Table.markdown, tables)])


def as_latex(tables: Sequence[Table], notes: Sequence[str]) -> str:
    return "\n".join(table.latex(notes) for table in tables)


def _markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&$])", r"\\\1", text.replace("\n", " "))


def _latex(text: str) -> str:
    return text.translate(str.maketrans(LATEX))
