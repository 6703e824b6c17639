"""Each command's arguments and help. The work is imported only when there is some to do."""

from typing import Any

import click

from eigenaxis import __version__
from eigenaxis.cli import flags
from eigenaxis.cli.fit_flags import fitting, rotate
from eigenaxis.cli.flags import TABLE_FORMATS, examples
from eigenaxis.cli.reading_flags import reading

_MODEL_COLUMNS = "The file's columns that stand for the model's, in the model's order."


@click.group(
    cls=flags.Commands,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog=examples(
        "fit penguins.csv --standardize",
        "fit march.xlsx -k auto --save model.eax",
        "transform model.eax april.xlsx -o scores.csv",
        "report penguins.csv --standardize --color species -o report.html",
        "fit --help",
    ),
)
@click.version_option(__version__, message="eigenaxis %(version)s")
def eigenaxis() -> None:
    """Principal component analysis of tables as people save them.

    A FILE is CSV or other delimited text, xlsx, Parquet, Arrow, JSON lines, SPSS, Stata, SAS, ARFF,
    .npy or .npz, compressed or not. - is standard input.
    """


@eigenaxis.command(
    epilog=examples(
        "fit penguins.csv --standardize --exclude year",
        "fit 2023.csv 2024.csv -k 90% --scores scores.xlsx --save model.eax",
        "fit counts.tsv --transpose --row-total 1e6 --log1p --top-columns 500",
        "fit survey.sav --standardize -k kaiser --rotate promax",
        "fit survey.xlsx --sheet 2 --missing impute --json",
    )
)
@flags.files
@fitting("all")
@rotate
@click.option("--scores", metavar="OUT", help=f"Write each row's scores: {TABLE_FORMATS}.")
@flags.vector
@flags.saving
@flags.overwrite
@flags.as_json
@flags.language
@reading
def fit(**given: Any) -> None:
    """Find the principal components of a table.

    Prints what was analysed and left out, each component's eigenvalue, and its largest
    loadings. Several files are read as one table.
    """
    from eigenaxis.cli.fit_command import run_fit

    run_fit(**given)


@eigenaxis.command(
    epilog=examples("inspect export.csv", "inspect export.csv --skip-rows 3 --decimal , --json")
)
@flags.files
@flags.as_json
@flags.language
@reading
def inspect(**given: Any) -> None:
    """Show how a file is read.

    Prints its layout, each thing that was assumed or left out, and the mean, range and missing
    cells of each numeric column.
    """
    from eigenaxis.cli.inspect_command import run_inspect

    run_inspect(**given)


@eigenaxis.command(
    epilog=examples(
        "transform model.eax april.csv -o scores.xlsx",
        "transform model.eax april.csv --missing impute -o - | head",
    )
)
@click.argument("model")
@flags.files
@flags.output(f"Where to write: {TABLE_FORMATS}.")
@flags.overwrite
@flags.vector
@click.option("--whiten", is_flag=True, help="Scale each component's scores to variance 1.")
@flags.listed("--columns", _MODEL_COLUMNS)
@flags.missing
@flags.language
@reading
def transform(**given: Any) -> None:
    """Score new rows with a saved model.

    MODEL is from fit --save. Its columns are found by name, and the file's others are copied to
    the output. Every row keeps its place.
    """
    from eigenaxis.cli.scoring_commands import run_transform

    run_transform(**given)


@eigenaxis.command(epilog=examples("reconstruct model.eax noisy.csv -o smooth.csv"))
@click.argument("model")
@flags.files
@flags.output(f"Where to write: {TABLE_FORMATS}.")
@flags.overwrite
@flags.listed("--columns", _MODEL_COLUMNS)
@flags.missing
@flags.language
@reading
def reconstruct(**given: Any) -> None:
    """Rebuild rows from a saved model's components.

    Writes each row as the kept components give it back, in the data's own units. Columns are
    matched and copied as by transform.
    """
    from eigenaxis.cli.scoring_commands import run_reconstruct

    run_reconstruct(**given)


@eigenaxis.command(
    epilog=examples("export model.eax -o model.onnx", "export model.eax --whiten -o model.npz")
)
@click.argument("model")
@flags.output("A .onnx graph, or a .npz file: scores = rows @ matrix.T + offset.")
@click.option("--whiten", is_flag=True, help="Scale each component's scores to variance 1.")
@click.option(
    "--dtype",
    type=click.Choice(["float32", "float64"]),
    help="Of the graph's rows and scores. Default: that of the fitted data.",
)
@flags.language
def export(**given: Any) -> None:
    """Write a saved model for other programs to run.

    MODEL is from fit --save. The file gives the same scores as transform, and takes the model's
    columns in their order.
    """
    from eigenaxis.cli.export_command import run_export

    run_export(**given)


@eigenaxis.command(
    epilog=examples(
        "outliers plant.csv --standardize --robust",
        "outliers normal.csv --standardize --save plant.eax",
        "outliers today.csv --model plant.eax --alpha 0.001 -o outliers.csv",
    )
)
@flags.files
@click.option(
    "--model", "model_path", metavar="MODEL", help="Test the rows as new ones, against this model."
)
@flags.alpha
@flags.output(f"Write every row's T2, SPE and flag: {TABLE_FORMATS}.", required=False)
@fitting("auto")
@flags.saving
@flags.overwrite
@flags.as_json
@flags.language
@reading
def outliers(**given: Any) -> None:
    """Find outliers, and the variables to blame.

    A row is an outlier if it lies far out along the components (Hotelling's T2) or far off them
    (SPE). Without --model, the components are fitted to the same rows.
    """
    from eigenaxis.cli.outliers_command import run_outliers

    run_outliers(**given)


@eigenaxis.command(
    epilog=examples(
        "report penguins.csv --standardize --color species -o report.html",
        "report districts.xlsx --standardize --lang ko -o results.xlsx",
    )
)
@flags.files
@flags.output("The file to write: a web page (.html) or a workbook (.xlsx).")
@click.option("--color", "--colour", metavar="COLUMN", help="Colour the rows by this column.")
@click.option("--shape", metavar="COLUMN", help="Show a second grouping by the points' shapes.")
@click.option("--label", metavar="COLUMN", help="Name the rows by this column.")
@click.option("--figures", metavar="DIR", help="Write each chart to this folder, as PNG and SVG.")
@click.option("--title", help="The report's heading.")
@flags.alpha
@fitting("all")
@rotate
@click.option("--scores", metavar="OUT", help=f"Write each row's scores: {TABLE_FORMATS}.")
@flags.vector
@flags.saving
@flags.overwrite
@flags.language
@reading
def report(**given: Any) -> None:
    """Write a report in one file: a web page or a workbook.

    Both give the findings in sentences, and tables of eigenvalues, loadings, scores and outliers.
    The page adds interactive charts, and works offline.
    """
    from eigenaxis.cli.pages import run_report

    run_report(**given)


@eigenaxis.command(
    epilog=examples(
        "explore -o explore.html",
        "explore penguins.csv --columns bill_length_mm,bill_depth_mm -o bills.html",
    )
)
@click.argument("file", required=False)
@flags.output("The HTML file to write.")
@flags.listed("--columns", "The two columns to show. By default a pair is chosen.")
@flags.language
@reading
def explore(**given: Any) -> None:
    """Write a page that teaches PCA by hand.

    Turn an axis through two columns of FILE or, with no file, through small examples.
    """
    from eigenaxis.cli.pages import run_explore

    run_explore(**given)
