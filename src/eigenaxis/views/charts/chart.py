"""A figure as an Altair chart that saves safely, and shows without a network."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from eigenaxis.errors import EigenaxisError, import_extra, listing
from eigenaxis.files.atomic import replacing
from eigenaxis.views.charts.figure import Figure, Spec

if TYPE_CHECKING:
    import altair
    import vl_convert
else:
    altair = import_extra("altair", "report")
    vl_convert = import_extra("vl_convert", "report")

FORMATS = ("png", "svg", "pdf", "json")
_PNG_SCALE = 2


class Chart(altair.LayerChart):
    """An Altair chart, so `properties` and `configure_*` apply."""

    @classmethod
    def of(cls, figure: Figure) -> "Chart":
        """Built without Altair's checks against the schema, which take seconds."""
        spec: dict[str, Any] = figure.whole()
        with altair.utils.schemapi.debug_mode(False):
            layers = [_layer(layer) for layer in spec.pop("layer")]
            spec["params"] = [altair.VariableParameter(**each) for each in spec.get("params", ())]
            return cls(layer=layers, **spec)

    def save(self, fp: Any, format: str | None = None, scale_factor: float = _PNG_SCALE) -> None:  # type: ignore[override]
        """Write PNG, SVG, PDF or Vega-Lite JSON, by the path's extension, whole or not at all.

        `fp` may also be a binary file, given `format`. `scale_factor` is a PNG's pixels per point.
        """
        is_path = isinstance(fp, str | os.PathLike)
        kind = format or (Path(fp).suffix.lower().lstrip(".") if is_path else "")
        if kind not in FORMATS:
            raise EigenaxisError(
                f"A chart is saved as one of {listing(FORMATS)}, but {fp!r} asks for {kind!r}. "
                "Change the extension, or pass format=. For a web page, use eigenaxis.report."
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
        spec = self.to_dict(validate=False)
        if kind == "png":
            return vl_convert.vegalite_to_png(spec, scale=scale, allowed_base_urls=[])
        if kind == "pdf":
            return vl_convert.vegalite_to_pdf(spec, allowed_base_urls=[])
        return vl_convert.vegalite_to_svg(spec, allowed_base_urls=[]).encode()

    def _repr_mimebundle_(self, *args: Any, **kwds: Any) -> Any:
        # Altair's own display fetches its scripts. Notebooks draw the first of these themselves.
        return {
            "application/vnd.vegalite.v5+json": self.to_dict(validate=False),
            "image/svg+xml": self._encoded("svg", 1).decode(),
        }


def _layer(spec: Spec) -> altair.Chart:
    data = altair.NamedData if "name" in spec["data"] else altair.InlineData
    typed: Spec = {
        "data": data(**spec["data"]),
        "encoding": altair.FacetedEncoding(**spec["encoding"]),
    }
    return altair.Chart(**(spec | typed))
