"""What the command prints about a model and about a table."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from eigenaxis.analysis.loadings import leading_variables
from eigenaxis.display import format_number
from eigenaxis.files.roles import Role
from eigenaxis.model import Model
from eigenaxis.names import component_names
from eigenaxis.stats.moments import divisor_name
from eigenaxis.views.terminal import Terminal
from eigenaxis.wording import Note, format_share

if TYPE_CHECKING:
    from eigenaxis.analysis.imputation.contents import Contents
    from eigenaxis.files.part import Layout
    from eigenaxis.files.table import Table

_MAX_COMPONENTS, MAX_DESCRIBED_COMPONENTS = 10, 5
_MAX_COLUMNS, _MAX_FORMATS = 60, 3
_MAX_NAME_LENGTH, _MAX_LABEL_LENGTH = 48, 80
_MAX_COEFFICIENTS = 5
_WIDTH_OF_FIGURES = 53
_LEFT_OUT = (
    "fit.rows_dropped fit.constant_columns fit.labels fit.excluded outliers.left_out "
    "imputing.empty_columns files.extra_columns files.titles files.units files.footnotes "
    "files.first_total files.last_total files.totals files.excluded_rows "
    "files.unturned"
)
_ON_INCOMPLETE_ROWS = (
    "fit.rows_dropped",
    "formats.incomplete_rows",
    "formats.incomplete_row_numbers",
)
_ON_MISSING_CELLS = (*_ON_INCOMPLETE_ROWS, "files.missing_code")
_METHOD = "fit.weighted files.transposed outliers.none_left_out imputing preprocessing"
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
    empty, top = set(model.empty_columns), model.preprocessing.top_columns
    names = [
        short_name(model.column_names[at])
        for at in top or range(model.n_columns)
        if at not in empty
    ]
    done = model.preprocessing
    treatment = ("standardised" if model.standardized else "centred") if done.centred else "divisor"
    share, total = format_share(model.variance_ratio.sum()), format_number(model.total_variance)
    facts = {
        "scaling": [],
        "analysed": [say("shape", rows=rows, count=len(names), columns=names)],
        "metadata": [],
        "left_out": [],
        "method": [note.text(terminal.lang) for note in done.described()],
        "components": [],
    }
    facts["method"].append(say(treatment, divisor=divisor_name(model.ddof)))
    for note in sorted(model.notes, key=lambda note: note.code not in _ON_INCOMPLETE_ROWS):
        if topic := _topic(note):
            facts[topic].append(note.with_flags(terminal.lang))
    if not facts["components"]:
        kept = "kept" if done.centred else "kept_uncentred"
        facts["components"].append(say(kept, count=model.n_components, share=share, total=total))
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
    leaders: list[list[tuple[str, ...]]]
    if model.preprocessing.centred:
        leaders = [
            [(name, f"{coefficient:+.3f}", f"{r:+z.2f}") for name, coefficient, r, _ in variables]
            for variables in leading_variables(model.truncate(count))
        ]
    else:  # Correlations need centred columns.
        leaders = [_largest_coefficients(model, at) for at in range(count)]
    rows = [
        ["" if at else component, *cells]
        for component, variables in zip(component_names(count), leaders, strict=True)
        for at, cells in enumerate(variables)
    ]
    headings = ["component", "leading", "coefficient", "correlation"][: len(rows[0])]
    _show_variables(terminal, headings, rows, 1, model.provenance.variable_labels)


def _largest_coefficients(model: Model, component: int) -> list[tuple[str, ...]]:
    unit = model.components[component]
    largest = (-abs(unit)).argsort(kind="stable")[:_MAX_COEFFICIENTS]
    return [(model.column_names[at], f"{unit[at]:+.3f}") for at in largest]


def _show_variables(
    terminal: Terminal,
    headings: list[str],
    rows: list[list[str]],
    at: int,
    labels: Mapping[str, str],
) -> None:
    """A table with names in the column `at`, their labels if they have any, and then numbers."""
    is_labelled = any(row[at] in labels for row in rows)
    for row in rows:
        label = short_name(labels.get(row[at], ""), _MAX_LABEL_LENGTH)
        row[at : at + 1] = [short_name(row[at]), *[label] * is_labelled]
    texts = headings[: at + 1] + ["variable_label"] * is_labelled
    numbers = headings[at + 1 :]
    kinds = "t" * len(texts) + "n" * len(numbers)
    terminal.table([*map(terminal.say, texts + numbers)], rows, kinds)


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
        topic = "missing" if note.code in _ON_MISSING_CELLS else _topic(note) or ""
        facts.get(topic, facts["assumed"]).append(note.with_flags(terminal.lang))
    terminal.facts(say("reading_title", files=file_names(table)), facts)
    if contents.columns:
        _show_columns(terminal, contents, table.variable_labels)


def _format(terminal: Terminal, layout: "Layout") -> str:
    blank = {"\t": "tab", " ": "blanks", "whitespace": "blanks"}.get(layout.separator or "")
    separator = terminal.say(blank) if blank else f"'{layout.separator}'"
    kind = terminal.say(f"format_{layout.format}", **vars(layout) | {"separator": separator})
    if layout.first_data_line is None:
        return kind
    lines = "header_and_data" if layout.header_line else "data_alone"
    return f"{kind}. {terminal.say(lines, header=layout.header_line, first=layout.first_data_line)}"


def _show_columns(terminal: Terminal, contents: "Contents", labels: Mapping[str, str]) -> None:
    figures = contents.mean, contents.least, contents.most
    rows = [
        [name, *(format_number(values[at], 6) for values in figures), f"{contents.holes[at]:,}"]
        for at, name in enumerate(contents.columns[:_MAX_COLUMNS])
    ]
    _show_variables(terminal, ["column", "mean", "minimum", "maximum", "missing"], rows, 0, labels)
    terminal.more("more_columns", len(contents.columns) - len(rows))


def file_names(table: "Table") -> list[str]:
    """The table's files, as the user named them."""
    return [layout.file for layout in table.layouts]


def short_name(name: str, most: int = _MAX_NAME_LENGTH) -> str:
    """A name on one line, without the middle of a very long one."""
    name, half = " ".join(name.split()), most // 2
    return name if len(name) <= most else f"{name[:half]}…{name[1 - half :]}"
