// Step 3: two distances to a probe. `state.probe` is its offset from the mean, in the data's units.

const CONTOURS = [1, 2, 3];
// The Mahalanobis distance at which the probe stops, unless its place is typed.
const MAX_PROBE_DISTANCE = 4;
const MAX_TYPED_SPREADS = 1e20;
// A drag that stays this near the dashed circle stays on it.
const CIRCLE_GRIP_PIXELS = 18;
let probeChart;

/** Rotates a point part of the way from the data's coordinates to the principal axes'. */
function turned(point, plane, share) {
  const unit = unitAt(share * angleOf(plane.axes[0]));
  // With the library's signs, the second axis may lie clockwise of the first: then Q also flips.
  const flip = 1 + share * (Math.sign(dot(across(plane.axes[0]), plane.axes[1])) - 1);
  return [dot(point, unit), flip * dot(point, across(unit))];
}

const unturned = (point, plane) => (state.rotated ? plane.fromScores(point) : point);

/** Half the side of a square that holds the rows, and wherever the probe can be dragged. */
function contourReach(plane, move = (point) => point) {
  const distanceOf = (point) => Math.max(...move(point).map(Math.abs));
  const limits = plane.ellipse(MAX_PROBE_DISTANCE).map(distanceOf);
  return 1.05 * Math.max(rowReach(plane, distanceOf), ...limits);
}

function drawContours(chart, plane, probe, move = (point) => point) {
  for (const distance of CONTOURS) chart.line(plane.ellipse(distance).map(move), "contour");
  chart.principalAxes(plane.axes.map(move));
  const place = chart.pinned(move(probe));
  const isInside = `${place}` === `${move(probe)}`;
  showIf({ far: chart.rows(plane.points.map(move)), outside: !isInside });
  if (isInside)
    chart.line(plane.ellipse(Math.sqrt(plane.squaredDistance(probe))).map(move), "mahalanobis");
  chart.line([[0, 0], place], "reach");
  return place;
}

function drawProbe({ plane, base, titles }, probe) {
  const { rotated } = state;
  const move = (point) => turned(point, plane, rotated);
  const radius = contourReach(plane, move);
  const chart = (probeChart = Chart.square(byId("probe-chart"), radius));
  if (rotated === 0)
    chart.grid(
      titles,
      base.map((shift, j) => chart.ticks(j, shift)),
    );
  if (rotated === 1) chart.grid(["z₁", "z₂"]);
  chart.probePlace = drawContours(chart, plane, probe, move);
  if (norm(probe) < 2 * radius)
    chart.line(new Plane([1, 1], 0, []).ellipse(norm(probe)), "euclidean");
  for (const distance of CONTOURS) {
    const end = times(plane.axes[0], -distance * Math.sqrt(plane.variances[0]));
    chart.label(move(end), String(distance), "quiet");
  }
  chart.cross([0, 0]);
  chart.place(byId("probe-handle"), chart.probePlace);
}

/** A round step for coordinate j, so that dragging lands on numbers that can be checked by hand. */
const probeStep = (plane, j) => powerOfTenBelow((plane.std[j] || 1) / 5);

/** A point off the main axis where there is one, so that the two distances differ. */
function startingProbe({ plane, cloud }) {
  if (cloud.probe) return cloud.probe;
  if (plane.isSingular) return times(plane.axes[0], Math.sqrt(plane.variances[0]));
  const r = plane.correlation;
  const spreads = [1.1, 1.1 * r + (r > 0 ? -1.2 : 1.2) * Math.sqrt(1 - r * r)];
  // The longer way goes to the wider column, so that the circle is large enough to follow.
  if (plane.std[1] > plane.std[0]) spreads.reverse();
  const exact = stretched(spreads, plane.std);
  const round = roundedProbe(exact, { plane, base: baseOf(cloud) });
  // Across a very thin cloud, even rounding is a long way.
  return plane.squaredDistance(round) < CONTOURS.at(-1) ** 2 ? round : exact;
}

