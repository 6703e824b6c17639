// The geometry of a 2 × 2 covariance. Points and directions are [x, y], measured from the mean.

const TIED_VARIANCES = 1e-8;
const TIED_ENTRIES = 1e-5;

const dot = (u, v) => u[0] * v[0] + u[1] * v[1];
const times = (u, factor) => [u[0] * factor, u[1] * factor];
const plus = (u, v) => [u[0] + v[0], u[1] + v[1]];
const minus = (u, v) => [u[0] - v[0], u[1] - v[1]];
const stretched = (u, factors) => [u[0] * factors[0], u[1] * factors[1]];
const across = (u) => [-u[1], u[0]];
const norm = (u) => Math.hypot(u[0], u[1]);
const angleOf = (u) => (Math.atan2(u[1], u[0]) * 180) / Math.PI;
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const powerOfTenBelow = (value) => 10 ** Math.floor(Math.log10(value));
const roundedTo = (value, step) => Number((Math.round(value / step) * step).toPrecision(15));

/** The value, or 0 where it is only the rounding of numbers with this spread. */
const denoised = (value, spread) => (Math.abs(value) < 1e-10 * spread ? 0 : value);

/** A sum, or 0 where it is only what rounding left of two terms that cancel. */
const cancelled = (a, b) => (Math.abs(a + b) <= 1e-13 * Math.abs(a) ? 0 : a + b);
const along = (point, unit) => cancelled(point[0] * unit[0], point[1] * unit[1]);

function unitAt(angle) {
  const unit = [Math.cos((angle * Math.PI) / 180), Math.sin((angle * Math.PI) / 180)];
  return angle % 90 === 0 ? unit.map(Math.round) : unit;
}

/** The library's sign: the largest entry is positive, or the first if they are tied. */
function oriented(axis) {
  const leader = Math.abs(axis[0]) >= Math.abs(axis[1]) * (1 - TIED_ENTRIES) ? axis[0] : axis[1];
  return plus(times(axis, Math.sign(leader)), [0, 0]);
}

class Plane {
  constructor(std, correlation, points) {
    Object.assign(this, { std, correlation, points });
    const [a, b, c] = [std[0] ** 2, correlation * std[0] * std[1], std[1] ** 2];
    this.covariance = [a, b, b, c];
    this.trace = a + c;
    // These forms subtract no near-equal numbers, so they hold however far apart the units are.
    this.determinant = a * c * (1 - correlation) * (1 + correlation);
    const gap = Math.hypot((a - c) / 2, b);
    const first = this.trace / 2 + gap;
    this.variances = [first, this.determinant / first];
    this.isTied = this.variances[1] >= first * (1 - TIED_VARIANCES);
    this.isSingular = this.determinant === 0;
    const lead = Math.abs(a - c) / 2 + gap;
    const axis = this.isTied ? [1, 0] : a >= c ? [lead, b] : [b, lead];
    const unit = times(axis, 1 / norm(axis));
    this.axes = [oriented(unit), oriented(across(unit))];
  }

  rescaled(factors) {
    const points = this.points.map((point) => stretched(point, factors));
    const correlation = this.correlation * Math.sign(factors[0] * factors[1]);
    return new Plane(stretched(this.std, factors).map(Math.abs), correlation, points);
  }

  /** What standardising multiplies each column by. A constant one is left as it is. */
  get standardising() {
    return this.std.map((std) => (std ? 1 / std : 1));
  }

  scores(point) {
    return this.axes.map((axis) => along(point, axis));
  }

  fromScores(scores) {
    return plus(...this.axes.map((axis, j) => times(axis, scores[j])));
  }

  varianceAlong(unit) {
    return dot(
      this.scores(unit).map((z) => z * z),
      this.variances,
    );
  }

  /** The terms z²/λ, whose sum is the squared Mahalanobis distance. */
  distanceTerms(point) {
    return this.scores(point).map((z, j) => (this.variances[j] ? z ** 2 / this.variances[j] : 0));
  }

  squaredDistance(point) {
    return dot(this.distanceTerms(point), [1, 1]);
  }

  /** The nearest point whose Mahalanobis distance is at most `limit`. */
  nearestWithin(point, limit) {
    if (this.squaredDistance(point) <= limit ** 2) return point;
    // A Lagrange multiplier t shrinks each score by λ / (λ + t). Bisection finds its logarithm.
    const shrinking = (power) =>
      this.variances.map((variance) => variance / (variance + 10 ** power));
    const shrunk = (power) => this.fromScores(stretched(this.scores(point), shrinking(power)));
    let power = 300;
    for (let step = 300; step > 1e-9; step /= 2)
      if (this.squaredDistance(shrunk(power - step)) <= limit ** 2) power -= step;
    return shrunk(power);
  }

  /** The same, among the points as far from the mean as this one, if there are any. */
  nearestOnCircleWithin(point, limit) {
    const [first, second] = this.variances;
    const room = limit ** 2 - dot(point, point) / first;
    if (room <= 0 || this.squaredDistance(point) <= limit ** 2)
      return this.nearestWithin(point, limit);
    const squared = room / (1 / second - 1 / first);
    const sizes = [dot(point, point) - squared, squared].map(Math.sqrt);
    return this.fromScores(this.scores(point).map((z, j) => (z < 0 ? -sizes[j] : sizes[j])));
  }

  density(point) {
    if (this.isSingular) return null;
    return Math.exp(-this.squaredDistance(point) / 2) / (2 * Math.PI * Math.sqrt(this.determinant));
  }

  /** The covariance of the scores, Λ, as a plane of its own. */
  onAxes() {
    return new Plane(this.variances.map(Math.sqrt), 0, []);
  }

  /** The points at one Mahalanobis distance. */
  ellipse(distance) {
    const [u, v] = this.axes.map((axis, j) => times(axis, distance * Math.sqrt(this.variances[j])));
    return Array.from({ length: 121 }, (_, step) => {
      const [cos, sin] = unitAt(3 * step);
      return plus(times(u, cos), times(v, sin));
    });
  }
}
