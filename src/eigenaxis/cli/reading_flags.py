"""The flags that say how a file is read: one for each field of `ReadOptions`."""

from typing import Any

import click

from eigenaxis.cli.flags import Decorator, all_of, listed
from eigenaxis.cli.help import ReadingOption


def _reading(flag: str, **more: Any) -> Decorator[Any]:
    return click.option(flag, cls=ReadingOption, default=None, **more)


_COUNT: dict[str, Any] = {"type": click.IntRange(0), "metavar": "N"}
reading = all_of(
    _reading("--sheet", metavar="NAME"),
    _reading("--layer", metavar="NAME"),
    _reading("--variable", metavar="NAME"),
    _reading("--transpose/--no-transpose"),
    _reading("--metadata", metavar="FILE"),
    _reading("--separator", metavar="MARK"),
    _reading("--decimal", metavar="MARK"),
    _reading("--thousands", metavar="MARK"),
    _reading("--encoding", metavar="NAME"),
    _reading("--header/--no-header"),
    _reading("--skip-rows", **_COUNT),
    _reading("--units-rows", **_COUNT),
    _reading("--skip-footer", **_COUNT),
    listed("--labels", cls=ReadingOption),
    listed("--numeric", cls=ReadingOption),
    listed("--missing-markers", cls=ReadingOption),
    _reading("--keep-codes", is_flag=True),
    _reading("--keep-totals/--no-keep-totals"),
    listed("--exclude-rows", cls=ReadingOption),
)
