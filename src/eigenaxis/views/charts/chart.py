"""A figure as an Altair chart that saves safely, and shows without a network."""

import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from eigenaxis.errors import EigenaxisError, import_extra
from eigenaxis.files.atomic import replacing
from eigenaxis.views.charts.figure import Figure, Spec, themed
from eigenaxis.views.charts.pictures import PRINT_SCALE, converted, to_svg

if TYPE_CHECKING:
    import altair

    _Mixin = altair.TopLevelMixin
else:
    altair, _Mixin = import_extra("altair", "report"), object

FORMATS = ["png", "svg", "pdf", "json"]
_OWN_LEGENDS = dict.fromkeys(("color", "shape", "strokeDash"), "independent")


class _Offline(_Mixin):
    """What one chart and a row or column of them share."""

    def __or__(self, other: Any) -> "Row":
        return Row(hconcat=[self, other], resolve={"scale": _OWN_LEGENDS})

    def __and__(self, other: Any) -> "Column":
        return Column(vconcat=[self, other], resolve={"scale": _OWN_LEGENDS})

    def to_dict(self, *args: Any, context: Spec | None = None, **settings: Any) -> Spec:
        """The Vega-Lite specification."""
        is_whole = (context or {}).get("top_level", True)
        spec = super().to_dict(*args, context=context, **settings)
        # Only the whole may have a theme, and no two of its layers the same name.
        if not is_whole:
            for layer in spec.get("layer", ()):
                layer.pop("name", None)
        return themed(spec) if is_whole else spec

    def save(self, fp: Any, format: str | None = None, scale_factor: float = PRINT_SCALE) -> None:  # type: ignore[override]
        """Write the chart as PNG, SVG, PDF or Vega-Lite JSON, whole or not at all.

        Args:
            fp: A path, or a file that is open for bytes.
            format: "png", "svg", "pdf" or "json". The default is the path's extension.
            scale_factor: A PNG's pixels per point. The default gives 300 dots per inch.

        Raises:
            EigenaxisError: If the format is unknown or the path cannot be written to; or, for a
                picture, if the process's address space is limited to less than about 70 GB.

        >>> import eigenaxis as ea
        >>> ea.plot.scree(ea.fit([[5, 3], [4, 4], [1, 1], [2, 0]])).save("scree.svg")
        """
        is_path = isinstance(fp, str | os.PathLike)
        kind = format or (Path(fp).suffix.lower().lstrip(".") if is_path else "")
        if kind not in FORMATS:
            raise EigenaxisError(
                "views.chart_format", formats=FORMATS, target=repr(fp), format=kind
            )
        content = self._encoded(kind, scale_factor)
        if not is_path:
            fp.write(content)
            return
        with replacing(fp) as file:
            file.write(content)

    def _encoded(self, kind: str, scale: float) -> bytes:
        if kind == "json":
            return self.to_json(validate=False, ensure_ascii=False).encode()
        return converted(to_svg(self.to_dict(validate=False)), kind, scale)

    def _repr_mimebundle_(self, *args: Any, **kwds: Any) -> Any:
        # Altair's own display fetches its scripts. Notebooks draw Vega-Lite themselves, so the
        # picture is only for other viewers, and can be done without.
        bundle: Spec = {"application/vnd.vegalite.v5+json": self.to_dict(validate=False)}
        with suppress(EigenaxisError):
            bundle["image/svg+xml"] = self._encoded("svg", 1).decode()
        return bundle


class Chart(_Offline, altair.LayerChart):
    """What the functions of `eigenaxis.plot` return. It shows in a notebook with no network.

    It is an Altair chart, so `properties` and `configure_*` apply. `a | b` puts two side by side,
    and `a & b` one above the other.
    """


class Row(_Offline, altair.HConcatChart):
    """Charts side by side, which show and save as one does."""


class Column(_Offline, altair.VConcatChart):
    """Charts one above the other, which show and save as one does."""


def to_chart(figure: Figure) -> Chart:
    """Build the chart without Altair's checks against the schema, which take seconds."""
    spec = figure.whole()
    with altair.utils.schemapi.debug_mode(False):
        layers = [altair.Chart(**_typed(layer)) for layer in spec.pop("layer")]
        spec["params"] = [altair.VariableParameter(**each) for each in spec["params"]]
        return Chart(layer=layers, **_typed(spec))


def _typed(spec: Spec) -> Spec:
    kinds = {"data": altair.InlineData, "encoding": altair.FacetedEncoding}
    return {name: kinds[name](**own) if name in kinds else own for name, own in spec.items()}
