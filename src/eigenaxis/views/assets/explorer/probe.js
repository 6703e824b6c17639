// Step 3: two distances to a probe. `state.probe` is its offset from the mean, in the data's units.

const CONTOURS = [1, 2, 3];
const MOST_PROBE_SPREADS = 1e6;
let probeChart;

/** Rotates a point part of the way from the data's coordinates to the principal axes'. */
function turned(point, plane, share) {
  const unit = unitAt(share * angleOf(plane.axes[0]));
  // With the library's signs, the second axis may lie clockwise of the first: then Q also flips.
  const flip = 1 + share * (Math.sign(dot(across(plane.axes[0]), plane.axes[1])) - 1);
  return [dot(point, unit), flip * dot(point, across(unit))];
}

function unturned(point, plane, share) {
  const [u, v] = [
    [1, 0],
    [0, 1],
  ].map((basis) => turned(basis, plane, share));
  const area = dot(across(u), v);
  return Math.abs(area) < 0.05
    ? null
    : times([dot(across(point), v), dot(across(u), point)], 1 / area);
}

/** Half the side of a square that holds the points and the outer contour. */
function contourReach(plane, move = (point) => point) {
  const points = [...plane.points, ...plane.ellipse(CONTOURS.at(-1))];
  return 1.08 * Math.max(...points.flatMap(move).map(Math.abs));
}

function drawContours(chart, plane, probe, move = (point) => point) {
  for (const distance of CONTOURS) chart.line(plane.ellipse(distance).map(move), "contour");
  chart.principalAxes(plane.axes.map(move));
  chart.dots(plane.points.map(move), "data");
  chart.line(plane.ellipse(Math.sqrt(plane.squaredDistance(probe))).map(move), "mahalanobis");
  chart.line([[0, 0], move(probe)], "reach");
}

function drawProbe({ plane, base, titles }, probe) {
  const { rotated } = state;
  const move = (point) => turned(point, plane, rotated);
  const radius = Math.max(contourReach(plane, move), ...move(probe).map(Math.abs));
  const chart = (probeChart = Chart.square(byId("probe-chart"), radius));
  if (rotated === 0)
    chart.grid(
      titles,
      base.map((shift, j) => chart.ticks(j, shift)),
    );
  if (rotated === 1) chart.grid(["z₁", "z₂"]);
  drawContours(chart, plane, probe, move);
  chart.line(new Plane([1, 1], 0, []).ellipse(norm(probe)).map(move), "euclidean");
  for (const distance of CONTOURS) {
    const end = times(plane.axes[0], -distance * Math.sqrt(plane.variances[0]));
    chart.label(move(end), String(distance), "quiet");
  }
  chart.cross([0, 0]);
  chart.place(byId("probe-handle"), move(probe));
}

/** A round step for coordinate j, so that dragging lands on numbers that can be checked by hand. */
const probeStep = (plane, j) => 10 ** Math.floor(Math.log10((plane.std[j] || 1) / 5));

function showProbeControls({ plane, base, titles }, probe) {
  [0, 1].forEach((j) => {
    const step = probeStep(plane, j);
    const reach = Math.max(4 * plane.std[j], ...plane.points.map((point) => Math.abs(point[j])));
    const [min, max] = [-reach, reach].map((end) =>
      Number((Math.round((base[j] + end) / step) * step).toPrecision(12)),
    );
    const value = Number(cancelled(base[j], probe[j]).toPrecision(10));
    const disabled = plane.std[j] === 0;
    Object.assign(byId(`probe-${j}`), { min, max, step, disabled });
    byId(`probe-field-${j}`).disabled = disabled;
    setSlider(`probe-${j}`, value, brief(value));
    setField(`probe-field-${j}`, value);
    show({ [`probe-name-${j}`]: titles[j] });
  });
}

function drawProbeStep() {
  const view = shown();
  const { plane } = view;
  const probe = stretched(state.probe, view.factors);
  const squared = plane.squaredDistance(probe);
  const terms = plane.distanceTerms(probe).slice(0, plane.isSingular ? 1 : 2);
  drawProbe(view, probe);
  showProbeControls(view, probe);
  show({
    euclidean: decimal(norm(probe), 3),
    mahalanobis: decimal(Math.sqrt(squared), 3),
    offset: pair(probe),
    scores: pair(plane.scores(probe), 3),
    terms: terms.map((term) => decimal(term, 3)).join(" + "),
    squared: decimal(squared, 3),
    covariance: plane.covariance,
    diagonal: [plane.variances[0], 0, 0, plane.variances[1]],
    density: significant(plane.density(probe), 4),
    "rotated-density": significant(plane.onAxes().density(plane.scores(probe)), 4),
  });
  showIf({ rotated: state.rotated === 1, unrotated: state.rotated < 1 });
}

/** Moves the probe to an offset in the units shown. With no area, coordinate `lead` decides. */
function moveProbe(offset, lead) {
  const { std, correlation, isSingular } = state.plane;
  const { factors } = shown();
  const probe = offset.map((value, j) =>
    clamp(value / factors[j], -MOST_PROBE_SPREADS * std[j], MOST_PROBE_SPREADS * std[j]),
  );
  if (isSingular && std[lead])
    probe[1 - lead] = (probe[lead] / std[lead]) * correlation * std[1 - lead];
  update({ probe });
}

function dragProbe(point) {
  const { plane, base } = shown();
  const offset = unturned(point, plane, state.rotated);
  if (offset === null) return;
  const onLine = plane.isSingular ? times(plane.axes[0], plane.scores(offset)[0]) : offset;
  const rounded = onLine.map((value, j) => {
    const step = probeStep(plane, j);
    return cancelled(Math.round((base[j] + value) / step) * step, -base[j]);
  });
  moveProbe(rounded, plane.std[0] >= plane.std[1] ? 0 : 1);
}

function setProbeCoordinate(j, value) {
  const { base, factors } = shown();
  const offset = stretched(state.probe, factors);
  offset[j] = cancelled(value, -base[j]);
  moveProbe(offset, j);
}

for (const j of [0, 1]) {
  onNumber(`probe-${j}`, (value) => setProbeCoordinate(j, value));
  onNumber(`probe-field-${j}`, (value) => setProbeCoordinate(j, value));
}
onDrag("probe-chart", (event) => dragProbe(probeChart.pointAt(event)));
onArrowKeys("probe-handle", (arrow) => {
  const { plane, factors } = shown();
  const steps = unturned(arrow, plane, Math.round(state.rotated)).map(
    (count, j) => count * probeStep(plane, j),
  );
  moveProbe(
    stretched(state.probe, factors).map((value, j) => cancelled(value, steps[j])),
    steps[0] ? 0 : 1,
  );
});
byId("rotate").addEventListener("click", () => glide("rotated", state.rotated === 1 ? 0 : 1));
