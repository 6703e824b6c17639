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
    unlisted: plane.points.length > FEW_POINTS,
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

/** Rounding would otherwise show as a correlation of 10⁻¹⁷, or as rows just off their line. */
function planeOf({ std, correlation, points }) {
  const exact = points.map((point) => {
    const [x, y] = point.map((value, j) => denoised(value, std[j]));
    return [x, Math.abs(correlation) === 1 ? (x / std[0]) * correlation * std[1] : y];
  });
  return new Plane(std, denoised(correlation, 1), exact);
}

function openCloud(cloud) {
  const plane = planeOf(cloud);
  const standard = plane.rescaled(plane.standardising);
  show({ about: cloud.about, "name-0": cloud.names[0], "name-1": cloud.names[1] });
  byId("notes").replaceChildren(...cloud.notes.map((note) => holding("li", note)));
  byId("reading-notes").replaceChildren(...cloud.readingNotes.map((note) => holding("li", note)));
  byId("reading").hidden = !cloud.readingNotes.length;
  Object.assign(state, { cloud, plane, standard });
  update({ centred: 0, angle: 0, rotated: 0, probe: startingProbe(state), ...standardised(false) });
}

/** Opens what the menu names. Own points start as those of the example on show, if it is one. */
function openChoice() {
  const cloud = clouds[byId("example").selectedIndex];
  showIf({ own: !cloud, given: cloud, choices: true });
  if (cloud) return openCloud(cloud);
  if (!byId("own-text").value) {
    const rows = clouds.length > 1 ? state.cloud.rowTexts.map((row) => row.join(", ")) : [];
    byId("own-text").value = rows.join("\n") || byId("own-text").placeholder;
  }
  openOwnPoints();
}

function goToStep(step) {
  openStep(step);
  tabs[step].focus();
}

tabs.forEach((tab, at) => {
  tab.addEventListener("click", () => openStep(at));
  onArrowKeys(tab, ([right, up]) =>
    goToStep((at + Math.sign(right - up) + tabs.length) % tabs.length),
  );
});
for (const button of all(".next")) button.addEventListener("click", () => goToStep(state.step + 1));
for (const box of all(".standardised"))
  box.addEventListener("change", () => update(standardised(box.checked)));
byId("example").addEventListener("change", openChoice);
byId("use-own").addEventListener("click", () => {
  byId("example").value = "own";
  openChoice();
  byId("own-text").focus();
  byId("own-text").select();
});
addEventListener("resize", () => draw());

openCloud(clouds[0]);
