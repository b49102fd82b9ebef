// Sums the entries that a view selects: by stack, by row, by caller and by slice of time.
/* exported Naming, Sums, sumSlices, slicedMeasure */

/** Less than this is what rounding leaves when estimates cancel out. */
const NOTHING = 1e-4;

/** What each stack and each set of labels is called under one group and one measure. */
class Naming {
  /** @param {Profile} profile @param {Measure} measure @param {Group} group */
  constructor(profile, measure, group) {
    const { frames, parents } = profile;
    const ofFrames = group.by_label ? profile.data.groups[0] : group;
    const frameKeys = profile.added(ofFrames.keys);
    const hidden = profile.column(measure.hidden);
    this.labelKeys = group.by_label ? profile.added(group.keys) : null;
    this.noStack = frameKeys[0];
    this.showsInlining = ofFrames.name === "function" || ofFrames.name === "line";
    /** By stack: its last frame's key; 0 if that is hidden, or in the same file or module as its caller. */
    const keys = (this.keys = new Uint32Array(frames.length));
    /** By stack: the key that has its self weight, or 0. */
    const innermost = (this.innermost = new Uint32Array(frames.length));
    const shown = Uint32Array.from(frameKeys, (key, frame) => (hidden[frame] ? 0 : key));
    const mergesRepeats = !this.showsInlining;
    const starts = (this.starts = new Uint32Array(profile.data.names.length + 1));
    for (let stack = 1; stack < frames.length; stack++) {
      const key = shown[frames[stack]];
      const above = innermost[parents[stack]];
      keys[stack] = mergesRepeats && key === above ? 0 : key;
      innermost[stack] = key || above;
      starts[keys[stack]]++;
    }
    /** The stacks in order of key, and then in their own. Those of key N begin at `starts[N]`. */
    const byKey = (this.byKey = new Uint32Array(frames.length));
    for (let key = 1; key < starts.length; key++) starts[key] += starts[key - 1];
    for (let stack = frames.length - 1; stack > 0; stack--) byKey[--starts[keys[stack]]] = stack;
    /** By key; 0 for a label. */
    this.colours = new Uint32Array(profile.data.names.length);
    const colours = profile.column(/** @type {Column} */ (ofFrames.colours));
    for (let frame = frameKeys.length; frame-- > 0;) this.colours[frameKeys[frame]] = colours[frame];
  }

  /** The stacks that end in a key, in order. @param {number} key */
  stacksOf(key) {
    return this.byKey.subarray(this.starts[key], this.starts[key + 1]);
  }

  /** Those of several keys, in order; null if that is over a sixteenth of all. @param {Uint8Array} chosen By key. */
  fewStacksOf(chosen) {
    const found = new Uint32Array(this.keys.length >> 4);
    let count = 0;
    for (let key = chosen.indexOf(1); key >= 0; key = chosen.indexOf(1, key + 1)) {
      const stacks = this.stacksOf(key);
      if (count + stacks.length > found.length) return null;
      found.set(stacks, count);
      count += stacks.length;
    }
    return found.subarray(0, count).sort();
  }

  /** The row that has an entry's self weight. @param {number} stack @param {number} labels */
  rowOf(stack, labels) {
    return this.labelKeys ? this.labelKeys[labels] : this.innermost[stack] || this.noStack;
  }

  /** Tells the entries that count in a row's cumulative weight. @param {Profile} profile @param {number} key */
  within({ ends }, key) {
    const inside = new Uint8Array(ends.length);
    for (const stack of this.stacksOf(key)) if (!inside[stack]) inside.fill(1, stack, ends[stack]);
    return (/** @type {number} */ stack, /** @type {number} */ labels) =>
      this.rowOf(stack, labels) === key || (!this.labelKeys && inside[stack] === 1);
  }
}

/**
 * @typedef {[PackedEntries, number, number, number]} Span Entries, a first slice, the one after the last, and a sign.
 * @typedef {(stack: number, labels: number, weight: number) => void} Visitor
 */

/** The measure whose slices stand for this one. @param {Profile} profile @param {Measure} measure */
function slicedMeasure(profile, measure) {
  const fromLive = measure.kind === "peak" || measure.kind === "growth" || measure.measure === "leaked";
  const sliced = fromLive ? profile.measure("live") : measure;
  return sliced?.kind === "timeless" ? undefined : sliced;
}

