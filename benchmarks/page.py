"""Writing results into docs/benchmarks.md, between its markers."""

import math
import re
import statistics
from pathlib import Path

PAGE = Path("docs/benchmarks.md")
CHART = Path("docs/images/benchmarks.svg")


def publish(name, text):
    """Show a section, and put it in the page in place of the last run's."""
    print(f"\n{text}\n", flush=True)
    pattern = re.compile(f"(<!-- {name} -->\n).*?(<!-- /{name} -->)", re.DOTALL)
    page, found = pattern.subn(lambda m: f"{m[1]}{text}\n{m[2]}", PAGE.read_text("utf-8"))
    if found != 1:
        raise AssertionError(f"{PAGE} must have one section marked {name!r}")
    PAGE.write_text(page, "utf-8")


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def milliseconds(seconds):
    value = seconds * 1e3
    return f"{value:,.{max(0, 2 - math.floor(math.log10(value)))}f}"


def times(ratio):
    return "no peer is right" if ratio is None else f"{ratio:.{2 if ratio < 10 else 1}f}×"


def geometric_mean(ratios):
    return times(statistics.geometric_mean([ratio for ratio in ratios if ratio is not None]))


RESULT_HEADER = ["workload", "ours, ms", "error", "fastest peer", "its ms", "its error", "lead"]


def result_cells(result, right_only=False):
    name = result.fastest(right_only)
    ours, peer = result.ours, result.peers[name]
    return [
        result.label,
        milliseconds(ours.seconds),
        f"{ours.error:.0e}",
        name,
        milliseconds(peer.seconds),
        f"{peer.error:.0e}",
        f"**{times(result.ratio(right_only))}**",
    ]


def draw_leads(leads):
    """`leads` are (label, ratio, target)."""
    import altair as alt

    rows = [dict(zip(("label", "lead", "target"), lead, strict=True)) for lead in leads]
    base = alt.Chart(alt.Data(values=rows)).encode(
        y=alt.Y("label:N", sort=None, title=None, axis=alt.Axis(labelLimit=400))
    )
    scale = alt.Scale(type="log", domain=[1, 1.1 * max(row["lead"] for row in rows)], nice=False)
    axis = alt.Axis(values=[1, 2, 3, 5, 10, 20, 30], labelExpr="datum.value + '×'")
    title = "Times as fast as the fastest peer (the mark is the target)"
    bars = base.mark_bar(color="#0072b2", height=12).encode(
        x=alt.X("lead:Q", scale=scale, axis=axis, title=title), x2=alt.datum(1)
    )
    targets = base.mark_tick(color="#d55e00", thickness=2).encode(x="target:Q")
    chart = (bars + targets).properties(width=380, background="white")
    chart.configure_view(stroke=None).save(CHART)
