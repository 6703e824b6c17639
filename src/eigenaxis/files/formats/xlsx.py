"""What the workbook reader does not tell, found in the XML of an .xlsx or .ods file."""

import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from xml.etree import ElementTree

from eigenaxis.files.part import Layout
from eigenaxis.wording import Note

_ERROR_VALUE = re.compile(rb"(?<=v>)#[A-Z_]+!?(?=</)")
_HIDDEN_ROW = re.compile(
    rb'<(?:\w+:)?row (?=[^>]*\bhidden="(?:1|true)")[^>]*\br="(\d+)"[^>]*(?<!/)>'
)
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
# The end of a formula, and any value that was saved with it.
_FORMULA = re.compile(rb"(?:</f>|<f [^>]*/>)\s*(?:<v>([^<]+)</v>|(<is>))?")
_TEXT_FORMULA = re.compile(rb't="str"[^>]*>\s*<f[^>]*(?:/>|>[^<]*</f>)\s*<v(?:></v>|\s*/>)')


def with_plain_errors(content: bytes) -> bytes:
    """The workbook with #N/A for the newer errors, such as #SPILL!, which the reader refuses."""
    copy = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as book, zipfile.ZipFile(copy, "w") as mended:
        for name in book.namelist():
            data = book.read(name)
            mended.writestr(name, _ERROR_VALUE.sub(b"#N/A", data) if "sheets/" in name else data)
    return copy.getvalue()


def notes_on_sheet(content: bytes, layout: Layout) -> list[Note]:
    """Hidden rows, which are read like any others, and formulas that were never calculated."""
    xml, notes = sheet_xml(content, layout.sheet), []
    marked = _HIDDEN_ROW.findall(xml) if b"hidden=" in xml else ()
    rows = map(int, marked) if xml else _hidden_in_ods(content, layout.sheet)
    if hidden := [row for row in rows if row >= (layout.first_data_line or 0)]:
        notes.append(Note("formats.hidden_rows", {"numbers": hidden[:100], "count": len(hidden)}))
    saved = [b"".join(found) for found in _FORMULA.findall(xml)] if b"<f" in xml else []
    if count := saved.count(b"") and saved.count(b"") - len(_TEXT_FORMULA.findall(xml)):
        notes.append(Note("formats.uncalculated", {"count": count}))
    # Some programs that write workbooks save 0 for each formula instead.
    elif len(saved) > 2 and set(saved) == {b"0"}:
        notes.append(Note("formats.zero_formulas", {"count": len(saved)}))
    return notes


def _hidden_in_ods(content: bytes, sheet: str | None) -> Iterator[int]:
    xml, start = b"", 1
    with suppress(zipfile.BadZipFile, KeyError), zipfile.ZipFile(io.BytesIO(content)) as book:
        xml = book.read("content.xml")
    for table in ElementTree.fromstring(xml).iter(f"{_ODS}table") if b":visibility" in xml else ():
        for row in table.iter(f"{_ODS}table-row") if table.get(f"{_ODS}name") == sheet else ():
            stop = start + int(row.get(f"{_ODS}number-rows-repeated", 1))
            if row.get(f"{_ODS}visibility", "visible") != "visible" and any(row.itertext()):
                yield from range(start, stop)
            start = stop


def sheet_xml(content: bytes, sheet: str | None) -> bytes:
    """Empty for a workbook in another format, such as .xls or .ods."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as book:
            sheets = ElementTree.fromstring(book.read("xl/workbook.xml")).iterfind(".//{*}sheet")
            (own,) = (found.attrib for found in sheets if found.get("name") == sheet)
            (link,) = (value for key, value in own.items() if key.endswith("}id"))
            links = ElementTree.fromstring(book.read("xl/_rels/workbook.xml.rels"))
            (target,) = (found.attrib["Target"] for found in links if found.get("Id") == link)
            return book.read(target[1:] if target.startswith("/") else f"xl/{target}")
    except (zipfile.BadZipFile, KeyError, ValueError, ElementTree.ParseError):
        return b""
