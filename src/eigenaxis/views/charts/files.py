"""Charts as files in a folder, each as PNG and as SVG."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from eigenaxis.errors import EigenaxisError
from eigenaxis.files.atomic import PathLike, check_output, replacing
from eigenaxis.views.charts.figure import Figure, themed
from eigenaxis.views.charts.pictures import PRINT_SCALE, converted, require_drawing, to_svg

_KINDS = ("png", "svg")


def check_folder(folder: PathLike) -> None:
    """Raise now what `saving_figures` would, so that no long job ends with nowhere to write."""
    path = Path(folder).expanduser()
    if str(folder) in ("", "-") or (path.exists() and not path.is_dir()):
        raise EigenaxisError("charts.not_a_folder", path=str(folder))
    check_output(path / "scree.png" if path.is_dir() else path)
    require_drawing()


@contextmanager
def saving_figures(
    figures: Mapping[str, Figure], folder: PathLike, inputs: Iterable[PathLike] = ()
) -> Iterator[None]:
    """The files are on disk before the block runs, but take their names only if that succeeds.

    The folder is made if its parent exists. Other files in it are left alone.
    """
    check_folder(folder)
    folder, inputs = Path(folder).expanduser(), tuple(inputs)
    svgs = {name: to_svg(themed(figure.whole())) for name, figure in figures.items()}
    with _made(folder), ExitStack() as drafts:
        for name, svg in svgs.items():
            for kind in _KINDS:
                file = drafts.enter_context(replacing(folder / f"{name}.{kind}", inputs))
                file.write(converted(svg, kind, PRINT_SCALE))
                file.flush()
        yield


@contextmanager
def _made(folder: Path) -> Iterator[None]:
    """A folder that was made for the block goes again if that leaves it empty."""
    is_new = not folder.exists()
    folder.mkdir(exist_ok=True)
    try:
        yield
    finally:
        if is_new:
            with suppress(OSError):
                folder.rmdir()
