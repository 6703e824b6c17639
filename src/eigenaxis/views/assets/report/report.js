// Shows the variant of each chart that the controls ask for, and links the charts' rows.
// Users' text reaches the page only through textContent and Vega's text marks.
(() => {
  "use strict";
  const byId = (id) => document.getElementById(id);
  const { charts, layers, rows, theme } = JSON.parse(byId("page-data").textContent);
  const outlierButtons = [...document.querySelectorAll("#outlier-rows button")];
  const shown = new Map();
  const MOST_NAMED = 8;
  const CLICK_PIXELS = 4;
  const REACH_PIXELS = 14;
  const MOST_ENLARGEMENT = 1.25;
  let picked = false;
  let outlierRank = 0;
  let drawing = Promise.resolve();

  async function draw(name, settings) {
    const suits = ({ when }) => Object.keys(when).every((key) => when[key] === settings[key]);
    const variant = charts[name].find(suits);
    const before = shown.get(name);
    if (before?.variant === variant) return;
    const spec = { ...variant.spec, layer: variant.spec.layer.map((at) => layers[at]) };
    const hasRows = "params" in spec;
    // Drawn off the page and then swapped in, so that nothing jumps.
    const holder = document.createElement("div");
    const { view } = await vegaEmbed(holder, { ...structuredClone(spec), config: theme }, {
      mode: "vega-lite",
      renderer: "svg",
      actions: false,
      defaultStyle: false,
      ast: true, // Expressions are interpreted, since the page's policy forbids eval.
      tooltip: showTooltip,
      // Vega tags and extends the records that it is given.
      patch: (vega) => {
        if (hasRows) vega.data.find(({ name }) => name === "rows").values = rows.map((row) => ({ ...row }));
        return vega;
      },
    });
    if (hasRows && picked) await view.signal("picked", picked).runAsync();
    const figure = byId(name);
    const plot = figure.querySelector(".plot");
    holder.style.maxWidth = `${MOST_ENLARGEMENT * holder.querySelector("svg").getAttribute("width")}px`;
    plot.replaceChildren(holder);
    plot.classList.toggle("has-rows", hasRows);
    plot.ariaLabel = figure.querySelector("h3").textContent = variant.title;
    figure.querySelector("figcaption").textContent = variant.notes;
    before?.view.finalize();
    shown.set(name, { variant, view, hasRows });
  }

  function drawAll() {
    document.body.ariaBusy = "true";
    const mine = (drawing = drawing.then(async () => {
      const settings = { pair: byId("pair").selectedIndex, paint: byId("paint").selectedIndex, row: outlierRank };
      for (const { id } of document.querySelectorAll("figure")) await draw(id, settings).catch(reportError);
      if (drawing === mine) document.body.ariaBusy = "false";
    }));
  }

  function showTooltip(_handler, event, _item, value) {
    const tooltip = byId("tooltip");
    tooltip.hidden = !value;
    if (!value) return;
    const lines = typeof value === "string" ? [value]
      : Object.entries(value).map(([key, text], at) => (at ? `${key}: ${text}` : text));
    tooltip.textContent = lines.join("\n");
    tooltip.style.left = "0";
    const { clientWidth, clientHeight } = document.documentElement;
    tooltip.style.left = `${Math.min(event.clientX + 12, clientWidth - tooltip.offsetWidth - 4)}px`;
    tooltip.style.top = `${Math.min(event.clientY + 12, clientHeight - tooltip.offsetHeight - 4)}px`;
  }

  function pick(positions) {
    picked = positions.length > 0 && Object.fromEntries(positions.map((at) => [at, true]));
    for (const { view, hasRows } of shown.values()) if (hasRows) view.signal("picked", picked).runAsync();
    byId("picked").hidden = !picked;
    byId("hint").hidden = Boolean(picked);
    const output = document.querySelector("#picked output");
    const names = positions.slice(0, MOST_NAMED).map((at) => rows[at].name).join(", ");
    const more = positions.length > MOST_NAMED ? ", …" : "";
    output.textContent = `${output.dataset.phrase} ${positions.length.toLocaleString("en")} · ${names}${more}`;
    const rank = outlierButtons.findIndex(({ value }) => picked?.[value]);
    for (const button of outlierButtons) button.ariaPressed = String(Boolean(picked[button.value]));
    if (rank >= 0) outlierRank = rank;
    drawAll();
  }

  /** Each drawn row's position among the rows, and on the screen. */
  function pointsIn(plot) {
    const group = plot.querySelector(".rows_marks");
    const toScreen = group.getScreenCTM();
    return [...group.children].map(({ __data__: item }) => {
      const { x, y } = new DOMPoint(item.x, item.y).matrixTransform(toScreen);
      return { at: item.datum.i, x, y };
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
  document.addEventListener("pointerdown", (start) => {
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
      const points = pointsIn(plot);
      const chosen = Math.max(width, height) < CLICK_PIXELS ? nearest(points, end) : points.filter(isInside);
      pick(chosen.map(({ at }) => at));
    });
  });

  for (const button of outlierButtons) button.addEventListener("click", () => pick([Number(button.value)]));
  for (const id of ["pair", "paint"]) byId(id).addEventListener("change", drawAll);
  document.querySelector("#picked button").addEventListener("click", () => pick([]));
  document.addEventListener("keydown", ({ key }) => key === "Escape" && pick([]));
  document.addEventListener("scroll", () => (byId("tooltip").hidden = true));
  drawAll();
})();
