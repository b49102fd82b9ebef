// What the timeline draws: slices joined into bins, and the largest rows in each.
/* exported findBins, findBands, findLine, findScales, isRate */

const MOST_BANDS = 7;
const FEWEST_BINS = 8;

/** @typedef {{key: number, name: string, rank: number, values: Float64Array}} Band By bin. Key 0 is "other". */

/** @param {Time} time @param {Measure} measure */
function isRate(time, measure) {
  return measure.kind === "flow" && !hasDumps(time) && time.unit === "ns";
}

/**
 * The first slice of each bin, and then the end. A rate needs several samples, or steps of a coarse clock, in each bin,
 * or it shows only their noise.
 * @param {Time} time @param {Measure} measure @param {number} grains How many.
 */
function findBins(time, measure, grains) {
  const { edges } = time;
  const count = edges.length - 1;
  const span = edges[count] - edges[0];
  const samples = measure.accuracy === "sampled" && measure.samples;
  const period = !samples ? 0 : (measure.clock ? measure.total * measure.divisor : span) / samples;
  const least = 0.95 * grains * Math.max(period, time.resolution);
  const width = count > 2 ? edges[2] - edges[1] : span;
  const wanted = isRate(time, measure) && least > width ? Math.ceil(roundStep(least, "ns") / width) : 1;
  const step = Math.max(1, Math.min(wanted, Math.floor(count / FEWEST_BINS)));
  const bins = Array.from({ length: Math.round(count / step) }, (_, bin) => bin * step);
  return [...bins, count];
}

/**
 * @param {Profile} profile @param {Measure} measure @param {View["only"]} only @param {number[]} bins
 * @param {Naming} naming @returns {Band[]}
 */
function findBands(profile, measure, only, bins, naming) {
  const { names } = profile.data;
  const ranks = new Float64Array(names.length);
  const byLevel = measure.kind !== "flow";
  sumSlices(profile, measure, only, bins, names.length, naming.rowOf.bind(naming), (weights) => {
    for (let key = 1; key < ranks.length; key++)
      ranks[key] = byLevel ? Math.max(ranks[key], weights[key]) : ranks[key] + weights[key];
  });
  const ranked = [...ranks.keys()].filter((key) => ranks[key] > NOTHING).sort((a, b) => ranks[b] - ranks[a]);
  const keys = ranked.length > MOST_BANDS ? [...ranked.slice(0, MOST_BANDS), 0] : ranked;
  const bands = keys.map((key, rank) => {
    return { key, name: names[key] || "other", rank, values: new Float64Array(bins.length - 1) };
  });
  const bandOf = new Uint8Array(names.length).fill(MOST_BANDS);
  keys.forEach((key, band) => (bandOf[key] = band));
  const keyOf = (/** @type {number} */ stack, /** @type {number} */ labels) => bandOf[naming.rowOf(stack, labels)];
  sumSlices(profile, measure, only, bins, MOST_BANDS + 1, keyOf, (weights, bin) =>
    bands.forEach((band, i) => (band.values[bin] = weights[i])),
  );
  return bands.sort((a, b) => restlessness(a) - restlessness(b));
}

/** Steady bands go to the bottom, where they do not bend the others. @param {Band} band */
function restlessness({ key, values }) {
  const moved = values.reduce((sum, value, bin) => sum + Math.abs(value - (values[bin - 1] ?? 0)), 0);
  return key ? moved / (values.reduce((sum, value) => sum + Math.abs(value)) || 1) : Infinity;
}

/**
 * The selected row's cumulative weight.
 * @param {Profile} profile @param {Measure} measure @param {View["only"]} only @param {number[]} bins
 * @param {(stack: number, labels: number) => boolean} within
 */
function findLine(profile, measure, only, bins, within) {
  const line = new Float64Array(bins.length - 1);
  const keyOf = (/** @type {number} */ stack, /** @type {number} */ labels) => Number(within(stack, labels));
  sumSlices(profile, measure, only, bins, 2, keyOf, (weights, bin) => void (line[bin] = weights[1]));
  return line;
}

/**
 * By bin: what to multiply a weight by for its height, which for a rate is per second. A sample can land just past the
 * time that it stands for, but no thread is drawn with more time than passed.
 * @param {Profile} profile @param {Time} time @param {Measure} measure @param {View["only"]} only
 * @param {number[]} bins
 */
function findScales(profile, time, measure, only, bins) {
  const widths = bins.slice(1).map((end, bin) => time.edges[end] - time.edges[bins[bin]]);
  const scales = widths.map((width) => (isRate(time, measure) ? 1e9 / width : 1));
  const threads = profile.keysBy("thread");
  if (!isRate(time, measure) || !measure.clock || !threads) return scales;
  return scales.map((scale, bin) => {
    const seen = new Set();
    let total = 0;
    visitSpan(profile, [measure.sums, bins[bin], bins[bin + 1], 1], only, (_, labels, weight) => {
      seen.add(threads[labels]);
      total += weight / measure.divisor;
    });
    return total > 0 ? Math.min(scale, (1e9 * seen.size) / total) : scale;
  });
}
