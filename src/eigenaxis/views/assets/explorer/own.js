// The student's own points. The text box holds them, and dragging one rewrites it.

const MAX_DRAGGED_POINTS = 30;
const DEFAULT_NAMES = ["x₁", "x₂"];
const COLLINEAR = 1 - 1e-13;

const average = (values) => values.reduce((sum, value) => sum + value) / values.length;

/** Measuring from the first value keeps the digits under a large offset, and a constant exact. */
function columnMoments(texts) {
  const values = texts.map(valueOf);
  const shift = average(values.map((value) => value - values[0]));
  const offsets = values.map((value) => value - values[0] - shift);
  const std = Math.sqrt(average(offsets.map((offset) => offset ** 2)));
  return { mean: denoised(values[0] + shift, std), std, offsets };
}

/** The same facts as the library gives the page about its data. */
function ownCloud({ columns, names: given, notes }) {
  const names = DEFAULT_NAMES.map((name, j) => given[j] ?? name);
  const [x, y] = columns.map(columnMoments);
  if (!x.std && !y.std) throw new Unreadable("own_too_few");
  const points = x.offsets.map((offset, i) => [offset, y.offsets[i]]);
  const constant = names[[x.std, y.std].indexOf(0)];
  const r = constant ? 0 : average(points.map(([u, v]) => (u / x.std) * (v / y.std)));
  const isCollinear = Math.abs(r) > COLLINEAR;
  const warnings = constant ? ["constant"] : isCollinear ? ["collinear"] : [];
  const meanText = ({ mean, std }) =>
    std ? located(mean, std / 100).replace(/\.0+$|(\.\d+?)0+$/, "$1") : brief(mean);
  return {
    names,
    columns,
    about: say("own_about", { count: points.length }),
    notes: [...notes, ...warnings].map((phrase) => say(phrase, { column: constant })),
    readingNotes: [],
    mean: [x.mean, y.mean],
    meanText: [x, y].map(meanText),
    std: [x.std, y.std],
    correlation: isCollinear ? Math.sign(r) : r,
    points,
    rowTexts: points.map((_, i) => columns.map((column) => withMinus(column[i]))),
  };
}

/** Opens the points that `read` gives, or says why not and leaves the page as it is. */
function openOwnPoints(read = () => readPoints(byId("own-text").value)) {
  let problem = "";
  try {
    openCloud(ownCloud(read()));
  } catch (error) {
    if (!(error instanceof Unreadable)) throw error;
    problem = `${error.message} ${words.own_unchanged}`;
  }
  show({ "own-problem": problem });
  byId("own-text").setAttribute("aria-invalid", Boolean(problem));
}

function writeOwnPoints({ names, columns }) {
  const heading = `${names}` === `${DEFAULT_NAMES}` ? [] : [names];
  const rows = columns[0].map((text, i) => [text, columns[1][i]]);
  byId("own-text").value = [...heading, ...rows]
    .map((row) => row.join(heading.length ? "\t" : ", "))
    .join("\n");
}

/** Moves point i of a cloud by an offset, onto numbers that can be checked by hand. */
function moveOwnPoint(cloud, i, offset, steps) {
  const columns = cloud.columns.map((column, j) => {
    if (Math.abs(offset[j]) < steps[j] / 2) return column;
    return column.with(i, String(roundedTo(valueOf(column[i]) + offset[j], steps[j])));
  });
  const points = { names: cloud.names, columns, notes: [] };
  writeOwnPoints(points);
  openOwnPoints(() => points);
}

function addPointHandle(i) {
  const handle = byId("point-handle").content.firstElementChild.cloneNode();
  const steps = () => centreChart.ranges.map(([low, high]) => powerOfTenBelow((high - low) / 30));
  byId("point-handles").append(handle);
  onGrab(handle, () => {
    const { cloud } = state;
    const from = centreChart.rowPlaces[i];
    // Axes that followed the point would pull it away from the pointer.
    state.heldAxes = [0, 1].map(centringAxis);
    return (pixels) =>
      moveOwnPoint(cloud, i, minus(centreChart.moved(from, pixels), from), steps());
  });
  handle.addEventListener("lostpointercapture", () => update({ heldAxes: null }));
  onArrowKeys(handle, (arrow) => moveOwnPoint(state.cloud, i, stretched(arrow, steps()), steps()));
  return handle;
}

function placePointHandles() {
  const { cloud, centred } = state;
  const isMovable = cloud.columns && centred === 0 && cloud.points.length <= MAX_DRAGGED_POINTS;
  const places = isMovable ? centreChart.rowPlaces : [];
  const handles = all("#point-handles .handle");
  for (const spare of handles.slice(places.length)) spare.remove();
  places.forEach((place, i) => {
    const handle = handles[i] ?? addPointHandle(i);
    handle.setAttribute("aria-label", say("own_handle", { text: cloud.rowTexts[i].join(", ") }));
    centreChart.place(handle, place);
  });
}

byId("own-text").addEventListener("input", () => openOwnPoints());
