"""Recognising a format by a file's first bytes: those that are read, and others by name."""

import io
import json
import re
from typing import IO

from eigenaxis.errors import EigenaxisError, Phrase
from eigenaxis.files.stored import Stored

_BINARY_BYTES, _TEXT_BYTES, _LINE_BYTES = 1 << 10, 1 << 18, 32 << 20
_TEXT_START = rb"(?:\xef\xbb\xbf)?\s*+"
_READ = {
    "parquet": rb"PAR1",
    "arrow": rb"ARROW1|\xff\xff\xff\xff",
    "netcdf": rb"CDF[\x01\x02\x05]",
    "npy": rb"\x93NUMPY",
    "zip": rb"PK(?:\x03\x04|\x05\x06)",
    "workbook": rb"\xd0\xcf\x11\xe0",
    "spss": rb"\$FL[23]",
    "spss_portable": rb".{40}ASCII SPSS PORT FILE",
    "stata": rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01",
    "sas": rb"\x00{12}\xc2\xea\x81\x60",
    "xport": rb"HEADER RECORD\*{7}LIB",
}
# HDF5 may keep its attributes anywhere, so here the name counts too.
_IN_HDF5 = {
    "h5ad": (r"\.h5ad\b", rb"encoding-type"),
    "netcdf": (r"\.(nc4?|cdf)\b", rb"_NCProperties|_Netcdf4"),
}
_ARFF = _TEXT_START + rb"(?:%[^\r\n]*+\s*+)*+(?i:@relation)\s"
# After any remarks, the start of an object, of a list of them or of lists, or of a list of numbers.
_REMARKS = rb"(?:(?:#|//|```)[^\r\n]*+\s*+)*+"
_JSON = (
    _TEXT_START
    + _REMARKS
    + rb'(?:\{\s*"[^"]*"\s*:|\[\s*(?:[\[{]|[-+\d.eE]+\s*,\s*[-+\d.eE]+\s*[,\]]))'
)
# By the phrase that says what to do about them.
_NOT_READ = {
    "load": {
        "HDF5": rb"\x89HDF\r\n",
        "HDF4": rb"\x0e\x03\x13\x01",
        "GRIB": rb"GRIB.{3}[\x01\x02]",
        "MATLAB": rb"MATLAB \d\.\d MAT-file",
        "pickle": rb"\x80[\x02\x03][]}()cX]|\x80[\x04\x05]\x95",
        "safetensors": rb'.{4}\x00{4}\{"',
        "Matrix Market": rb"%%MatrixMarket",
        "LIBSVM": rb"(?:[-+\d.]++(?: qid:\d++)?(?: \d++:[-+\d.eE]++){2,}+ *\r?\n){2}",
        "IDL": rb"SR\x00[\x04\x06]",
        "VCF": rb"##fileformat=VCF",
        "PLINK": rb"\x6c\x1b[\x00\x01]",
        "FCS": rb"FCS\d\.\d {4}",
        "FITS": rb"SIMPLE  = {20}T",
        "JCAMP-DX": rb"##TITLE\s*=.*##JCAMP",
    },
    "export": {
        "R (.rds)": rb"[XB]\n\x00\x00\x00[\x02\x03]",
        "R (.RData)": rb"RD[XAB][23]\n",
        "SQLite": rb"SQLite format 3\x00",
        "DuckDB": rb".{8}DUCK.\x00",
        "Access": rb"\x00\x01\x00\x00Standard (?:Jet|ACE) DB",
        "dBase": rb"[\x03\x30\x83].[\x01-\x0c][\x01-\x1f].{8}\x00\x00",
        "ORC": rb"ORC[\x00-\x1f]|ORC.[\x00-\x08]",
        "Avro": rb"Obj\x01",
        "Feather 1": rb"FEA1",
        "SAS CPORT": rb"\*\*COMPRESSED\*\*",
        "SAS catalog": rb"\x00{12}\xc2\xea\x81\x63",
        "JMP": rb"\xff\xff\x00\x00[\x03\x07]\x00\x00\x00",
    },
    "resave": {
        "HTML": _TEXT_START + rb"(?i:<!doctype html|<(?:html|head|meta|table|style)[\s>])",
        "XML": _TEXT_START + rb"<\?xml",
    },
    "copy": {
        "PDF": rb"%PDF-",
        "RTF": rb"\{\\rtf",
        "PNG": rb"\x89PNG",
        "JPEG": rb"\xff\xd8\xff",
        "GIF": rb"GIF8[79]a",
        "TIFF": rb"II\*\x00|MM\x00\*",
    },
    "unpack": {
        "tar": rb".{257}ustar[\x00 ]",
        "7-Zip": rb"7z\xbc\xaf",
        "RAR": rb"Rar!\x1a\x07",
        "Zstandard": rb"\x28\xb5\x2f\xfd",
        "LZ4": rb"\x04\x22\x4d\x18",
        "compress (.Z)": rb"\x1f\x9d",
    },
    "fetch": {"Git LFS": rb"version https://git-lfs"},
}


def format_of(stored: Stored) -> str:
    """The name of a format that is read. Whatever has no signature is "text".

    Raises:
        EigenaxisError: For a well-known format that is not read.
    """
    start = stored.head(_BINARY_BYTES)
    for kind, signature in _READ.items():
        if re.match(signature, start, re.DOTALL):
            return kind
    start = stored.head(_TEXT_BYTES)
    for kind, (suffix, mark) in _IN_HDF5.items() if start.startswith(b"\x89HDF\r\n") else ():
        if re.search(suffix, stored.name, re.IGNORECASE) or re.search(mark, start):
            return kind
    encoding = "utf-16" if start.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"
    start = start.decode(encoding, "replace").encode() if encoding == "utf-16" else start
    if re.match(_ARFF, start):
        return "arff"
    if re.match(_JSON, start):
        with stored.open() as file:
            return _kind_of_json(io.TextIOWrapper(file, encoding, "replace"), stored.name)
    for remedy, signatures in _NOT_READ.items():
        for name, signature in signatures.items():
            if re.match(signature, start, re.DOTALL):
                raise not_read(stored.name, name, remedy)
    return "text"


def not_read(file: str, name: str, remedy: str) -> EigenaxisError:
    """The error for a format that is known, and what to do instead."""
    return EigenaxisError(
        "formats.not_read", file=file, name=name, remedy=Phrase(f"formats.{remedy}")
    )


def _kind_of_json(file: IO[str], name: str) -> str:
    """Lines of it, or one line of metadata above a text table. A single document is refused."""
    lines = (line.strip() for line in iter(lambda: file.readline(_LINE_BYTES), "") if line.strip())
    lines = (line for line in lines if not line.startswith(("#", "//", "```")))
    first, second = next(lines), next(lines, "")
    try:
        value = json.loads(first)
    except (ValueError, RecursionError):
        raise EigenaxisError("formats.json_document", file=name) from None
    if second:
        return "json_lines" if second.startswith(("{", "[")) else "text"
    if isinstance(value, dict) and re.search(r"\.(jsonl|ndjson)", name, re.IGNORECASE):
        return "json_lines"
    raise EigenaxisError("formats.json_document", file=name)
