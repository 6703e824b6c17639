"""A figure as an Altair chart that saves safely, and shows without a network."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import psutil

from eigenaxis.errors import EigenaxisError, import_extra
from eigenaxis.files.atomic import replacing
from eigenaxis.views.charts.figure import Figure, Spec

if TYPE_CHECKING:
    import altair
    import vl_convert
else:
    altair = import_extra("altair", "report")
    vl_convert = import_extra("vl_convert", "report")

FORMATS = ["png", "svg", "pdf", "json"]
# V8, which vl-convert draws with, reserves 64 GiB as it starts. The rest is for its threads.
_V8_ADDRESS_SPACE = 65 << 30


class Chart(altair.LayerChart):
    """What the functions of `eigenaxis.plot` return. It shows in a notebook with no network.

    It is an Altair chart, so `properties` and `configure_*` apply.
    """

    def save(self, fp: Any, format: str | None = None, scale_factor: float = 2) -> None:  # type: ignore[override]
        """Write the chart as PNG, SVG, PDF or Vega-Lite JSON, whole or not at all.

        Args:
            fp: A path, or a file that is open for bytes.
            format: "png", "svg", "pdf" or "json". The default is the path's extension.
            scale_factor: A PNG's pixels per point.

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
        _require_room_for_v8()
        spec = self.to_dict(validate=False)
        if kind == "png":
            return vl_convert.vegalite_to_png(spec, scale=scale, allowed_base_urls=[])
        if kind == "pdf":
            return vl_convert.vegalite_to_pdf(spec, allowed_base_urls=[])
        return vl_convert.vegalite_to_svg(spec, allowed_base_urls=[]).encode()

    def _repr_mimebundle_(self, *args: Any, **kwds: Any) -> Any:
        # Altair's own display fetches its scripts. Notebooks draw Vega-Lite themselves, so the
        # picture is only for other viewers, and can be done without.
        bundle: Spec = {"application/vnd.vegalite.v5+json": self.to_dict(validate=False)}
        with suppress(EigenaxisError):
            bundle["image/svg+xml"] = self._encoded("svg", 1).decode()
        return bundle


def to_chart(figure: Figure) -> Chart:
    """Build the chart without Altair's checks against the schema, which take seconds."""
    spec = figure.whole()
    with altair.utils.schemapi.debug_mode(False):
        layers = [_layer(layer) for layer in spec.pop("layer")]
        spec["params"] = [altair.VariableParameter(**each) for each in spec.get("params", ())]
        return Chart(layer=layers, **spec)


@cache
def _require_room_for_v8() -> None:
    """V8 aborts the process if its reservation fails. It starts once, so one success is enough."""
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        limit, _ = process.rlimit(psutil.RLIMIT_AS)
        needed = process.memory_info().vms + _V8_ADDRESS_SPACE
        if limit != psutil.RLIM_INFINITY and limit < needed:
            raise EigenaxisError("views.address_space", needed=needed / 1e9, limit=limit / 1e9)


def _layer(spec: Spec) -> altair.Chart:
    data = altair.NamedData if "name" in spec["data"] else altair.InlineData
    encoding = altair.FacetedEncoding(**spec["encoding"])
    typed: Spec = {"data": data(**spec["data"]), "encoding": encoding}
    return altair.Chart(**(spec | typed))
