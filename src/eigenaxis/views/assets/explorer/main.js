// Choosing the data and the step.

const STEPS = [drawCentreStep, drawTurnStep, drawProbeStep, drawUnitsStep];
// Past this ratio of spreads, a cloud drawn to equal scales is hard to tell from a line.
const FLAT_RATIO = 8;
const tabs = all('[role="tab"]');

function draw() {
  const { plane, isStandardised } = state;
  const [least, most] = [Math.min(...plane.std), Math.max(...plane.std)];
  for (const box of all(".standardised")) box.checked = isStandardised;
  showIf({
    flat: !isStandardised && least > 0 && most > FLAT_RATIO * least,
    singular: plane.isSingular,
    rows: plane.points.length > 0,
  });
  STEPS[state.step]();
}

function openStep(step) {
  tabs.forEach((tab, at) => {
    tab.setAttribute("aria-selected", at === step);
    tab.tabIndex = at === step ? 0 : -1;
    byId(tab.getAttribute("aria-controls")).hidden = at !== step;
  });
  update({ step });
}

/** A point off the main axis where there is one, so that the two distances differ. */
function startingProbe(plane, mean) {
  if (plane.isSingular) return times(plane.axes[0], Math.sqrt(plane.variances[0]));
  const r = plane.correlation;
  return [1.1, 1.1 * r + (r > 0 ? -1.2 : 1.2) * Math.sqrt(1 - r * r)].map((spreads, j) => {
    const step = probeStep(plane, j);
    return Math.round((spreads * plane.std[j]) / step) * step - (mean[j] % step);
  });
}

function openCloud(cloud) {
  const plane = new Plane(cloud.std, cloud.correlation, cloud.points);
  const standard = plane.rescaled(plane.standardising);
  show({ about: cloud.about, "name-0": cloud.names[0], "name-1": cloud.names[1] });
  byId("notes").replaceChildren(...cloud.notes.map((note) => holding("li", note)));
  byId("reading-notes").replaceChildren(...cloud.readingNotes.map((note) => holding("li", note)));
  byId("reading").hidden = !cloud.readingNotes.length;
  Object.assign(state, { cloud, plane, standard, isStandardised: false });
  const probe = cloud.probe ?? startingProbe(plane, shown().base);
  update({ centred: 0, angle: 0, probe, rotated: 0, powers: [0, 0], standardising: 0 });
}

function goToStep(step) {
  openStep(step);
  tabs[step].focus();
}

tabs.forEach((tab, at) => {
  tab.addEventListener("click", () => openStep(at));
  onArrowKeys(tab.id, ([right, up]) =>
    goToStep((at + Math.sign(right - up) + tabs.length) % tabs.length),
  );
});
for (const button of all(".next")) button.addEventListener("click", () => goToStep(state.step + 1));
for (const box of all(".standardised"))
  box.addEventListener("change", () => update({ isStandardised: box.checked }));
byId("example")?.addEventListener("change", (event) =>
  openCloud(clouds[event.target.selectedIndex]),
);
addEventListener("resize", () => draw());

openCloud(clouds[0]);
