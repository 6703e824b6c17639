"""What the command prints about a model and about a table."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from eigenaxis.analysis.loadings import leading_variables
from eigenaxis.files.roles import Role
from eigenaxis.model import Model
from eigenaxis.names import component_names
from eigenaxis.stats.moments import divisor_name
from eigenaxis.views.phrasing import format_number, format_share
from eigenaxis.views.terminal import Terminal
from eigenaxis.wording import Note

if TYPE_CHECKING:
    from eigenaxis.analysis.imputation.contents import Contents
    from eigenaxis.files.part import Layout
    from eigenaxis.files.table import Table

_MAX_COMPONENTS, MAX_DESCRIBED_COMPONENTS = 10, 5
_MAX_COLUMNS, _MAX_FORMATS = 60, 3
_MAX_NAME_LENGTH = 48
_WIDTH_OF_FIGURES = 53
_LEFT_OUT = (
    "fit.rows_dropped fit.constant_columns fit.labels fit.excluded outliers.left_out "
    "imputing.empty_columns files.extra_columns files.titles files.units files.footnotes "
    "files.first_total files.last_total files.totals files.excluded_rows files.codes_row "
    "files.unturned"
)
_ON_INCOMPLETE_ROWS = (
    "fit.rows_dropped",
    "formats.incomplete_rows",
    "formats.incomplete_row_numbers",
)
_METHOD = "fit.weighted files.transposed outliers.none_left_out imputing"
# A note goes by its code, or else by its area. One that has no topic is a remark.
_TOPICS = {
    **dict.fromkeys([*_LEFT_OUT.split(), *_ON_INCOMPLETE_ROWS, *Role], "left_out"),
    **dict.fromkeys(_METHOD.split(), "method"),
    **dict.fromkeys(["files.sheet", "files.joined_header", "formats.member"], "analysed"),
    Role.METADATA: "metadata",
    "fit.chose_to_standardize": "scaling",
    "choosing": "components",
}


def remarks(notes: Iterable[Note]) -> list[Note]:
    """The notes that a summary does not show: how the text was parsed, and advice."""
    return [note for note in notes if _topic(note) is None]


def show_model(terminal: Terminal, model: Model, files: Sequence[str]) -> None:
    """What was analysed and left out, the eigenvalues, and the leading variables."""
    terminal.facts(terminal.say("title", files=files), model_facts(terminal, model))
    _show_eigenvalues(terminal, model)
    _show_leading_variables(terminal, model)


def model_facts(terminal: Terminal, model: Model) -> dict[str, list[str]]:
    """Sentences on how a model was made, by topic."""
    say = terminal.say
    is_weighted = model.provenance.weights_column is not None
    rows = say("weighted_rows" if is_weighted else "rows", count=model.n_rows or 0)
    empty = set(model.empty_columns)
    names = [short_name(name) for at, name in enumerate(model.column_names) if at not in empty]
    treatment = "standardised" if model.standardized else "centred"
    share, total = format_share(model.variance_ratio.sum()), format_number(model.total_variance)
    facts = {
        "scaling": [],
        "analysed": [say("shape", rows=rows, count=len(names), columns=names)],
        "metadata": [],
        "left_out": [],
        "method": [say("log1p")] * model.log1p + [say(treatment, divisor=divisor_name(model.ddof))],
        "components": [],
    }
    for note in sorted(model.notes, key=lambda note: note.code not in _ON_INCOMPLETE_ROWS):
        if topic := _topic(note):
            facts[topic].append(note.with_flags(terminal.lang))
    if not facts["components"]:
        facts["components"].append(say("kept", count=model.n_components, share=share, total=total))
    facts["method"] += [say("calibrated")] * (model.calibration is not None)
    return facts


def _topic(note: Note) -> str | None:
    return _TOPICS.get(note.code) or _TOPICS.get(note.code.partition(".")[0])


def _show_eigenvalues(terminal: Terminal, model: Model) -> None:
    shares = model.variance_ratio[:_MAX_COMPONENTS]
    room = max(terminal.width - _WIDTH_OF_FIGURES, 0)
    bars = [terminal.bar(share / shares[0], room) for share in shares]
    eigenvalues = [format_number(value, padded=True) for value in model.variances[: len(shares)]]
    figures = eigenvalues, map(format_share, shares), map(format_share, shares.cumsum())
    headings = [*map(terminal.say, ("component", "eigenvalue", "share", "cumulative")), ""]
    terminal.table(
        headings, zip(component_names(len(shares)), *figures, bars, strict=True), "tnnnb"
    )
    terminal.more("more_components", model.n_components - len(shares))


def _show_leading_variables(terminal: Terminal, model: Model) -> None:
    count = min(model.n_components, MAX_DESCRIBED_COMPONENTS)
    leaders = leading_variables(model.truncate(count))
    rows = [
        ("" if at else component, short_name(name), f"{coefficient:+.3f}", f"{correlation:+z.2f}")
        for component, variables in zip(component_names(count), leaders, strict=True)
        for at, (name, coefficient, correlation, _) in enumerate(variables)
    ]
    headings = [*map(terminal.say, ("component", "leading", "coefficient", "correlation"))]
    terminal.table(headings, rows, "ttnn")


def show_reading(
    terminal: Terminal, table: "Table", contents: "Contents", more: Sequence[Note] = ()
) -> None:
    """How a table is read, and what its numeric columns hold."""
    say, notes = terminal.say, [*table.notes, *more]
    formats = dict.fromkeys(_format(terminal, layout) for layout in table.layouts)
    rows, holes = say("rows", count=contents.count), int(contents.holes.sum())
    missing = say("missing_cells", count=holes, complete=contents.n_complete, rows=contents.count)
    facts = {
        "format": list(formats)[:_MAX_FORMATS],
        "size": [say("numeric_shape", rows=rows, count=len(contents.columns))],
        "missing": [missing] if holes else [],
        "metadata": [],
        "left_out": [],
        "assumed": [],
    }
    for note in notes:
        topic = "missing" if note.code in _ON_INCOMPLETE_ROWS else _topic(note) or ""
        facts.get(topic, facts["assumed"]).append(note.with_flags(terminal.lang))
    terminal.facts(say("reading_title", files=file_names(table)), facts)
    if contents.columns:
        _show_columns(terminal, contents)


def _format(terminal: Terminal, layout: "Layout") -> str:
    blank = {"\t": "tab", " ": "blanks", "whitespace": "blanks"}.get(layout.separator or "")
    separator = terminal.say(blank) if blank else f"'{layout.separator}'"
    kind = terminal.say(f"format_{layout.format}", **vars(layout) | {"separator": separator})
    if layout.first_data_line is None:
        return kind
    lines = "header_and_data" if layout.header_line else "data_alone"
    return f"{kind}. {terminal.say(lines, header=layout.header_line, first=layout.first_data_line)}"


def _show_columns(terminal: Terminal, contents: "Contents") -> None:
    rows = [
        (
            short_name(name),
            *(
                format_number(values[at], 6)
                for values in (contents.mean, contents.least, contents.most)
            ),
            f"{contents.holes[at]:,}",
        )
        for at, name in enumerate(contents.columns[:_MAX_COLUMNS])
    ]
    headings = [*map(terminal.say, ("column", "mean", "minimum", "maximum", "missing"))]
    terminal.table(headings, rows, "tnnnn")
    terminal.more("more_columns", len(contents.columns) - len(rows))


def file_names(table: "Table") -> list[str]:
    """The table's files, as the user named them."""
    return [layout.file for layout in table.layouts]


def short_name(name: str) -> str:
    """A name on one line, without the middle of a very long one."""
    name, half = " ".join(name.split()), _MAX_NAME_LENGTH // 2
    return name if len(name) <= _MAX_NAME_LENGTH else f"{name[:half]}…{name[1 - half :]}"
