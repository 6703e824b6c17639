"""What a ZIP archive holds: a workbook, NumPy arrays, a table's file, or something else."""

import re
import zipfile
from pathlib import PurePosixPath

from eigenaxis.errors import EigenaxisError
from eigenaxis.files.formats.npy import read_header
from eigenaxis.files.signatures import not_read
from eigenaxis.files.stored import Stored
from eigenaxis.wording import Note

_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
# A member that gives the format away, and the phrase that says what to do.
_NOT_READ = {
    r"word/document\.xml": ("Word", "copy"),
    r"ppt/presentation\.xml": ("PowerPoint", "copy"),
    r"Contents/content\.hpf": ("HWPX", "copy"),
    r"Index/Document\.iwa": ("Apple Numbers", "export"),
    r"[^/]+/data\.pkl": ("PyTorch", "load"),
    r"(?:.*/)?(?:\.zarray|zarr\.json)": ("Zarr", "load"),
}
_TABLE = re.compile(
    r"\.(csv|tsv|tab|dat|data|xls[xmb]?|ods|parquet|pq|arrow|feather|npy|jsonl|ndjson|arff|z?sav"
    r"|por|dta|sas7bdat|xpt)(\.(gz|bz2|xz))?$",
    re.IGNORECASE,
)
_DECODABLE = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)


def enter_table(stored: Stored, wanted: str | int | None) -> tuple[str | None, list[Note]]:
    """Make `stored` stand for the archive's table, unless the archive is a workbook.

    Returns the member's name, or None for a workbook, and a note if there were others.
    """
    with stored.uncompressed().open() as file, zipfile.ZipFile(file) as archive:
        members = {info.filename: info for info in archive.infolist() if _is_content(info)}
        if _WORKBOOK_PARTS & members.keys():
            return None, []
        _refuse_other_formats(archive.namelist(), stored.name)
        if any(i.flag_bits & 1 or i.compress_type not in _DECODABLE for i in members.values()):
            raise EigenaxisError("formats.zip_locked", file=stored.name)
        if members and all(name.endswith(".npy") for name in members):
            tables = [name for name in members if _is_matrix(archive, name, stored.name)]
        else:
            tables = list(filter(_TABLE.search, members)) or list(members)
    named = [name for name in members if wanted in (name, *_short_names(name))]
    if len(found := named or tables) != 1:
        code = "formats.several_tables" if found else "formats.no_table_inside"
        names = [name.removesuffix(".npy") for name in found or members]
        raise EigenaxisError(code, file=stored.name, names=names, count=len(names))
    stored.enter(found[0])
    others = [name.removesuffix(".npy") for name in members if name != found[0]]
    facts = {"member": found[0].removesuffix(".npy"), "others": others}
    is_named_sheet = wanted is not None and not named
    if is_named_sheet and not re.search(r"\.(xls[xmb]?|ods)$", found[0], re.IGNORECASE):
        names = [name.removesuffix(".npy") for name in members]
        raise EigenaxisError("formats.no_such_member", file=stored.name, wanted=wanted, names=names)
    return found[0], [Note("formats.member", facts)] if others and not named else []


def _short_names(member: str) -> tuple[str, str]:
    return PurePosixPath(member).name, PurePosixPath(member).stem


def _is_content(info: zipfile.ZipInfo) -> bool:
    """As opposed to a folder, or what macOS adds."""
    parts = PurePosixPath(info.filename).parts
    return not (info.is_dir() or "__MACOSX" in parts or "".join(parts[-1:]).startswith("."))


def _refuse_other_formats(names: list[str], file: str) -> None:
    if "eigenaxis.json" in names:
        raise EigenaxisError("formats.saved_model", file=file)
    if {"format.npy", "data.npy", "shape.npy"} <= set(names):
        raise EigenaxisError("formats.sparse_npz", file=file)
    for member, (name, remedy) in _NOT_READ.items():
        if any(map(re.compile(member).fullmatch, names)):
            raise not_read(file, name, remedy)


def _is_matrix(archive: zipfile.ZipFile, member: str, name: str) -> bool:
    with archive.open(member) as file:
        shape, _, dtype = read_header(file, name)
    return len(shape) == 2 and dtype.kind in "biuf"
