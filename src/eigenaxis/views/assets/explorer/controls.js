// What the four steps share: the state, the controls that change it, and the places for numbers.

const { clouds, words } = JSON.parse(document.getElementById("page-data").textContent);
const byId = (id) => document.getElementById(id);
const all = (selector) => [...document.querySelectorAll(selector)];

const GLIDE_MS = 700;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
// A mean further from 0 than this many spreads leaves no room for its digits on an axis.
const FAR_SPREADS = 1e4;

const state = { step: 0 };
let gliding = 0;

function update(changes) {
  cancelAnimationFrame(gliding);
  Object.assign(state, changes);
  draw();
}

/** Moves one number of the state smoothly to a target. */
function glide(name, target) {
  const [from, start] = [state[name], performance.now()];
  const duration = matchMedia("(prefers-reduced-motion: reduce)").matches ? 0 : GLIDE_MS;
  const frame = () => {
    const elapsed = performance.now() - start;
    if (elapsed >= duration) return update({ [name]: target });
    update({
      [name]: from + (target - from) * Math.sin((Math.PI / 2) * (elapsed / duration)) ** 2,
    });
    gliding = requestAnimationFrame(frame);
  };
  frame();
}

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
  const isFar = cloud.mean.map(
    (mean, j) => Math.abs(mean) > FAR_SPREADS * (plane.std[j] || plane.std[1 - j]),
  );
  const base = cloud.mean.map((mean, j) => (isFar[j] ? 0 : mean));
  const titles = cloud.names.map((name, j) => (isFar[j] ? centredTitles[j] : name));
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

function onArrowKeys(id, callback) {
  byId(id).addEventListener("keydown", (event) => {
    if (!(event.key in ARROWS) || event.altKey || event.metaKey) return;
    event.preventDefault();
    callback(times(ARROWS[event.key], event.shiftKey ? 5 : 1));
  });
}