function roundedProbe(offset, { plane, base }) {
  return offset.map((value, j) =>
    cancelled(roundedTo(base[j] + value, probeStep(plane, j)), -base[j]),
  );
}

function showProbeControls({ plane, base, titles }, probe) {
  [0, 1].forEach((j) => {
    const step = probeStep(plane, j);
    const reach = MAX_PROBE_DISTANCE * plane.std[j];
    const [min, max] = [-reach, reach].map((end) => roundedTo(base[j] + end, step));
    const value = roundedTo(base[j] + probe[j], step / 1e4);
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
    offset: coordinates(probe, plane.std),
    scores: pair(plane.scores(probe), 3),
    terms: terms.map((term) => decimal(term, 3)).join(" + "),
    squared: decimal(squared, 3),
    covariance: plane.covariance,
    diagonal: [plane.variances[0], 0, 0, plane.variances[1]],
    density: densityText(plane.density(probe)),
    "rotated-density": densityText(plane.onAxes().density(plane.scores(probe))),
  });
  showIf({
    rotated: state.rotated === 1,
    unrotated: state.rotated < 1,
    stopped: Math.abs(Math.sqrt(squared) - MAX_PROBE_DISTANCE) < 1e-4,
  });
}

/** Moves the probe to an offset in the units shown. */
function placeProbe(offset) {
  const { factors } = shown();
  update({ probe: offset.map((value, j) => value / factors[j]) });
}

const placeProbeNear = (offset) =>
  placeProbe(shown().plane.nearestWithin(offset, MAX_PROBE_DISTANCE));

/** The probe with coordinate j changed. Where the rows lie on a line, the other one follows. */
function probeWith(j, value) {
  const { plane, factors } = shown();
  const { std, correlation } = plane;
  const offset = stretched(state.probe, factors);
  if (!std[j]) return offset;
  offset[j] = clamp(value, -MAX_TYPED_SPREADS * std[j], MAX_TYPED_SPREADS * std[j]);
  if (plane.isSingular) offset[1 - j] = (offset[j] / std[j]) * correlation * std[1 - j];
  return offset;
}

function grabProbe() {
  const view = shown();
  const { plane } = view;
  const from = probeChart.probePlace;
  const radius = norm(from);
  const grip = probeChart.moved([0, 0], [CIRCLE_GRIP_PIXELS, 0])[0];
  return (pixels) => {
    const offset = unturned(probeChart.moved(from, pixels), plane);
    if (plane.isSingular) return placeProbeNear(times(plane.axes[0], plane.scores(offset)[0]));
    const isPulledOff = Math.abs(norm(offset) - radius) > grip || norm(offset) < radius / 2;
    if (isPulledOff) return placeProbeNear(roundedProbe(offset, view));
    const onCircle = times(unitAt(roundedTo(angleOf(offset), 3)), radius);
    placeProbe(plane.nearestOnCircleWithin(onCircle, MAX_PROBE_DISTANCE));
  };
}

function nudgeProbe(arrow) {
  update({});
  const { plane, factors } = shown();
  const steps = unturned(arrow, plane).map((count, j) => count * probeStep(plane, j));
  const offset = stretched(state.probe, factors).map((value, j) => cancelled(value, steps[j]));
  const lead = steps[0] ? 0 : 1;
  placeProbeNear(plane.isSingular ? probeWith(lead, offset[lead]) : offset);
}

for (const j of [0, 1]) {
  const probeAt = (value) => probeWith(j, cancelled(value, -shown().base[j]));
  onNumber(`probe-${j}`, (value) => placeProbeNear(probeAt(value)));
  onNumber(`probe-field-${j}`, (value) => placeProbe(probeAt(value)));
}
onGrab(byId("probe-handle"), grabProbe);
onArrowKeys(byId("probe-handle"), nudgeProbe);
byId("rotate").addEventListener("click", () => glide("rotated", state.rotated === 1 ? 0 : 1));
byId("reset-probe").addEventListener("click", () => update({ probe: startingProbe(state) }));