/** The first slice of a range with the highest heap. @param {Time} time @param {number} from @param {number} to */
function peakSlice({ heights }, from, to) {
  let best = from;
  for (let slice = from; slice < to; slice++) if (heights[slice] > heights[best]) best = slice;
  return best;
}

/** @param {Profile} profile @param {Measure} measure @param {number} from @param {number} to @returns {Span[]} */
function spansOf(profile, measure, from, to) {
  const { time } = profile.data;
  const sliced = slicedMeasure(profile, measure);
  if (!to || !time || !sliced) return [[measure.whole, 0, 1, 1]];
  const { sums, rises } = sliced;
  // Between dumps, a change counts from the first of them.
  const start = time.is_series ? from + 1 : from;
  switch (measure.kind) {
    case "level":
      return [[sums, 0, to, 1]];
    case "dump":
      return [[sums, to - 1, to, 1]];
    case "peak": {
      const peak = peakSlice(time, from, to);
      return [
        [sums, 0, peak, 1],
        [rises, peak, peak + 1, 1],
      ];
    }
    case "growth":
      if (start) return [[sums, start, to, 1]];
      // The first slice also holds what was live before it.
      return [
        [measure.whole, 0, 1, 1],
        [sums, to, profile.sliceCount, -1],
      ];
    default:
      return [[sums, start, to, 1]];
  }
}

/** @param {Profile} profile @param {Span} span @param {number} thread @param {Visitor} visit */
function visitSpan(profile, [packed, from, to, sign], thread, visit) {
  const { starts, stacks, labels, weights } = profile.entries(packed);
  const group = thread ? profile.group("thread") : undefined;
  const threads = group && profile.added(group.keys);
  for (let i = starts[from]; i < starts[to]; i++)
    if (!threads || threads[labels[i]] === thread) visit(stacks[i], labels[i], sign * weights[i]);
}

/** One measure, in one window and one thread. */
class Sums {
  /**
   * @param {Profile} profile @param {Measure} measure @param {number} thread @param {number} from @param {number} to
   * @param {((stack: number, labels: number) => boolean) | null} keeps
   */
  constructor(profile, measure, thread, from, to, keeps) {
    this.profile = profile;
    /** @param {Visitor} visit */
    this.visit = (visit) => {
      for (const span of spansOf(profile, measure, from, to))
        visitSpan(profile, span, thread, (stack, labels, weight) => {
          if (!keeps || keeps(stack, labels)) visit(stack, labels, weight / measure.divisor);
        });
    };
    const { parents } = profile;
    /** By stack. */
    const self = (this.self = new Float64Array(parents.length));
    this.visit((stack, _, weight) => void (self[stack] += weight));
    let hasNegative = false;
    for (let stack = 0; stack < self.length; stack++) {
      if (self[stack] < -NOTHING) hasNegative = true;
      else if (to && self[stack] < NOTHING) self[stack] = 0;
    }
    const addUp = (/** @type {Float64Array} */ sums) => {
      for (let stack = sums.length - 1; stack > 0; stack--) sums[parents[stack]] += sums[stack];
      return sums;
    };
    this.cum = addUp(self.slice());
    /** As `cum`, but growth and shrinkage do not cancel out. */
    this.gross = hasNegative ? addUp(self.map(Math.abs)) : this.cum;
    this.hasNegative = hasNegative;
    this.total = this.cum[0];
  }

  /** As `profkit top`. A recursive function counts once in a stack. @param {Naming} naming */
  rows(naming) {
    const { ends, data } = this.profile;
    const self = new Float64Array(data.names.length);
    this.visit((stack, labels, weight) => void (self[naming.rowOf(stack, labels)] += weight));
    const cum = naming.labelKeys ? self : new Float64Array(self.length);
    if (!naming.labelKeys) {
      const { keys } = naming;
      const countedTo = new Uint32Array(self.length);
      for (let stack = 1; stack < keys.length; stack++) {
        if (stack < countedTo[keys[stack]]) continue;
        cum[keys[stack]] += this.cum[stack];
        countedTo[keys[stack]] = ends[stack];
      }
      cum[naming.noStack] = self[naming.noStack];
    }
    const rows = [];
    for (let key = 1; key < self.length; key++)
      if (Math.abs(self[key]) + Math.abs(cum[key]) > NOTHING)
        rows.push({ key, name: data.names[key], self: self[key], cum: cum[key] });
    return rows;
  }

