// Step 2: turn an axis through the cloud.

const HANDLE_REACH = 0.88;
const NEAR_DEGREES = 0.5 + 1e-9;
const turnCharts = {};

/** Both ways along each principal axis. Their own entries are finer than any angle's. */
const principalDirections = ({ axes }) => [...axes, ...axes.map((axis) => minus([0, 0], axis))];

/** The angle between two lines, each given by its own. */
const degreesApart = (a, b) => Math.abs(a - b - 180 * Math.round((a - b) / 180));

function drawProjection({ plane, centredTitles }, unit) {
  const radius = 1.35 * (rowReach(plane, norm) || 2 * Math.sqrt(plane.variances[0]));
  const chart = (turnCharts.cloud = Chart.square(byId("turn-chart"), radius));
  const feet = plane.points.map((point) => times(unit, dot(point, unit)));
  const tip = times(unit, HANDLE_REACH * radius);
  const arc = Array.from({ length: 31 }, (_, i) =>
    times(unitAt((state.angle * i) / 30), radius / 5),
  );
  chart.grid(centredTitles);
  if (!feet.length) chart.line(plane.ellipse(2), "contour");
  chart.line([[0, 0], ...arc, [0, 0]], "sector");
  chart.lines(
    plane.points.map((point, i) => [point, feet[i]]),
    feet.length > 40 ? "residual faint" : "residual",
  );
  chart.line([times(unit, -2 * radius), times(unit, 2 * radius)], "direction");
  showIf({ far: chart.rows(plane.points) });
  chart.dots(feet, "foot");
  chart.label(tip, "w", "blue", times(across(unit), 25));
  if (Math.abs(state.angle) > 15)
    chart.label(times(unitAt(state.angle / 2), radius * 0.27), "θ", "blue");
  chart.place(byId("turn-handle"), tip);
}

function drawCurve(plane, variance, error) {
  const svg = byId("curve-chart");
  const chart = (turnCharts.curve = new Chart(svg, [-180, 180], [0, 1.25 * plane.trace], 0.44));
  const angles = Array.from({ length: 181 }, (_, i) => 2 * i - 180);
  const marked = angles.filter((angle) => angle % 90 === 0).map((angle) => [angle, degrees(angle)]);
  chart.grid([words.angle, ""], [marked, chart.ticks(1)]);
  chart.line(
    [
      [-180, plane.trace],
      [180, plane.trace],
    ],
    "total",
  );
  chart.label([-180, plane.trace], "tr Σ", "", [0, 8]);
  chart.line(
    angles.map((angle) => [angle, plane.varianceAlong(unitAt(angle + 90))]),
    "curve error",
  );
  chart.line(
    angles.map((angle) => [angle, plane.varianceAlong(unitAt(angle))]),
    "curve",
  );
  chart.line(
    [
      [state.angle, 0],
      [state.angle, plane.trace],
    ],
    "cursor",
  );
  chart.dots([[state.angle, error]], "error");
  chart.dots([[state.angle, variance]], "foot");
  if (plane.isTied) return;
  plane.axes.forEach((axis, j) =>
    chart.label([angleOf(axis), plane.variances[j]], j ? "λ₂" : "λ₁", "blue", [0, 13]),
  );
}

function showEigenpairs(plane) {
  show({
    covariance: plane.covariance,
    polynomial: `λ² − ${significant(plane.trace, 5)}λ + ${significant(plane.determinant, 5)}\u00a0=\u00a00`,
  });
  plane.axes.forEach((axis, j) =>
    show({
      [`eigenvalue-${j + 1}`]: decimal(plane.variances[j]),
      [`eigenvector-${j + 1}`]: pair(axis, 3),
      [`explained-${j + 1}`]: percent(plane.variances[j], plane.variances[1 - j]),
    }),
  );
}

function projectedRow(point, i, unit, { plane, base }) {
  const score = along(point, unit);
  const written = (offset) => coordinates(plus(base, offset), plane.std);
  const isAsGiven = !state.isStandardised && `${base}` === `${state.cloud.mean}`;
  return [
    isAsGiven ? rowText(i) : written(point),
    decimal(score),
    written(times(unit, score)),
    decimal(along(point, across(unit)) ** 2),
  ];
}

function showProgress(plane, unit) {
  const isNear = (axis) => degreesApart(angleOf(axis), state.angle) <= NEAR_DEGREES;
  const found = plane.isTied ? null : plane.axes.findIndex(isNear);
  const axis = plane.axes[found];
  showIf({
    tied: plane.isTied,
    searching: found === -1,
    "on-first": found === 0,
    "on-second": found === 1,
    opposite: axis && dot(unit, axis) < 0,
    nearly: axis && along(across(unit), axis) !== 0,
  });
}

function drawTurnStep() {
  const view = shown();
  const { plane } = view;
  const snapped = principalDirections(plane).find((unit) => angleOf(unit) === state.angle);
  const unit = snapped ?? unitAt(state.angle);
  const [variance, error] = [plane.varianceAlong(unit), plane.varianceAlong(across(unit))];
  drawProjection(view, unit);
  drawCurve(plane, variance, error);
  showEigenpairs(plane);
  show({
    w: pair(unit, 3),
    variance: decimal(variance),
    error: decimal(error),
    sum: decimal(variance + error),
    share: percent(variance, error),
    "row-columns": view.titles.join(", "),
  });
  byId("kept").style.width = `${(100 * variance) / (variance + error)}%`;
  const spoken =
    `${degrees(state.angle)}, ${words.projected_variance} ${decimal(variance)}, ` +
    `${words.mean_squared_error} ${decimal(error)}`;
  setSlider("angle", state.angle, spoken);
  setField("angle-field", Number(state.angle.toFixed(2)));
  byId("turn-handle").setAttribute("aria-valuenow", state.angle);
  byId("turn-handle").setAttribute("aria-valuetext", spoken);
  showProgress(plane, unit);
  showRows(
    "turn-rows",
    listedRows(plane).map((point, i) => projectedRow(point, i, unit, view)),
  );
}

function turnTo(angle) {
  update({ angle: Math.abs(angle) > 180 ? angle - 360 * Math.round(angle / 360) : angle });
}

/** Turns by whole degrees, of which the nearest to a principal axis stands for it. */
function turnRoughlyTo(angle) {
  const exact = principalDirections(shown().plane).map(angleOf);
  turnTo(exact.find((own) => Math.round(own) === Math.round(angle)) ?? Math.round(angle));
}

onNumber("angle", turnRoughlyTo);
onNumber("angle-field", turnTo);
onDrag("turn-chart", (event) => turnRoughlyTo(angleOf(turnCharts.cloud.pointAt(event))));
onDrag("curve-chart", (event) => turnRoughlyTo(turnCharts.curve.pointAt(event)[0]));
onArrowKeys(byId("turn-handle"), ([right, up]) => turnRoughlyTo(state.angle + right + up));
["snap-1", "snap-2"].forEach((id, j) => {
  byId(id).addEventListener("click", () => glide("angle", angleOf(shown().plane.axes[j])));
});
