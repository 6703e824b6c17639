// Drawing in SVG, in the data's coordinates. One SVG unit is one pixel, so text never shrinks.

const MARGIN = { left: 62, right: 16, top: 12, bottom: 44 };
const FEW_POINTS = 12;
// Dots in one path do not darken where they overlap, so a cloud is dealt out over several.
const DOT_LAYERS = 12;
// A row further out than this many standard deviations of PC1 does not widen a centred chart.
const MAX_ROW_SPREADS = 6;

/** Round values between low and high, at most about `count` of them. */
function roundTicks(low, high, count) {
  const rough = (high - low) / count;
  const power = powerOfTenBelow(rough);
  const step = power * [1, 2, 5, 10].find((multiple) => multiple * power >= rough * 0.999);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => (first + i) * step);
}

/** How far a chart must reach to hold the rows, bar any that would shrink the rest to a dot. */
function rowReach(plane, distanceOf) {
  const limit = MAX_ROW_SPREADS * Math.sqrt(plane.variances[0]);
  return Math.min(Math.max(0, ...plane.points.map(distanceOf)), limit);
}

class Chart {
  /** Clears the SVG element, and gives it a plotting area with these ranges. */
  constructor(svg, xRange, yRange, aspect = 1) {
    const width = Math.max(svg.parentElement.clientWidth, 200);
    this.svg = svg;
    this.ranges = [xRange, yRange];
    this.size = [1, aspect].map((share) => share * (width - MARGIN.left - MARGIN.right));
    this.bottom = MARGIN.top + this.size[1];
    svg.setAttribute("viewBox", `0 0 ${width} ${this.bottom + MARGIN.bottom}`);
    svg.replaceChildren();
    const area = { x: MARGIN.left, y: MARGIN.top, width: this.size[0], height: this.size[1] };
    this.add(svg, "rect", { ...area, class: "area" });
    const viewBox = Object.values(area).join(" ");
    // A nested svg element clips what it holds.
    this.marks = this.add(svg, "svg", { ...area, viewBox, "aria-hidden": true });
  }

  static square(svg, radius) {
    return new Chart(svg, [-radius, radius], [-radius, radius]);
  }

