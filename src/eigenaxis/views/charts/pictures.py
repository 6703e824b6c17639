"""A specification as a picture, drawn without a browser."""

from functools import cache

import psutil

from eigenaxis.errors import EigenaxisError, import_extra
from eigenaxis.views.charts.figure import Spec

# V8, which vl-convert draws with, reserves 64 GiB as it starts. The rest is for its threads.
_V8_ADDRESS_SPACE = 65 << 30
_POINTS_PER_INCH = 72
PRINT_SCALE = 300 / _POINTS_PER_INCH
"""A PNG's pixels per point, for 300 dots per inch."""


def to_svg(spec: Spec) -> str:
    """From Vega-Lite that has its theme."""
    require_drawing()
    return str(import_extra("vl_convert", "report").vegalite_to_svg(spec, allowed_base_urls=[]))


def converted(svg: str, kind: str, scale: float) -> bytes:
    """As "svg", "png" or "pdf". A PNG records its resolution, so it prints at the same size."""
    vl_convert = import_extra("vl_convert", "report")
    if kind == "png":
        return bytes(vl_convert.svg_to_png(svg, ppi=_POINTS_PER_INCH * scale))
    return bytes(vl_convert.svg_to_pdf(svg)) if kind == "pdf" else svg.encode()


@cache
def require_drawing() -> None:
    """V8 aborts the process if its reservation fails. It starts once, so one success is enough."""
    import_extra("vl_convert", "report")
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        limit, _ = process.rlimit(psutil.RLIMIT_AS)
        needed = process.memory_info().vms + _V8_ADDRESS_SPACE
        if limit != psutil.RLIM_INFINITY and limit < needed:
            raise EigenaxisError("views.address_space", needed=needed / 1e9, limit=limit / 1e9)
