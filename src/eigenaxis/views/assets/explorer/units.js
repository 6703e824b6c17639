// Step 4: change a unit. `state.factors` holds what each column is multiplied by.

// The product of two variances must stay within what a script's numbers hold.
const [MIN_RESCALED_STD, MAX_RESCALED_STD] = [1e-60, 1e60];

function showUnits(when, plane, probe) {
  show({
    [`${when}-covariance`]: plane.covariance,
    [`${when}-eigenvalues`]: plane.variances.map((variance) => decimal(variance)).join(", "),
    [`${when}-angle`]: plane.isTied ? NOT_DEFINED : degrees(angleOf(plane.axes[0])),
    [`${when}-share`]: percent(...plane.variances),
    [`${when}-probe`]: coordinates(probe, plane.std),
    [`${when}-euclidean`]: decimal(norm(probe), 3),
    [`${when}-squared`]: decimal(plane.squaredDistance(probe), 3),
  });
}

function drawRescaled(plane, probe, factors) {
  const radius = contourReach(plane);
  const chart = Chart.square(byId("units-chart"), radius);
  chart.grid(
    state.cloud.names.map((name, j) => {
      if (state.isStandardised) return `${name} (${words.standardised})`;
      return factors[j] === 1
        ? `${name} − ${words.mean}`
        : `(${name} − ${words.mean}) × ${significant(factors[j], 3)}`;
    }),
  );
  chart.line(
    [-2, 2].map((end) => times(state.plane.axes[0], end * radius)),
    "former",
  );
  chart.dots([drawContours(chart, plane, probe)], "probe");
}

function drawUnitsStep() {
  const { factors } = state;
  const plane = state.plane.rescaled(factors);
  const probe = stretched(state.probe, factors);
  drawRescaled(plane, probe, factors);
  showUnits("before", state.plane, state.probe);
  showUnits("after", plane, probe);
  show({ stale: decimal(plane.isSingular ? null : state.plane.squaredDistance(probe), 3) });
  showIf({ refused: state.isFactorRefused, mirrored: factors.some((factor) => factor < 0) });
  // The sliders reach far enough for either column to outweigh the other, or to be standardised.
  const powers = state.plane.standardising.map(Math.log10);
  const reach = Math.round(Math.abs(powers[0] - powers[1])) + 2;
  factors.forEach((factor, j) => {
    const [min, max] = [
      Math.min(-reach, Math.floor(powers[j])),
      Math.max(reach, Math.ceil(powers[j])),
    ];
    Object.assign(byId(`power-${j}`), { min, max });
    setSlider(`power-${j}`, Math.log10(Math.abs(factor)), `× ${significant(factor, 3)}`);
    setField(`factor-${j}`, Number(factor.toPrecision(6)));
  });
}

function setFactor(j, factor) {
  const std = Math.abs(factor) * (state.plane.std[j] || 1);
  if (std < MIN_RESCALED_STD || std > MAX_RESCALED_STD) return update({ isFactorRefused: true });
  update({ ...standardised(false), factors: state.factors.with(j, factor) });
}

function glideFactors(isStandardised) {
  const [from, end] = [state.factors, standardised(isStandardised)];
  const partway = (share) => ({
    isStandardised: false,
    factors: from.map((factor, j) => Math.abs(factor) ** (1 - share) * end.factors[j] ** share),
  });
  glideThrough(partway, end);
}

for (const j of [0, 1]) {
  // Two digits make a factor that can be checked by hand.
  onNumber(`power-${j}`, (power) =>
    setFactor(j, Math.sign(state.factors[j]) * Number((10 ** power).toPrecision(2))),
  );
  onNumber(`factor-${j}`, (factor) => setFactor(j, factor));
}
byId("restore").addEventListener("click", () => glideFactors(false));
byId("standardise").addEventListener("click", () => glideFactors(true));
