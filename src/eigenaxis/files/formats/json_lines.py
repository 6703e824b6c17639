"""JSON lines: an object on each line, or a list of numbers."""

import codecs
import re
from bisect import bisect
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
from pyarrow import json

from eigenaxis.errors import EigenaxisError
from eigenaxis.files.formats.typed import Typed, converted
from eigenaxis.files.parsing.text_file import TextFile
from eigenaxis.files.read_options import ReadOptions
from eigenaxis.files.stored import Stored

BLOCK_BYTES = 8 << 20
_REMARK = re.compile(rb"\n(?:#|//|```).*")
_TEXT_OR_NAN = re.compile(rb'("(?:[^"\\]++|\\.)*+")|NaN')


def read_json_lines(stored: Stored, options: ReadOptions) -> Typed:
    """A key may first appear on any line. Those of nested objects are joined with dots."""
    try:
        return converted(_pieces(TextFile(stored, options.encoding)))
    except pa.ArrowTypeError as error:
        raise EigenaxisError("formats.json_line", place=stored.name, reason=str(error)) from error


def _pieces(text: TextFile) -> Iterator[Any]:
    first_line = 1
    for block in text.blocks(BLOCK_BYTES):
        block = block.removeprefix(codecs.BOM_UTF8)
        block = _REMARK.sub(b"\n", b"\n" + block)[1:]
        if re.match(rb"\s*\[", block):
            block = re.sub(rb"(?m)^.*\S", rb'{"x":\g<0>}', block)
        if b"NaN" in block:  # As Python writes a missing number.
            block = _TEXT_OR_NAN.sub(lambda found: found[1] or b"null", block)
        try:
            piece = _parse(block)
        except pa.ArrowInvalid as error:
            lines = block.splitlines(keepends=True)
            good = bisect(range(len(lines)), False, key=lambda n: _fails(b"".join(lines[: n + 1])))
            reason = str(error).removeprefix("JSON parse error: ").partition(" in row ")[0]
            place = text.place(first_line + good)
            raise EigenaxisError("formats.json_line", place=place, reason=reason) from error
        yield piece
        first_line += block.count(b"\n")


def _fails(block: bytes) -> bool:
    try:
        _parse(block)
    except pa.ArrowInvalid:
        return True
    return False


def _parse(block: bytes) -> Any:
    if block.isspace():
        return pa.table({})
    whole = json.ReadOptions(block_size=len(block) + 1)
    piece = json.read_json(pa.BufferReader(block), whole)
    # Arrow takes some texts for times, but a label stays as it was written.
    if times := [(f.name, pa.string()) for f in piece.schema if pa.types.is_timestamp(f.type)]:
        as_text = json.ParseOptions(explicit_schema=pa.schema(times))
        piece = json.read_json(pa.BufferReader(block), whole, as_text).select(piece.column_names)
    while any(map(pa.types.is_struct, piece.schema.types)):
        piece = piece.flatten()
    return piece