  add(parent, tag, attributes, text = "") {
    const element = document.createElementNS(this.svg.namespaceURI, tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    element.textContent = text;
    return parent.appendChild(element);
  }

  pixel(point) {
    const [x, y] = this.ranges.map(([low, high], j) => (point[j] - low) / (high - low));
    return [MARGIN.left + x * this.size[0], this.bottom - y * this.size[1]];
  }

  pointAt(event) {
    const box = this.svg.getBoundingClientRect();
    const pixels = [event.clientX - box.left - MARGIN.left, this.bottom - event.clientY + box.top];
    return this.ranges.map(
      ([low, high], j) => low + clamp(pixels[j] / this.size[j], 0, 1) * (high - low),
    );
  }

  /** Where a point lands when dragged so many pixels right and down, within the area. */
  moved(point, [right, down]) {
    return this.ranges.map(([low, high], j) =>
      clamp(point[j] + ([right, -down][j] / this.size[j]) * (high - low), low, high),
    );
  }

  /** In a square chart: the point, or where the way to it from the centre meets the edge. */
  pinned(point) {
    const excess = Math.max(...point.map(Math.abs)) / this.ranges[0][1];
    return excess > 1 ? times(point, 0.97 / excess) : point;
  }

  /** [position, label] pairs for axis j, where position 0 stands for the value `shift`. */
  ticks(j, shift = 0, [low, high] = this.ranges[j]) {
    const pixels = (this.size[j] * (high - low)) / (this.ranges[j][1] - this.ranges[j][0]);
    const labelled = (room) =>
      roundTicks(low + shift, high + shift, Math.max(pixels / room, 3.5)).map((value) => [
        value - shift,
        brief(value),
      ]);
    const dense = labelled(36);
    const longest = Math.max(...dense.map(([, label]) => label.length));
    return j === 0 && longest > 3 ? labelled(8 * longest + 12) : dense;
  }

  grid(titles, ticks = [this.ticks(0), this.ticks(1)]) {
    const [[left, right], [low, high]] = this.ranges;
    for (const [x, label] of ticks[0]) {
      this.line(
        [
          [x, low],
          [x, high],
        ],
        label === "0" ? "zero" : "grid",
      );
      this.add(
        this.svg,
        "text",
        { x: this.pixel([x, 0])[0], y: this.bottom + 16, class: "tick" },
        label,
      );
    }
    for (const [y, label] of ticks[1]) {
      this.line(
        [
          [left, y],
          [right, y],
        ],
        label === "0" ? "zero" : "grid",
      );
      const place = { x: MARGIN.left - 5, y: this.pixel([0, y])[1] + 4, class: "tick end" };
      const squeeze = label.length > 6 ? { textLength: 42, lengthAdjust: "spacingAndGlyphs" } : {};
      this.add(this.svg, "text", { ...place, ...squeeze }, label);
    }
    const [x, y] = [MARGIN.left + this.size[0] / 2, MARGIN.top + this.size[1] / 2];
    this.title(titles[0], this.size[0], { x, y: this.bottom + 37 });
    this.title(titles[1], this.size[1] + 24, { transform: `translate(14 ${y}) rotate(-90)` });
  }

  title(text, room, place) {
    const element = this.add(this.svg, "text", { ...place, class: "axis-title" }, text);
    let letters = [...text].slice(0, 200);
    while (letters.length > 12 && element.getComputedTextLength() > room) {
      letters = letters.slice(0, Math.floor(letters.length * 0.9));
      element.textContent = `${letters.join("")}…`;
    }
  }

  trace(points) {
    return `M${points.map((point) => this.pixel(point).map((p) => p.toFixed(1))).join("L")}`;
  }

  lines(runs, kind) {
    return this.add(this.marks, "path", {
      d: runs.map((run) => this.trace(run)).join(""),
      class: kind,
    });
  }

  line(points, kind) {
    return this.lines([points], kind);
  }

  dots(points, kind) {
    const size =
      points.length <= FEW_POINTS
        ? "few"
        : points.length <= 60
          ? "several"
          : points.length <= 400
            ? "some"
            : "many";
    for (let layer = 0; layer < Math.min(DOT_LAYERS, points.length); layer++) {
      const dealt = points.filter((_, i) => i % DOT_LAYERS === layer);
      this.lines(
        dealt.map((point) => [point, point]),
        `dots ${size} ${kind}`,
      );
    }
  }

  /** Draws the rows, with those beyond the edge as rings on it, and says whether there are any. */
  rows(points) {
    const isInside = (point) => this.pinned(point) === point;
    const beyond = points.filter((point) => !isInside(point));
    this.dots(points.filter(isInside), "data");
    for (const [cx, cy] of beyond.map((point) => this.pixel(this.pinned(point))))
      this.add(this.marks, "circle", { cx, cy, r: 4, class: "beyond" });
    return beyond.length > 0;
  }

  arrow(from, to, kind) {
    const [tail, tip] = [this.pixel(from), this.pixel(to)];
    const shaft = minus(tail, tip);
    if (norm(shaft) < 4) return;
    const back = times(shaft, Math.min(9 / norm(shaft), 0.6));
    const [left, right] = [0.5, -0.5].map((side) =>
      plus(plus(tip, back), times(across(back), side)),
    );
    this.add(this.marks, "path", { d: `M${tail}L${tip}M${left}L${tip}L${right}`, class: kind });
  }

  /** Text beside a point, moved by so many pixels right and up, and kept inside the area. */
  label(point, text, kind, [right, up] = [0, 0]) {
    const [x, y] = this.pixel(point);
    const element = this.add(this.marks, "text", { class: `label ${kind}` }, text);
    const half = element.getComputedTextLength() / 2 + 3;
    element.setAttribute(
      "x",
      clamp(x + right, MARGIN.left + half, MARGIN.left + this.size[0] - half),
    );
    element.setAttribute("y", clamp(y - up + 4, MARGIN.top + 13, this.bottom - 5));
  }

  cross(point) {
    const [x, y] = this.pixel(point);
    const d = `M${x - 7} ${y}h14M${x} ${y - 7}v14`;
    for (const kind of ["halo", "mean"]) this.add(this.marks, "path", { d, class: kind });
  }

  /** Two slashes across axis j, to show that a stretch of it is left out. */
  axisBreak(j, position) {
    const [x, y] = this.pixel(j ? [0, position] : [position, 0]);
    const attributes = { d: "M-6 7l5 -14M1 7l5 -14", class: "break" };
    this.add(this.marks, "path", {
      ...attributes,
      transform: `translate(${x} ${y}) rotate(${90 * j})`,
    });
  }

  /** Both principal axes, as lines across the whole area, named near its edge. */
  principalAxes(axes) {
    const radius = this.ranges[0][1];
    axes.forEach((axis, j) => {
      this.line(
        [times(axis, -2 * radius), times(axis, 2 * radius)],
        j ? "principal second" : "principal",
      );
      this.label(times(axis, 0.92 * radius), j ? "q₂" : "q₁", "blue", times(across(axis), 13));
    });
  }

  place(handle, point) {
    const [x, y] = this.pixel(point);
    Object.assign(handle.style, { left: `${x}px`, top: `${y}px` });
  }
}
