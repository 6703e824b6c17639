"""One-file HTML pages that reach no network, and keep users' text as text."""

import base64
import hashlib
import html
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING, Any

from eigenaxis.errors import import_extra
from eigenaxis.files.atomic import PathLike, replacing
from eigenaxis.wording import say

if TYPE_CHECKING:
    import jinja2

_NOTEBOOK_HEIGHT = 900


@dataclass(frozen=True, repr=False)
class Page:
    """A page that `explore` or `report` made. It shows itself in a notebook.

    Attributes:
        html: The whole page, with its scripts, styles and data.
        title: Its heading.
        inputs: The files that it was made from, which `save` refuses to overwrite.
    """

    html: str
    title: str
    inputs: tuple[PathLike, ...] = ()

    def save(self, path: PathLike) -> None:
        """Write the page whole or not at all. ``"-"`` is standard output.

        Raises:
            EigenaxisError: If the path cannot be written to, is an input, or holds a table.

        >>> import eigenaxis as ea
        >>> ea.explore().save("explore.html")
        """
        with replacing(path, self.inputs) as file:
            file.write(self.html.encode())

    def _repr_html_(self) -> str:
        # The frame keeps the page's styles, scripts and policy apart from the notebook's.
        return (
            f'<iframe sandbox="allow-scripts allow-downloads" title="{html.escape(self.title)}" '
            f'style="width: 100%; height: {_NOTEBOOK_HEIGHT}px; border: 0" '
            f'srcdoc="{html.escape(self.html)}"></iframe>'
        )

    def __repr__(self) -> str:
        return say("display.page", title=self.title)


def render_page(
    template: str,
    *,
    title: str,
    lang: str,
    styles: Sequence[str] = (),
    scripts: Sequence[str] = (),
    data: Any = None,
    inputs: Iterable[PathLike] = (),
    **context: Any,
) -> Page:
    """Fill a template from ``assets/`` that extends ``base.html``.

    `styles` and `scripts` are source text, never users' text; no other script can run. Scripts
    find `data` as JSON in the element ``#page-data``. Templates word phrases with ``say(code)``.
    """
    filled = _environment().get_template(template)
    text = filled.render(
        title=title,
        lang=lang,
        policy=_policy(scripts),
        styles=[asset("base.css"), *styles],
        scripts=scripts,
        data_json=embedded_json(data),
        say=lambda code, /, **parameters: say(code, lang, **parameters),
        **context,
    )
    return Page(text, title, tuple(inputs))


@cache
def asset(name: str) -> str:
    """The text of a file under ``assets/``."""
    return files(__package__).joinpath(f"assets/{name}").read_text(encoding="utf-8")


@cache
def vega_script() -> str:
    """Vega, Vega-Lite and Vega-Embed as one script."""
    # Given no snippet, vl-convert makes the same bundle but starts V8, which reserves 64 GB of
    # address space and ends the process if it cannot.
    snippet = "window.vegaEmbed=vegaEmbed;window.vega=vega;window.vegaLite=vegaLite;"
    return str(import_extra("vl_convert", "report").javascript_bundle(snippet))


def embedded_json(value: Any) -> str:
    """JSON that cannot end the script element that holds it, or open a comment there."""
    text = json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    return text.replace("<", "\\u003c")


def _policy(scripts: Sequence[str]) -> str:
    digests = (base64.b64encode(hashlib.sha256(text.encode()).digest()) for text in scripts)
    allowed = " ".join(f"'sha256-{digest.decode()}'" for digest in digests) or "'none'"
    return (
        f"default-src 'none'; script-src {allowed}; style-src 'unsafe-inline'; img-src data:; "
        "base-uri 'none'; form-action 'none'"
    )


@cache
def _environment() -> "jinja2.Environment":
    import jinja2

    return jinja2.Environment(
        loader=jinja2.FunctionLoader(asset),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
