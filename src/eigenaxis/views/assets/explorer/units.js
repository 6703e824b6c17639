// Step 4: change a unit. `state.powers` holds the base-10 logarithm of each column's factor.

const MOST_POWER = 20;

function unitFactors() {
  const standardising = state.plane.standardising;
  return state.powers.map((power, j) => 10 ** power * standardising[j] ** state.standardising);
}

function showUnits(when, plane, probe) {
  show({
    [`${when}-covariance`]: plane.covariance,
    [`${when}-eigenvalues`]: plane.variances.map((variance) => decimal(variance)).join(", "),
    [`${when}-angle`]: plane.isTied ? NOT_DEFINED : degrees(angleOf(plane.axes[0])),
    [`${when}-share`]: percent(plane.variances[0] / plane.trace),
    [`${when}-probe`]: pair(probe),
    [`${when}-euclidean`]: decimal(norm(probe), 3),
    [`${when}-squared`]: decimal(plane.squaredDistance(probe), 3),
  });
}

function drawRescaled(plane, probe, factors) {
  const radius = Math.max(contourReach(plane), 1.08 * norm(probe));
  const chart = Chart.square(byId("units-chart"), radius);
  const isStandard = state.standardising === 1 && !state.powers.some(Boolean);
  chart.grid(
    state.cloud.names.map((name, j) => {
      if (isStandard) return `${name} (${words.standardised})`;
      return factors[j] === 1
        ? `${name} − ${words.mean}`
        : `(${name} − ${words.mean}) × ${significant(factors[j], 3)}`;
    }),
  );
  chart.line(
    [-2, 2].map((end) => times(state.plane.axes[0], end * radius)),
    "former",
  );
  drawContours(chart, plane, probe);
  chart.dots([probe], "probe");
}

function drawUnitsStep() {
  const factors = unitFactors();
  const plane = state.plane.rescaled(factors);
  const probe = stretched(state.probe, factors);
  drawRescaled(plane, probe, factors);
  showUnits("before", state.plane, state.probe);
  showUnits("after", plane, probe);
  show({ stale: decimal(plane.isSingular ? null : state.plane.squaredDistance(probe), 3) });
  // The sliders reach far enough for either column to outweigh the other.
  const imbalance = plane.std.includes(0)
    ? 0
    : Math.abs(Math.log10(state.plane.std[0] / state.plane.std[1]));
  const reach = Math.min(Math.round(imbalance) + 2, MOST_POWER);
  state.powers.forEach((power, j) => {
    Object.assign(byId(`power-${j}`), { min: -reach, max: reach });
    setSlider(`power-${j}`, power, `× ${significant(10 ** power, 3)}`);
    setField(`factor-${j}`, Number((10 ** power).toPrecision(6)));
  });
}

function setPower(j, power) {
  update({
    powers: state.powers.map((old, at) => (at === j ? clamp(power, -MOST_POWER, MOST_POWER) : old)),
  });
}

for (const j of [0, 1]) {
  // Two digits make a factor that can be checked by hand.
  onNumber(`power-${j}`, (power) => setPower(j, Math.log10(Number((10 ** power).toPrecision(2)))));
  onNumber(`factor-${j}`, (factor) => factor > 0 && setPower(j, Math.log10(factor)));
}
[
  ["restore", 0],
  ["standardise", 1],
].forEach(([id, target]) => {
  byId(id).addEventListener("click", () => {
    state.powers = [0, 0];
    glide("standardising", target);
  });
});
