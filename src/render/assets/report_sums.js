// Sums the entries that a view selects: by stack, by row, by caller and by slice of time.
/* exported Naming, Sums, sumSlices, visitSpan */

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
    this.isByFunction = group.name === "function";
    this.showsInlining = ofFrames.name === "function" || ofFrames.name === "line";
    /** By stack: its last frame's key; 0 if that is hidden, or in the same file or module as its caller. */
    const keys = (this.keys = new Uint32Array(frames.length));
    /** By stack: the key that has its self weight, or 0. */
    const innermost = (this.innermost = new Uint32Array(frames.length));
    const shown = Uint32Array.from(frameKeys, (key, frame) => (hidden[frame] ? 0 : key));
    const starts = (this.starts = new Uint32Array(profile.data.names.length + 1));
    for (let stack = 1; stack < frames.length; stack++) {
      const key = shown[frames[stack]];
      const above = innermost[parents[stack]];
      keys[stack] = ofFrames.merges && key === above ? 0 : key;
      innermost[stack] = key || above;
      starts[keys[stack]]++;
    }
    /** The stacks in order of key, and then in their own. Those of key N begin at `starts[N]`. */
    const byKey = (this.byKey = new Uint32Array(frames.length));
    for (let key = 1; key < starts.length; key++) starts[key] += starts[key - 1];
    for (let stack = frames.length - 1; stack > 0; stack--) byKey[--starts[keys[stack]]] = stack;
    /** By key, with the origin above 24 bits; 0 for a label. */
    this.colours = new Uint32Array(profile.data.names.length);
    const colours = (this.frameColours = profile.column(/** @type {Column} */ (ofFrames.colours)));
    for (let frame = 0; frame < frameKeys.length; frame++) this.colours[frameKeys[frame]] ||= colours[frame];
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

/** @param {Profile} profile @param {Span} span @param {View["only"]} only @param {Visitor} visit */
function visitSpan(profile, [packed, from, to, sign], only, visit) {
  const { starts, stacks, labels, weights } = profile.entries(packed);
  for (let i = starts[from]; i < starts[to]; i++)
    if (!only || only[labels[i]]) visit(stacks[i], labels[i], sign * weights[i]);
}

/** One measure, in one window and one thread. */
class Sums {
  /**
   * @param {Profile} profile @param {Measure} measure @param {View["only"]} only @param {number} from
   * @param {number} to
   * @param {((stack: number, labels: number) => boolean) | null} keeps
   * @param {boolean} asCompared Whether to scale it as the comparison does.
   */
  constructor(profile, measure, only, from, to, keeps, asCompared) {
    /** @type {Span[]} */
    const spans =
      asCompared && measure.scaled.weights.count ? [[measure.scaled, 0, 1, 1]] : spansOf(profile, measure, from, to);
    this.profile = profile;
    /** @param {Visitor} visit */
    this.visit = (visit) => {
      for (const span of spans)
        visitSpan(profile, span, only, (stack, labels, weight) => {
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
    const isWhole = !keeps && !profile.isReshaped && (!(only || to) || Math.abs(this.total - measure.total) < 1);
    /** A file's own figures, which outrank its estimated stacks unless the view narrows or reshapes those. */
    this.calls = isWhole ? measure.calls : undefined;
    this.callScale = (spans[0][0] === measure.scaled ? this.total / measure.total : 1) / measure.divisor;
  }

  /**
   * @param {NonNullable<Measure["calls"]>} calls
   * @param {(caller: number, callee: number, weight: number) => void} visit
   */
  visitCalls(calls, visit) {
    const { profile } = this;
    const [callers, callees, weights] = [calls.callers, calls.callees, calls.weights].map((c) => profile.column(c));
    for (let i = 0; i < weights.length; i++) visit(callers[i], callees[i], weights[i] * this.callScale);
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
    if (naming.isByFunction && this.calls?.has_cums) {
      this.visitCalls(this.calls, (_, callee) => void (cum[callee] = 0));
      this.visitCalls(this.calls, (caller, callee, weight) => void (cum[callee] += caller ? 0 : weight));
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
    if (naming.isByFunction && this.calls) {
      const take = (/** @type {typeof callers} */ edges, /** @type {number} */ key, /** @type {number} */ weight) =>
        edges.set(key, { weight: (edges.get(key)?.weight ?? 0) + weight, countedTo: 0 });
      callers.clear();
      callees.clear();
      this.visitCalls(this.calls, (caller, callee, weight) => {
        if (caller && callee === target) take(callers, caller, weight);
        if (caller === target) take(callees, callee, weight);
      });
    }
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
 * Calls `each` for every bin with the weights by key: the bin's sum or, for a level, its highest moment.
 * @param {Profile} profile @param {Measure} measure @param {View["only"]} only
 * @param {number[]} bins The first slice of each, and then the end. Those of a level are single slices.
 * @param {number} keyCount
 * @param {(stack: number, labels: number) => number} keyOf @param {(weights: Float64Array, bin: number) => void} each
 */
function sumSlices(profile, measure, only, bins, keyCount, keyOf, each) {
  const before = new Float64Array(keyCount);
  const weights = new Float64Array(keyCount);
  const add = (/** @type {Float64Array} */ sums, /** @type {PackedEntries} */ packed, /** @type {number} */ bin) =>
    visitSpan(profile, [packed, bins[bin], bins[bin + 1], 1], only, (stack, labels, weight) => {
      sums[keyOf(stack, labels)] += weight / measure.divisor;
    });
  for (let bin = 0; bin + 1 < bins.length; bin++) {
    weights.set(before);
    add(weights, measure.is_level ? measure.rises : measure.sums, bin);
    each(weights, bin);
    if (measure.is_level) add(before, measure.sums, bin);
  }
}
