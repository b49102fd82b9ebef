// What a window of slices means for each kind of measure: which entries it sums, and which options ask `top` the same.
/* exported hasDumps, highestOf, spansOf, windowOptions, windowInWords */

/** Whether each slice is one moment. @param {Time} time */
function hasDumps(time) {
  return time.is_series || time.has_snapshots;
}

/**
 * The first of a range with the highest value.
 * @param {ArrayLike<number>} values @param {number} from @param {number} to
 */
function highestOf(values, from, to) {
  let best = from;
  for (let index = from; index < to; index++) if (values[index] > values[best]) best = index;
  return best;
}

/**
 * Growth counts from a window's first dump or, if it has only one, from the dump before.
 * @param {number} from @param {number} to
 */
function dumpBeforeGrowth(from, to) {
  return Math.max(0, Math.min(from, to - 2));
}

/** @param {Profile} profile @param {Measure} measure @param {number} from @param {number} to @returns {Span[]} */
function spansOf(profile, measure, from, to) {
  const { time } = profile.data;
  const source = profile.sourceOf(measure);
  if (!to || !time || !source) return [[measure.whole, 0, 1, 1]];
  const { sums, rises, heights } = source;
  switch (measure.kind) {
    case "level":
      return [[sums, 0, to, 1]];
    case "dump":
      return [[sums, to - 1, to, 1]];
    case "peak": {
      const peak = highestOf(heights, from, to);
      return [
        [sums, 0, peak, 1],
        [rises, peak, peak + 1, 1],
      ];
    }
    case "growth":
      if (hasDumps(time)) return [[sums, dumpBeforeGrowth(from, to) + 1, to, 1]];
      if (from) return [[sums, from, to, 1]];
      // The first slice also holds what was live before it.
      return [
        [measure.whole, 0, 1, 1],
        [sums, to, profile.sliceCount, -1],
      ];
    default:
      return [[sums, from, to, 1]];
  }
}

/**
 * @param {Time} time @param {Measure} measure @param {number} from @param {number} to
 * @returns {{by?: string, from?: string, to?: string, at?: string}}
 */
function windowOptions(time, { kind, is_level, source }, from, to) {
  const at = (/** @type {number} */ slice, later = 0) =>
    time.is_series ? String(time.first_dump + slice) : exactTime(time.edges[slice] + later, time.unit);
  const peak = kind === "peak" && is_level ? { at: "peak" } : {};
  if (!hasDumps(time)) return kind === "level" ? { to: at(to) } : { from: at(from), to: at(to), ...peak };
  if (kind === "peak" && to > from + 1) return { from: at(from), to: at(to - 1, 1), ...peak };
  if (kind === "peak") return { by: source ?? "", at: at(from) };
  // A dump's bar is what came about since the one before.
  if (kind === "flow" && from) return { from: at(from - 1), to: at(to - 1) };
  if (kind === "growth" && to > 1) return { from: at(dumpBeforeGrowth(from, to)), to: at(to - 1) };
  return { at: at(to - 1) };
}

/**
 * With the very times of windowOptions.
 * @param {Time} time @param {Measure} measure @param {number} from @param {number} to
 */
function windowInWords(time, measure, from, to) {
  const options = windowOptions(time, measure, from, to);
  const [word, unit] = [time.is_series ? "dump " : "", SCALES.has(time.unit) || time.is_series ? "" : ` ${time.unit}`];
  if (options.from) return `${word}${options.from} to ${word}${options.to}${unit}`;
  return `${measure.kind === "flow" ? "up to" : "at"} ${word}${options.to ?? options.at}${unit}`;
}
