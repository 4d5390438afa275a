"""Tables in LaTeX. A file compiles alone, and can be \\input into a document that loads booktabs."""

from collections.abc import Iterator
from itertools import groupby

from sr360.report.tables.table import TIES, Cell, Table

# Past this many columns of figures, a table spans both columns of a page. Past twice as many, each interval goes
# under its mean.
NARROW = 3
SYMBOLS = {sign: f"\\{sign}" for sign in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\`{}",
    "[": "{[}",  # after a line break, it would start an argument; so would the star
    "*": "{*}",
    "-": "-{}",
    "×": r"$\times$",
    "±": r"$\pm$",
    "≥": r"$\geq$",
    "∞": r"$\infty$",
    "δ": r"$\delta$",
    "°": r"$^\circ$",
    "†": r"$\dagger$",
    "–": "--",
    "−": "$-$",
}
# The letters of Latin-1 that LaTeX's default font can set.
ACCENTED = set(map(chr, range(0xC0, 0x100))) - set("ÐÞðþ÷")
FORMS = {"best": r"\textbf{%s}", "second": r"\underline{%s}"} | {
    tie: rf"%s\textsuperscript{{{sign}}}" for tie, sign in TIES.items()
}
OPENING = r"""% Compiles alone, or with \input in a document that loads booktabs.
\expandafter\ifx\csname @nodocument\endcsname\relax
  \def\srOpen{}\def\srClose{}
\else
  \def\srOpen{\documentclass{article}\usepackage{booktabs}\pagestyle{empty}\textwidth=175mm\oddsidemargin=-5mm
    \begin{document}}\def\srClose{\end{document}}
\fi
\srOpen
% pdfLaTeX shows the code of a letter that it has no font for.
\ifdefined\Umathcode\def\srLetter#1#2{\symbol{"#1}}\else\def\srLetter#1#2{[U+#1]}\fi
"""


def _character(character: str) -> str:
    if character in SYMBOLS:
        return SYMBOLS[character]
    if " " <= character <= "~" or character in ACCENTED:
        return character
    return rf"\srLetter{{{ord(character):04X}}}{{{character if character.isprintable() else ''}}}"


def _text(text: str) -> str:
    return "".join(map(_character, " ".join(text.split())))


def _raised(mark: str) -> str:
    return rf"\textsuperscript{{{mark}}}" if mark else ""


def _cell(cell: Cell, stacked: bool) -> str:
    figure = FORMS.get(cell.place, "%s") % _text(cell.text) + _raised(cell.mark)
    if not cell.margin_text:
        return figure
    margin = rf"{{\tiny$\pm${cell.margin_text}}}"
    return (
        rf"\begin{{tabular}}[t]{{@{{}}r@{{}}}}{figure}\\[-2.5pt]{margin}\end{{tabular}}" if stacked else figure + margin
    )


def _heading(text: str) -> str:
    """The unit goes on a line of its own."""
    return r"\shortstack{%s}" % _text(text).replace(" (", r"\\(")  # noqa: UP031


def _group_lines(table: Table) -> Iterator[str]:
    titles, rules, first = [], [], 1
    for group, columns in groupby(table.columns, lambda column: column.group):
        count = len(list(columns))
        titles.append(rf"\multicolumn{{{count}}}{{c}}{{{_text(group)}}}")
        rules += [rf"\cmidrule(lr){{{first}-{first + count - 1}}}"] if group else []
        first += count
    if rules:
        yield " & ".join(titles) + r" \\"
        yield "".join(rules)


def _table_lines(table: Table) -> Iterator[str]:
    figures = sum(not column.is_words for column in table.columns)
    kind = "table*" if figures > NARROW else "table"
    yield rf"\begin{{{kind}}}[t]"
    yield r"\centering\footnotesize\tabcolsep=3pt"
    yield rf"\caption{{{_text(table.title)}}}\smallskip"
    yield rf"\begin{{tabular}}{{@{{}}{''.join('l' if column.is_words else 'r' for column in table.columns)}@{{}}}}"
    yield r"\toprule"
    yield from _group_lines(table)
    yield " & ".join(_heading(column.heading) for column in table.columns) + r" \\"
    yield r"\midrule"
    for row in table.rows:
        yield " & ".join(f"{{{_cell(cell, stacked=figures > 2 * NARROW)}}}" for cell in row) + r" \\"
    yield r"\bottomrule"
    yield r"\end{tabular}"
    notes = " ".join(_raised(note.mark) + _text(note.text) for note in table.footnotes)
    yield rf"\par\smallskip\parbox{{\linewidth}}{{\scriptsize\raggedright {notes}}}"
    yield rf"\end{{{kind}}}"


def as_latex(*tables: Table) -> str:
    return OPENING + "".join(f"{line}\n" for table in tables for line in _table_lines(table)) + "\\srClose\n"
