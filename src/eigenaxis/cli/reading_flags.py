"""The flags that say how a file is read: one for each field of `ReadOptions`."""

from typing import Any

import click

from eigenaxis.cli.flags import Decorator, ReadingOption, all_of, listed


def _reading(flag: str, text: str, **more: Any) -> Decorator[Any]:
    return click.option(flag, cls=ReadingOption, help=text, default=None, **more)


_COUNT: dict[str, Any] = {"type": click.IntRange(0), "metavar": "N"}
reading = all_of(
    _reading("--sheet", "A worksheet, by name or by number from 1.", metavar="NAME"),
    _reading("--layer", "The layer of an .h5ad file to read in place of X.", metavar="NAME"),
    _reading("--variable", "The field of a NetCDF file that has several.", metavar="NAME"),
    _reading("--transpose/--no-transpose", "Samples are the file's columns, not its rows."),
    _reading("--metadata", "A table of labels to join by the rows' names.", metavar="FILE"),
    _reading("--separator", "One character, tab, space or whitespace.", metavar="MARK"),
    _reading("--decimal", "The decimal mark: '.' or ','.", metavar="MARK"),
    _reading("--thousands", "The mark between groups of digits; '' for none.", metavar="MARK"),
    _reading("--encoding", "Such as utf-8, cp949 or cp1252.", metavar="NAME"),
    _reading("--header/--no-header", "Whether a row names the columns."),
    _reading("--skip-rows", "Lines above the header.", **_COUNT),
    _reading("--units-rows", "Rows between the header and the data.", **_COUNT),
    _reading("--skip-footer", "Rows below the data.", **_COUNT),
    listed("--labels", "Columns to keep as text.", cls=ReadingOption),
    listed("--numeric", "Columns to read as numbers.", cls=ReadingOption),
    listed("--missing-markers", "Missing cells: -999, or q1=99 for one column.", cls=ReadingOption),
    _reading("--keep-codes", "Fit values such as -999 as numbers.", is_flag=True),
    _reading("--keep-totals/--no-keep-totals", "Keep rows that are totals or averages of others."),
    listed("--exclude-rows", "Rows to leave out, by their labels.", cls=ReadingOption),
)
