// What the four steps share: the state, the controls that change it, and the places for numbers.

const { clouds, words, maxPoints } = JSON.parse(document.getElementById("page-data").textContent);
const byId = (id) => document.getElementById(id);
const all = (selector) => [...document.querySelectorAll(selector)];
const say = (phrase, parameters) =>
  words[phrase].replace(/{(\w+)}/g, (_, name) => parameters[name].toLocaleString("en"));

const GLIDE_MS = 700;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
// A mean further from 0 than this many spreads leaves no room for its digits on an axis.
const FAR_SPREADS = 1e4;
// Of more rows than FEW_POINTS, the tables list this many.
const LISTED_ROWS = 5;

const state = { step: 0 };
let gliding = null;

/** Any change first ends a glide where it was going, so that nothing is left half-way. */
function update(changes) {
  cancelAnimationFrame(gliding?.frame);
  Object.assign(state, gliding?.end, changes);
  gliding = null;
  draw();
}

/** Moves smoothly to the changes `end`, by way of those that `partway` gives for 0 to 1. */
function glideThrough(partway, end) {
  if (matchMedia("(prefers-reduced-motion: reduce)").matches) return update(end);
  const start = performance.now();
  const frame = () => {
    const elapsed = (performance.now() - start) / GLIDE_MS;
    if (elapsed >= 1) return update(end);
    update(partway(Math.sin((Math.PI / 2) * elapsed) ** 2));
    gliding = { end, frame: requestAnimationFrame(frame) };
  };
  frame();
}

function glide(name, target) {
  const from = state[name];
  glideThrough((share) => ({ [name]: from + (target - from) * share }), { [name]: target });
}

/** The changes that standardise the data in every step, or that restore its units. */
function standardised(isStandardised) {
  const factors = isStandardised ? state.plane.standardising : [1, 1];
  return { isStandardised, factors, isFactorRefused: false };
}

const listedRows = ({ points }) =>
  points.slice(0, points.length > FEW_POINTS ? LISTED_ROWS : undefined);

const baseOf = ({ mean, std }) =>
  mean.map((value, j) => (Math.abs(value) > FAR_SPREADS * (std[j] || std[1 - j]) ? 0 : value));

/** The data as steps 2 and 3 show it. `base` is what is added to a centred point to write it. */
function shown() {
  const { cloud, plane, standard } = state;
  if (state.isStandardised) {
    const titles = cloud.names.map((name) => `${name} (${words.standardised})`);
    return {
      plane: standard,
      factors: plane.standardising,
      base: [0, 0],
      titles,
      centredTitles: titles,
    };
  }
  const centredTitles = cloud.names.map((name) => `${name} − ${words.mean}`);
  const base = baseOf(cloud);
  const titles = cloud.names.map((name, j) =>
    base[j] === cloud.mean[j] ? name : centredTitles[j],
  );
  return { plane, factors: [1, 1], base, titles, centredTitles };
}

/** Fills each element whose data-out is named. An array fills a matrix, row by row. */
function show(values) {
  for (const [name, value] of Object.entries(values)) {
    for (const element of all(`[data-out="${name}"]`)) {
      if (Array.isArray(value))
        element.replaceChildren(...value.map((v) => holding("span", decimal(v))));
      else element.textContent = value;
    }
  }
}

function showIf(conditions) {
  for (const [name, holds] of Object.entries(conditions)) {
    for (const element of all(`[data-if="${name}"]`)) element.hidden = !holds;
  }
}

function holding(tag, ...children) {
  const element = document.createElement(tag);
  element.append(...children);
  return element;
}

function showRows(id, rows) {
  byId(id).replaceChildren(
    ...rows.map((row) => holding("tr", ...row.map((cell) => holding("td", cell)))),
  );
}

function setSlider(id, value, spoken) {
  byId(id).value = value;
  byId(id).setAttribute("aria-valuetext", spoken);
}

let typingIn = null;

function setField(id, value) {
  if (typingIn !== byId(id)) byId(id).value = value;
}

/** Calls back with each finite number that a slider or field takes. */
function onNumber(id, callback) {
  const input = byId(id);
  input.addEventListener("input", () => {
    typingIn = input;
    if (Number.isFinite(input.valueAsNumber)) callback(input.valueAsNumber);
    typingIn = null;
  });
  // What was left empty or out of range gives way to the value in use.
  input.addEventListener("blur", () => draw());
}

/** A mouse drags anywhere. A finger drags the handle or taps, so that the page still scrolls. */
function onDrag(id, callback) {
  const surface = byId(id).parentElement;
  surface.addEventListener("pointerdown", (event) => {
    if (event.button || (event.pointerType === "touch" && !event.target.matches(".handle"))) return;
    surface.setPointerCapture(event.pointerId);
    callback(event);
  });
  surface.addEventListener("pointermove", (event) => {
    if (surface.hasPointerCapture(event.pointerId)) callback(event);
  });
  surface.addEventListener("pointerup", (event) => {
    if (event.pointerType === "touch") callback(event);
  });
}

/** Drags by the handle alone. `grab` returns what to call with the pixels moved since. */
function onGrab(handle, grab) {
  let move;
  handle.addEventListener("pointerdown", (down) => {
    if (down.button) return;
    handle.setPointerCapture(down.pointerId);
    update({});
    const moveBy = grab();
    move = (event) => moveBy([event.clientX - down.clientX, event.clientY - down.clientY]);
  });
  handle.addEventListener("pointermove", (event) => {
    if (handle.hasPointerCapture(event.pointerId)) move(event);
  });
}

function onArrowKeys(element, callback) {
  element.addEventListener("keydown", (event) => {
    if (!(event.key in ARROWS) || event.altKey || event.metaKey) return;
    event.preventDefault();
    callback(times(ARROWS[event.key], event.shiftKey ? 5 : 1));
  });
}