  /** As `profkit callers`: weights by key, the largest first. @param {Naming} naming @param {number} target */
  neighbours(naming, target) {
    const { keys, innermost } = naming;
    const { parents, ends } = this.profile;
    /** @type {Map<number, {weight: number, countedTo: number}>[]} */
    const [callers, callees] = [new Map(), new Map()];
    const add = (/** @type {typeof callers} */ edges, /** @type {number} */ key, /** @type {number} */ stack) => {
      const edge = edges.get(key) ?? { weight: 0, countedTo: 0 };
      if (key && stack >= edge.countedTo)
        edges.set(key, { weight: edge.weight + this.cum[stack], countedTo: ends[stack] });
    };
    for (const stack of naming.stacksOf(target)) add(callers, innermost[parents[stack]], stack);
    // In the order of the stacks, so that a call beneath one that was counted is known as such.
    const calls = [];
    for (const stack of naming.stacksOf(target))
      for (let below = stack + 1; below < ends[stack]; below = keys[below] ? ends[below] : below + 1) calls.push(below);
    for (const stack of Uint32Array.from(calls).sort()) add(callees, keys[stack], stack);
    return [callers, callees].map((edges) =>
      [...edges]
        .map(([key, { weight }]) => ({ key, weight }))
        .filter(({ weight }) => Math.abs(weight) > NOTHING)
        .sort((a, b) => b.weight - a.weight),
    );
  }

  /** The weight of the stacks that hold a match. @param {Naming} naming @param {Uint8Array} matches By key. */
  matched(naming, matches) {
    const { keys, labelKeys, noStack } = naming;
    const { ends } = this.profile;
    let weight = 0;
    if (labelKeys) {
      this.visit((_, labels, part) => void (weight += matches[labelKeys[labels]] * part));
      return weight;
    }
    // What lies above the first frames that are shown is the row "[no stack]".
    for (let stack = 0; matches[noStack] && stack < ends.length; stack = keys[stack] ? ends[stack] : stack + 1)
      if (!keys[stack]) weight += this.self[stack];
    return weight + sumOutermost(naming, matches, ends, this.cum);
  }
}

/**
 * Adds up the subtrees of the matching stacks. If those are few, sorting them is quicker than looking at all stacks.
 * @param {Naming} naming @param {Uint8Array} matches @param {Uint32Array} ends @param {Float64Array} cum
 */
function sumOutermost(naming, matches, ends, cum) {
  const few = naming.fewStacksOf(matches);
  let weight = 0;
  if (few) {
    for (let i = 0, end = 0; i < few.length; i++) {
      const stack = few[i];
      if (stack < end) continue;
      weight += cum[stack];
      end = ends[stack];
    }
    return weight;
  }
  const { keys } = naming;
  for (let stack = 1; stack < keys.length; stack = matches[keys[stack]] ? ends[stack] : stack + 1)
    if (matches[keys[stack]]) weight += cum[stack];
  return weight;
}

/**
 * Calls `each` for every slice with the weights by key: the slice's sum or, for a level, its highest moment.
 * @param {Profile} profile @param {Measure} measure @param {number} thread @param {number} keyCount
 * @param {(stack: number, labels: number) => number} keyOf @param {(weights: Float64Array, slice: number) => void} each
 */
function sumSlices(profile, measure, thread, keyCount, keyOf, each) {
  const before = new Float64Array(keyCount);
  const weights = new Float64Array(keyCount);
  const add = (/** @type {Float64Array} */ sums, /** @type {PackedEntries} */ packed, /** @type {number} */ slice) =>
    visitSpan(profile, [packed, slice, slice + 1, 1], thread, (stack, labels, weight) => {
      sums[keyOf(stack, labels)] += weight / measure.divisor;
    });
  for (let slice = 0; slice < profile.sliceCount; slice++) {
    weights.set(before);
    add(weights, measure.kind === "level" ? measure.rises : measure.sums, slice);
    each(weights, slice);
    if (measure.kind === "level") add(before, measure.sums, slice);
  }
}
