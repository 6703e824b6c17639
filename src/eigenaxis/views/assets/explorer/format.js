// Numbers as a textbook writes them.

const SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹";
const NOT_DEFINED = "—";

const withMinus = (text) => text.replace("-", "−");
const isExtreme = (value) => Math.abs(value) >= 1e6 || (value !== 0 && Math.abs(value) < 1e-4);

function scientific(value, digits) {
  const [mantissa, exponent] = value.toExponential(digits).split("e");
  const power = exponent
    .replace("+", "")
    .replace("-", "⁻")
    .replace(/\d/g, (d) => SUPERSCRIPTS[d]);
  return `${withMinus(mantissa)}×10${power}`;
}

/** To `places` decimals, or to significant digits where those would hide the value. */
function decimal(value, places = 2) {
  if (value === null) return NOT_DEFINED;
  const size = Math.abs(value);
  if (isExtreme(value)) return scientific(value, 2);
  if (size > 0 && size < 0.09995) return withMinus(value.toPrecision(3));
  if (size < 1 && places === 2) return withMinus(value.toFixed(3).replace(/0$/, ""));
  return withMinus(value.toFixed(size >= 1e4 ? 0 : size >= 1e3 ? 1 : size >= 100 ? 2 : places));
}

function significant(value, digits) {
  if (value === null) return NOT_DEFINED;
  if (isExtreme(value)) return scientific(value, digits - 1);
  return withMinus(String(Number(value.toPrecision(digits))));
}

function brief(value) {
  return isExtreme(value) ? scientific(value, 7).replace(/\.?0+×/, "×") : significant(value, 10);
}

/** A coordinate, with digits enough to place it within a cloud of this spread. */
function located(value, spread) {
  if (!spread) return brief(value);
  if (spread < 1e-5 || spread > 1e9) {
    const digits = Math.ceil(Math.log10(Math.abs(value) / spread));
    return significant(denoised(value, spread), clamp(3 + digits, 3, 15));
  }
  const places = Math.max(2, 2 - Math.floor(Math.log10(spread)));
  return withMinus(value.toFixed(places).replace(/^-(?=[0.]+$)/, ""));
}

/** The share of `part` in part + rest. It reads 0% or 100% only where one of them is 0. */
function percent(part, rest) {
  const share = part / (part + rest);
  if (share > 0.9995 && rest > 0) return ">99.9%";
  if (share < 0.0005 && part > 0) return "<0.1%";
  return `${Number((100 * share).toFixed(1))}%`;
}

const densityText = (density) =>
  density !== null && density < 1e-300 ? "<10⁻³⁰⁰" : significant(density, 4);
const coordinates = (point, std) =>
  `(${point.map((value, j) => located(value, std[j])).join(", ")})`;
const degrees = (angle) => `${withMinus(String(Number(angle.toFixed(1))))}°`;
const pair = (vector, places) => `(${vector.map((value) => decimal(value, places)).join(", ")})`;
