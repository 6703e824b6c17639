"""Each command's arguments. Its help is in `wording/help.toml`.

The work is imported only when there is some to do.
"""

from typing import Any

import click

from eigenaxis import __version__
from eigenaxis.cli import flags
from eigenaxis.cli.fit_flags import fitting, rotate
from eigenaxis.cli.help import Commands, examples
from eigenaxis.cli.reading_flags import reading


@click.group(
    cls=Commands,
    invoke_without_command=True,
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
@flags.language
@click.pass_context
def eigenaxis(context: click.Context, lang: str | None) -> None:
    if context.invoked_subcommand is None:
        click.echo(context.get_help())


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
@fitting
@rotate
@click.option("--scores", metavar="OUT")
@flags.vector
@flags.saving
@flags.overwrite
@flags.as_json
@flags.language
@reading
def fit(**given: Any) -> None:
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
@flags.output()
@flags.overwrite
@flags.vector
@click.option("--whiten", is_flag=True)
@flags.listed("--columns")
@flags.missing
@flags.language
@reading
def transform(**given: Any) -> None:
    from eigenaxis.cli.scoring_commands import run_transform

    run_transform(**given)


@eigenaxis.command(epilog=examples("reconstruct model.eax noisy.csv -o smooth.csv"))
@click.argument("model")
@flags.files
@flags.output()
@flags.overwrite
@flags.listed("--columns")
@flags.missing
@flags.language
@reading
def reconstruct(**given: Any) -> None:
    from eigenaxis.cli.scoring_commands import run_reconstruct

    run_reconstruct(**given)


@eigenaxis.command(
    epilog=examples("export model.eax -o model.onnx", "export model.eax --whiten -o model.npz")
)
@click.argument("model")
@flags.output()
@click.option("--whiten", is_flag=True)
@click.option("--dtype", type=click.Choice(["float32", "float64"]))
@flags.language
def export(**given: Any) -> None:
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
@click.option("--model", "model_path", metavar="MODEL")
@flags.alpha
@flags.output(required=False)
@fitting
@flags.saving
@flags.overwrite
@flags.as_json
@flags.language
@reading
def outliers(**given: Any) -> None:
    from eigenaxis.cli.outliers_command import run_outliers

    run_outliers(**given)


@eigenaxis.command(
    epilog=examples(
        "report penguins.csv --standardize --color species -o report.html",
        "report districts.xlsx --standardize --lang ko -o results.xlsx",
    )
)
@flags.files
@flags.output()
@click.option("--color", "--colour", metavar="COLUMN")
@click.option("--shape", metavar="COLUMN")
@click.option("--label", metavar="COLUMN")
@click.option("--figures", metavar="DIR")
@click.option("--title")
@flags.alpha
@fitting
@rotate
@click.option("--scores", metavar="OUT")
@flags.vector
@flags.saving
@flags.overwrite
@flags.language
@reading
def report(**given: Any) -> None:
    from eigenaxis.cli.pages import run_report

    run_report(**given)


@eigenaxis.command(
    epilog=examples(
        "explore -o explore.html",
        "explore penguins.csv --columns bill_length_mm,bill_depth_mm -o bills.html",
    )
)
@click.argument("file", required=False)
@flags.output()
@flags.listed("--columns")
@flags.language
@reading
def explore(**given: Any) -> None:
    from eigenaxis.cli.pages import run_explore

    run_explore(**given)
