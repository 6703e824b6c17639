// Shows the variant of each chart that the controls ask for, links the charts' rows, zooms and saves.
// Users' text reaches the page only through textContent and Vega's text marks.
(() => {
  "use strict";
  const byId = (id) => document.getElementById(id);
  const { charts, layers, rows, signals, theme, smallFontSize, printScale } = JSON.parse(byId("page-data").textContent);
  const figures = [...document.querySelectorAll("figure[data-file]")];
  const outlierButtons = [...document.querySelectorAll("#outlier-rows button")];
  /** For each figure: its `variant`, Vega's `view` of it, and its `zoom`. */
  const shown = new Map();
  const MOST_NAMED = 8;
  const CLICK_PIXELS = 4;
  const REACH_PIXELS = 14;
  const MOST_ENLARGEMENT = 1.25;
  const LEAST_FONT_PIXELS = 9.1;
  const AXIS_PIXELS = 70;
  let picked = false;
  let pickedFrom = null;
  let drawing = Promise.resolve();

  // Drawing

  /** Draws off the page. `changes` go into the specification, and `values` into its signals. */
  async function render(variant, changes, values) {
    const spec = { ...variant.spec, layer: variant.spec.layer.map((at) => layers[at]), config: theme, ...changes };
    spec.params = signals.map(({ name, value }) => ({ name, value: values[name] ?? value }));
    if (variant.values) spec.data = { values: variant.values === "rows" ? rows : variant.values };
    const holder = document.createElement("div");
    // Vega tags and extends the records that it is given.
    const { view } = await vegaEmbed(holder, structuredClone(spec), {
      mode: "vega-lite",
      renderer: "svg",
      actions: false,
      defaultStyle: false,
      ast: true, // Expressions are interpreted, since the page's policy forbids eval.
      tooltip: () => {}, // Vega's own would not answer a tap.
    });
    return { holder, view };
  }

  /** The blame is that of the most outlying selected row, if any is flagged. */
  function variantFor(name) {
    const settings = { pair: byId("pair").selectedIndex, paint: byId("paint").selectedIndex };
    const suits = ([key, value]) => (key === "row" ? !picked || picked[value] : value === settings[key]);
    return charts[name].find(({ when }) => Object.entries(when).every(suits));
  }

  async function draw(figure) {
    const [variant, before] = [variantFor(figure.id), shown.get(figure)];
    const [heading, plot, caption] = ["h3", ".plot", "figcaption"].map((part) => figure.querySelector(part));
    const room = Math.min(figure.clientWidth - AXIS_PIXELS, variant?.spec.width);
    const width = figure.matches(".wide") ? room : variant?.spec.width;
    if (before && before.variant === variant && before.width === width) return;
    const zoom = (before?.variant?.when.pair === variant?.when.pair && before?.zoom) || false;
    const { holder, view } = variant ? await render(variant, { width }, { picked, zoom }) : {};
    if (holder) {
      const drawnWidth = holder.querySelector("svg").getAttribute("width");
      holder.style.maxWidth = `${MOST_ENLARGEMENT * drawnWidth}px`;
      holder.style.minWidth = `${(LEAST_FONT_PIXELS / smallFontSize) * drawnWidth}px`;
    }
    plot.replaceChildren(holder ?? "");
    plot.classList.toggle("has-rows", Boolean(plot.querySelector("[class*=rows_]")));
    figure.classList.toggle("empty", !variant);
    plot.ariaLabel = heading.textContent = variant?.title ?? "";
    caption.textContent = variant?.lines.join("") ?? caption.dataset.none;
    before?.view?.finalize();
    shown.set(figure, { variant, view, width });
    setZoom(figure, zoom);
  }

  function drawAll() {
    document.body.ariaBusy = "true";
    const mine = (drawing = drawing.then(async () => {
      for (const figure of figures) {
        // So that the findings can be read, and the page scrolled, while charts are still to come.
        if (!shown.has(figure)) await new Promise((resume) => setTimeout(resume));
        await draw(figure).catch(reportError);
        if (figure.querySelector(".has-rows")) await shown.get(figure).view.signal("picked", picked).runAsync();
      }
      if (drawing === mine) document.body.ariaBusy = "false";
    }));
  }

  async function save(figure, kind) {
    const { variant, zoom } = shown.get(figure);
    const title = { text: variant.title, subtitle: variant.lines };
    const { view } = await render(variant, { title, padding: 12 }, { picked, zoom });
    const svg = async () => URL.createObjectURL(new Blob([await view.toSVG()], { type: "image/svg+xml" }));
    const href = await (kind === "svg" ? svg() : view.toImageURL(kind, printScale));
    Object.assign(document.createElement("a"), { href, download: `${figure.dataset.file}.${kind}` }).click();
    view.finalize();
  }

  // Zooming

  const marksIn = (element) => [...element.querySelectorAll("[class*=rows_] > path")];

  /** The ranges of x and y that a chart starts with. */
  function homeOf(figure) {
    const [across, up] = shown.get(figure).variant.spec.layer.map((at) => layers[at].encoding);
    return { x: across.x.scale.domain, y: up.y.scale.domain };
  }

  function setZoom(figure, ranges) {
    const [own, button] = [shown.get(figure), figure.querySelector("[data-action=fit]")];
    if (!button) return;
    const length = ([low, high]) => high - low;
    const isWider = (axis) => length(ranges[axis]) > 1.2 * length(homeOf(figure)[axis]);
    own.zoom = ranges && { x: ranges.x, y: ranges.y, isWide: ["x", "y"].some(isWider) };
    own.view.signal("zoom", own.zoom).runAsync();
    button.textContent = button.dataset[ranges ? "other" : "own"];
    // With every row in its place there is nothing to show, but a button in use keeps the focus.
    button.hidden = !ranges && !figure.querySelector(".pointers_marks path") && button !== document.activeElement;
  }

  /** `centre` is in the plot's own pixels. It stays where it is, or else moves to the middle. */
  function zoomBy(figure, factor, centre, stays) {
    const { view } = shown.get(figure);
    const rangeOf = (axis) => {
      const scale = view.scale(axis);
      const [ends, at] = [scale.range(), centre?.[axis]];
      const middle = (ends[0] + ends[1]) / 2;
      const pixels = ends.map((end) => (at ?? middle) + (end - (stays ? at : middle)) / factor);
      // T² and SPE are never below 0.
      const shift = homeOf(figure)[axis][0] === 0 && scale.invert(pixels[0]) < 0 ? scale(0) - pixels[0] : 0;
      return pixels.map((pixel) => scale.invert(pixel + shift));
    };
    setZoom(figure, { x: rangeOf("x"), y: rangeOf("y") });
  }

  /** Where the selected rows are, or would be if the plot had no edge. */
  function centreOfPicked(figure) {
    const { view } = shown.get(figure);
    const own = marksIn(figure).map((mark) => mark.__data__.datum).filter(({ i }) => picked[i]);
    const middle = (field) => own.map((row) => row[field]).sort((a, b) => a - b)[own.length >> 1];
    return own.length ? { x: view.scale("x")(middle("u")), y: view.scale("y")(middle("v")) } : null;
  }

  function showAll(figure) {
    const [home, all] = [homeOf(figure), marksIn(figure).map((mark) => mark.__data__.datum)];
    const widened = (axis, field) => {
      const values = Float64Array.from([...home[axis], ...all.map((row) => row[field])]).sort();
      const [low, high] = [values[0], values.at(-1)];
      return { low, high, growth: (1.1 * (high - low)) / (home[axis][1] - home[axis][0]) };
    };
    const spans = { x: widened("x", "u"), y: widened("y", "v") };
    const rangeOf = (axis) => {
      const { low, high, growth } = spans[axis];
      const equal = shown.get(figure).variant.zooms === "equally";
      const length = (equal ? Math.max(spans.x.growth, spans.y.growth) : growth) * (home[axis][1] - home[axis][0]);
      return low === 0 ? [0, length] : [(low + high - length) / 2, (low + high + length) / 2];
    };
    setZoom(figure, { x: rangeOf("x"), y: rangeOf("y") });
  }

  const actions = {
    in: (figure) => zoomBy(figure, 2, centreOfPicked(figure)),
    out: (figure) => zoomBy(figure, 1 / 2),
    fit: (figure) => (shown.get(figure).zoom ? setZoom(figure, false) : showAll(figure)),
    png: (figure) => save(figure, "png"),
    svg: (figure) => save(figure, "svg"),
  };

  /** A pinch on a trackpad comes as the wheel with Ctrl. */
  function onWheel(event) {
    const figure = event.target.closest("figure");
    if (!(event.ctrlKey || event.metaKey) || !shown.get(figure)?.variant.zooms) return;
    event.preventDefault();
    const toPlot = figure.querySelector(".rows_marks").getScreenCTM().inverse();
    const centre = new DOMPoint(event.clientX, event.clientY).matrixTransform(toPlot);
    zoomBy(figure, Math.exp(-Math.max(-30, Math.min(30, event.deltaY)) / 100), centre, true);
  }

  // Selecting and naming rows

  function showTooltip(item, { clientX, clientY }) {
    const [tooltip, value] = [byId("tooltip"), item?.tooltip];
    tooltip.hidden = !value;
    if (!value) return;
    const lines = typeof value === "string" ? [value]
      : Object.entries(value).map(([key, text], at) => (at ? `${key}: ${text}` : text));
    tooltip.textContent = lines.join("\n");
    tooltip.style.left = "0";
    // Above the pointer, where a finger does not cover it.
    const left = Math.min(clientX + 8, document.documentElement.clientWidth - tooltip.offsetWidth - 4);
    tooltip.style.left = `${scrollX + left}px`;
    tooltip.style.top = `${scrollY + Math.max(clientY - tooltip.offsetHeight - 14, 0)}px`;
  }

  function pick(positions, from = null) {
    const hadFocus = byId("picked").contains(document.activeElement);
    picked = positions.length > 0 && { ...Object.fromEntries(positions.map((at) => [at, true])), count: positions.length };
    byId("picked").hidden = !picked;
    byId("hint").hidden = Boolean(picked);
    if (hadFocus && !picked) (pickedFrom ?? byId("controls")).focus({ preventScroll: true });
    pickedFrom = from;
    const output = document.querySelector("#picked output");
    const names = positions.slice(0, MOST_NAMED).map((at) => rows[at].name).join(", ");
    const more = positions.length > MOST_NAMED ? ", …" : "";
    output.textContent = `${output.dataset.phrase} ${positions.length.toLocaleString("en")} · ${names}${more}`;
    for (const button of outlierButtons) button.ariaPressed = String(Boolean(picked[button.value]));
    drawAll();
  }

  /** Each drawn row's item, and its place on the screen. */
  function pointsIn(plot) {
    const marks = marksIn(plot);
    const toScreen = marks[0]?.parentNode.getScreenCTM();
    return marks.map(({ __data__: item }) => {
      const { x, y } = new DOMPoint(item.x, item.y).matrixTransform(toScreen);
      return { item, x, y };
    });
  }

  function nearest(points, { clientX, clientY }) {
    const distance = ({ x, y }) => Math.hypot(x - clientX, y - clientY);
    const near = points.filter((point) => distance(point) <= REACH_PIXELS);
    return near.sort((a, b) => distance(a) - distance(b)).slice(0, 1);
  }

  function between(start, end) {
    const [left, right] = [start.clientX, end.clientX].sort((a, b) => a - b);
    const [top, bottom] = [start.clientY, end.clientY].sort((a, b) => a - b);
    return { left, top, width: right - left, height: bottom - top };
  }

  // A finger that drags scrolls the page, and the browser then cancels the pointer.
  function onPointerDown(start) {
    showTooltip(start.target.__data__, start);
    const plot = start.target.closest(".has-rows");
    if (!plot || start.button) return;
    const band = document.body.appendChild(Object.assign(document.createElement("div"), { id: "band" }));
    const dragging = new AbortController();
    const during = (type, listener) => addEventListener(type, listener, { signal: dragging.signal });
    const stop = () => {
      dragging.abort();
      band.remove();
    };
    during("pointermove", (now) => {
      for (const [side, pixels] of Object.entries(between(start, now))) band.style[side] = `${pixels}px`;
    });
    during("pointercancel", stop);
    during("pointerup", (end) => {
      stop();
      const { left, top, width, height } = between(start, end);
      const isInside = ({ x, y }) => x >= left && x <= left + width && y >= top && y <= top + height;
      const isClick = Math.max(width, height) < (end.pointerType === "touch" ? REACH_PIXELS : CLICK_PIXELS);
      const chosen = isClick ? nearest(pointsIn(plot), end) : pointsIn(plot).filter(isInside);
      if (isClick && chosen.length) showTooltip(chosen[0].item, end);
      // A long control chart draws rows that the other charts do not.
      pick([...new Set(chosen.map(({ item }) => item.datum.i))].filter((at) => at !== undefined));
    });
  }

  for (const button of outlierButtons) button.addEventListener("click", () => pick([Number(button.value)], button));
  for (const id of ["pair", "paint"]) byId(id).addEventListener("change", drawAll);
  for (const figure of figures) {
    figure.addEventListener("click", ({ target }) => actions[target.dataset.action]?.(figure));
    figure.addEventListener("wheel", onWheel, { passive: false });
  }
  document.querySelector("#picked button").addEventListener("click", () => pick([]));
  document.addEventListener("keydown", ({ key }) => key === "Escape" && pick([]));
  document.addEventListener("pointerdown", onPointerDown);
  document.addEventListener("pointermove", (event) => event.pointerType === "touch" || showTooltip(event.target.__data__, event));
  document.addEventListener("pointercancel", (event) => showTooltip(null, event));
  addEventListener("resize", drawAll);
  drawAll();
})();
