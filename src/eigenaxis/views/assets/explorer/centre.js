// Step 1: subtract the mean.

// A mean further out than this many half-widths of the cloud is drawn there, on a broken axis.
const MAX_DRAWN_OFFSET = 2.5;
let centreChart;

/** One axis of a view that holds the cloud both before and after centring. */
function centringAxis(j) {
  const { cloud, plane } = state;
  const values = plane.points.length
    ? plane.points.map((p) => p[j])
    : [-2 * plane.std[j], 2 * plane.std[j]];
  const half = Math.max(...values.map(Math.abs)) || Math.abs(cloud.mean[j]) || 1;
  const [low, high] = plane.std[j]
    ? [Math.min(...values, 0), Math.max(...values, 0)]
    : [-half / 2, half / 2];
  const offset = clamp(cloud.mean[j], -MAX_DRAWN_OFFSET * half, MAX_DRAWN_OFFSET * half);
  const [from, to] = [low + Math.min(offset, 0), high + Math.max(offset, 0)];
  return {
    low,
    high,
    offset,
    mean: cloud.mean[j],
    middle: (from + to) / 2,
    span: 1.25 * (to - from),
    isBroken: offset !== cloud.mean[j],
  };
}

function centringTicks(chart, axis, j) {
  if (!axis.isBroken || state.centred === 1) return chart.ticks(j);
  if (state.centred > 0) return [[0, "0"]];
  const range = [axis.offset + axis.low, axis.offset + axis.high];
  const { mean } = axis;
  const isFar = Math.abs(mean) > FAR_SPREADS * state.plane.std[j];
  return [
    [0, "0"],
    ...(isFar ? [[axis.offset, words.mean]] : chart.ticks(j, mean - axis.offset, range)),
  ];
}

function drawCentring() {
  const { cloud, plane, centred } = state;
  const axes = state.heldAxes ?? [0, 1].map(centringAxis);
  const widest = Math.max(...axes.map((axis) => axis.span));
  const isEqual = axes.every((axis) => !axis.isBroken && axis.span > widest / 2);
  const ranges = axes.map(({ middle, span }) =>
    [-0.5, 0.5].map((side) => middle + side * (isEqual ? widest : span)),
  );
  const chart = (centreChart = new Chart(byId("centre-chart"), ...ranges));
  const titles = cloud.names.map((name) => (centred === 1 ? `${name} − ${words.mean}` : name));
  chart.grid(
    titles,
    axes.map((axis, j) => centringTicks(chart, axis, j)),
  );

  const start = axes.map((axis, j) => axis.offset + (cloud.mean[j] - axis.mean));
  const mean = times(start, 1 - centred);
  const points = (chart.rowPlaces = plane.points.map((point) => plus(point, mean)));
  const isBroken = axes.map((axis) => axis.isBroken && centred < 1);
  isBroken.forEach((broken, j) => broken && chart.axisBreak(j, start[j] / 4));
  if (centred > 0 && points.length <= FEW_POINTS) {
    chart.lines(
      plane.points.map((point, i) => [plus(point, start), points[i]]),
      "trail",
    );
    chart.dots(
      plane.points.map((point) => plus(point, start)),
      "ghost",
    );
  }
  if (!points.length)
    chart.line(
      plane.ellipse(2).map((point) => plus(point, mean)),
      "contour",
    );
  chart.dots(points, "data");
  chart.arrow(mean, [0, 0], "shift");
  chart.cross(mean);
  chart.label(mean, words.mean, "orange", [24, -14]);
  showIf({ broken: isBroken.includes(true), unequal: !isEqual });
}

const rowText = (i) => `(${state.cloud.rowTexts[i].join(", ")})`;

function drawCentreStep() {
  const { cloud, plane, centred } = state;
  drawCentring();
  placePointHandles();
  setSlider("centred", 100 * centred, percent(centred, 1 - centred));
  showIf({ uncentred: centred < 1, centred: centred === 1 });
  const mean = `(${cloud.meanText.join(", ")})`;
  show({
    subtracted: percent(centred, 1 - centred),
    mean,
    "mean-now":
      centred === 0 ? mean : centred === 1 ? "(0, 0)" : pair(times(cloud.mean, 1 - centred)),
    std: pair(plane.std),
    correlation: plane.std.includes(0) ? NOT_DEFINED : decimal(plane.correlation),
    "data-covariance": plane.covariance,
  });
  showRows(
    "centre-rows",
    listedRows(plane).map((point, i) => [rowText(i), coordinates(point, plane.std)]),
  );
}

onNumber("centred", (value) => update({ centred: value / 100 }));
byId("centre").addEventListener("click", () => glide("centred", state.centred === 1 ? 0 : 1));
