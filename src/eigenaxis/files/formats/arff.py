"""Weka's ARFF: declared attributes, and then rows that are dense or sparse."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import polars as pl
import pyarrow as pa

from eigenaxis.errors import EigenaxisError
from eigenaxis.files.cells import Spelling
from eigenaxis.files.formats.typed import Typed, converted
from eigenaxis.files.parsing.text_file import TextFile
from eigenaxis.files.read_options import ReadOptions
from eigenaxis.files.roles import Role, unique_names
from eigenaxis.files.stored import Stored

_PIECE_CELLS = 1 << 19
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
_NUMERIC = re.compile(r"numeric|real|integer", re.IGNORECASE)
# A value, or a remark that runs to the end of the line. A row's weight, in braces, is neither.
_TOKEN = re.compile(rf"{_QUOTED}|(?<!\w)%.*|[^\s,{{}}]+")
_WEIGHT = re.compile(r",\s*\{\s*[\d.]+\s*\}$")
_IS_PLAIN = re.compile(r"[^'\"%{\s]*").fullmatch
Lines = Iterator[tuple[int, str]]


class _Attribute(NamedTuple):
    name: str
    kind: str

    @property
    def zero(self) -> str:
        """What a sparse row leaves out: the number 0, or the first category."""
        if self.kind.startswith("{"):
            return next(iter(_tokens(self.kind)), "?")
        return "0" if _NUMERIC.match(self.kind) else "?"


def read_arff(stored: Stored, options: ReadOptions) -> Typed:
    """Nominal attributes are labels, even where their categories are written as numbers."""
    text = TextFile(stored, options.encoding)
    lines = _lines(text)
    attributes = _attributes(lines, text)
    typed = converted(_pieces(lines, attributes, text))
    if not typed.n_rows:
        raise EigenaxisError("formats.arff_no_data", file=text.name)
    typed.roles = {name: Role.NOMINAL for name, kind in attributes if kind.startswith("{")}
    return typed


def _lines(text: TextFile) -> Lines:
    blocks = (block.decode("utf-8-sig", "replace") for block in text.blocks(1 << 20))
    lines = (line.strip() for block in blocks for line in block.removesuffix("\n").split("\n"))
    return ((number, line) for number, line in enumerate(lines, 1) if line and line[0] != "%")


def _attributes(lines: Lines, text: TextFile) -> list[_Attribute]:
    declared: list[re.Match[str]] = []
    for number, line in lines:
        if line.lower().startswith("@data") and declared:
            names, _ = unique_names([_unquoted(match[1]) for match in declared])
            return [_Attribute(name, match[2]) for name, match in zip(names, declared, strict=True)]
        if match := _ATTRIBUTE.match(line):
            if match[2].lower().startswith("relational"):
                raise EigenaxisError("formats.arff_relational", place=text.place(number))
            declared.append(match)
    raise EigenaxisError("formats.arff_no_data", file=text.name)


def _pieces(lines: Lines, attributes: list[_Attribute], text: TextFile) -> Iterator[Any]:
    zeros = [attribute.zero for attribute in attributes]
    while some := list(islice(lines, max(16, _PIECE_CELLS // len(attributes)))):
        rows = []
        for number, line in some:
            if (cells := _cells(line, zeros)) is None:
                place = text.place(number)
                raise EigenaxisError("formats.arff_row", place=place, width=len(zeros))
            rows.append(cells)
        columns = {}
        for (name, kind), texts in zip(attributes, zip(*rows, strict=True), strict=True):
            if not _NUMERIC.match(kind):
                columns[name] = pa.array([None if t == "?" else t for t in texts], pa.string())
                continue
            values, strays = Spelling().parse(pl.Series(texts))
            if len(strays):
                cell, place = texts[strays[0]], text.place(some[strays[0]][0])
                raise EigenaxisError("formats.arff_number", name=name, cell=cell, place=place)
            columns[name] = pa.array(values, from_pandas=True)
        yield pa.table(columns)


def _cells(line: str, zeros: list[str]) -> list[str] | None:
    """One for each attribute; None if the line has too many, too few, or bad positions."""
    tokens = line.rstrip(",").split(",") if _IS_PLAIN(line) else _tokens(_WEIGHT.sub("", line))
    if not line.startswith("{"):
        return tokens if len(tokens) == len(zeros) else None
    cells, positions = zeros.copy(), tokens[::2]
    if len(tokens) % 2 or not all(at.isdecimal() and int(at) < len(cells) for at in positions):
        return None
    for at, cell in zip(positions, tokens[1::2], strict=True):
        cells[int(at)] = cell
    return cells


def _tokens(line: str) -> list[str]:
    return [_unquoted(token) for token in _TOKEN.findall(line) if token[0] != "%"]


def _unquoted(token: str) -> str:
    return re.sub(r"\\(.)", r"\1", token[1:-1]) if token[0] in "'\"" else token
