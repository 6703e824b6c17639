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


def draw_leads(results):
    import altair as alt

    rows = [{"label": result.label, "lead": result.ratio()} for result in results]
    scale = alt.Scale(type="log", domain=[1, 1.1 * max(row["lead"] for row in rows)], nice=False)
    axis = alt.Axis(values=[1, 2, 3, 5, 10, 20, 30], labelExpr="datum.value + '×'")
    chart = alt.Chart(alt.Data(values=rows), width=380, background="white")
    chart = chart.mark_bar(color="#0072b2", height=12).encode(
        x=alt.X("lead:Q", scale=scale, axis=axis, title="Times as fast as the fastest peer"),
        x2=alt.datum(1),
        y=alt.Y("label:N", sort=None, title=None, axis=alt.Axis(labelLimit=400)),
    )
    chart.configure_view(stroke=None).save(CHART)
