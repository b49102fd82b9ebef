// Unpacks what src/render/html/data.c wrote.
/* exported loadProfile */

/**
 * @typedef {{type: "varint" | "zigzag" | "f64", at: number, count: number}} Column
 * @typedef {{factor: number, slices: Column, stacks: Column, labels: Column, weights: Column}} PackedEntries
 *   `slices` and `stacks` are steps from the entry before.
 * @typedef {object} Measure
 * @property {string} measure
 * @property {string} unit
 * @property {number} total
 * @property {string} error The total's margin, in words.
 * @property {number | null} margin
 * @property {string} accuracy
 * @property {number | null} samples
 * @property {{text: string, of_whole: boolean}[]} ranked_notes One that is `of_whole` does not hold for a window.
 * @property {string} family The heading of its tile.
 * @property {string} help
 * @property {"" | "cpu" | "wall"} clock
 * @property {boolean} counts_samples
 * @property {boolean} is_level
 * @property {boolean} is_heap_size
 * @property {string | null} source The measure whose slices stand for it.
 * @property {number[]} heights Of a level, by slice: its highest total before any filter.
 * @property {"timeless" | "flow" | "dump" | "level" | "peak" | "growth"} kind See enum pk_page_kind.
 * @property {number} divisor
 * @property {Column} hidden By frame.
 * @property {PackedEntries} whole
 * @property {PackedEntries} sums
 * @property {PackedEntries} rises
 * @property {PackedEntries} scaled The whole as the comparison has it, if that is scaled.
 * @property {{has_cums: boolean, callers: Column, callees: Column, weights: Column}} [calls] The figures of a file that
 *   holds calls, by keys of functions. Without a caller, a weight is a cumulative one.
 * @typedef {{name: string, by_label: boolean, splits: boolean, merges: boolean, keys: Column, colours?: Column,
 *   numbers?: Column}} Group
 *   Its columns are by set of labels, or by frame. `keys` are steps between indexes of the names. A colour has its
 *   origin
 *   above 24 bits, and is 0 for that of the name's first frame. One that `splits` divides a measure into kinds.
 * @typedef {(number | string)[][]} Forms A name or its key, and then its shorter forms: each as text, or as the number
 *   of characters to drop from the start of the one before.
 * @typedef {[string, string?]} CommandOption
 * @typedef {object} Time
 * @property {string} unit
 * @property {boolean} is_series
 * @property {number[]} edges
 * @property {boolean} has_snapshots Each slice is one, at its start.
 * @property {number} first_dump The number of the first slice's, in a series.
 * @property {number} resolution Of a coarse clock, or 0.
 * @property {[number, number][]} line Readings to draw over the heap.
 * @property {string} line_name
 * @property {{time: number, name: string}[]} marks
 * @property {string[]} notes
 * @typedef {object} ChangeTree
 * @property {boolean} tested
 * @property {number} detail Nodes under one in so many of the whole are left out; 0 if none is.
 * @property {Column} steps Back to the parent.
 * @property {Column} keys
 * @property {Column} changes See enum pk_node_change.
 * @property {Column} now
 * @property {Column} before
 * @typedef {{name: string, status: string, verdict: string, base_self: number, new_self: number, self_delta: number,
 *   cum_delta: number, low: number | null, high: number | null, cum_verdict: string, reason: string | null}}
 *   ChangedRow
 * @typedef {{measure: string, unit: string, group: string, verdict: string, delta: number, percent: number | null,
 *   base: {run: string, total: number}, new: {total: number}, summary: string[], notes: string[], rows: ChangedRow[],
 *   cause: string | null, row_count: number, per: string, names: string[], forms: Forms, trees: ChangeTree[]}} Change
 *   What `diff --json` gives, and more.
 * @typedef {{title: string, measure: string, unit: string, group: string, id: string, share_of: string,
 *   rows: {name: string, self: number, whole: number}[]}} Finding
 * @typedef {{run: string, kind: string, profiles: number, format: string, command: string | null, ending: string,
 *   duration_ns: number | null, sections: Finding[], notes: string[], measures: {measure: string}[],
 *   tags: Record<string, string>,
 *   counters: {name: string, unit: string, highest: number, last: number}[]}} Summary What `info --json` gives.
 * @typedef {object} Data
 * @property {{neutral: number, match: number, growth: number, shrinkage: number, series: number[], inlined: number,
 *   origins: {name: string, colour: number}[]}} palette
 * @property {Change[]} changes
 * @property {string} group
 * @property {Summary} summary
 * @property {string[]} notes
 * @property {string | null} title
 * @property {CommandOption[]} filters
 * @property {CommandOption[]} scale
 * @property {CommandOption[]} store
 * @property {[string, ...[number, string][]][]} [source] Files, each with the numbers and the texts of some lines.
 * @property {string[]} names
 * @property {Forms} forms
 * @property {Column} climbs By stack, depth first: the levels to go up from the one before to find its parent.
 * @property {Column} frames By stack.
 * @property {Column} inlined By frame.
 * @property {Column} lines By frame.
 * @property {Group[]} groups
 * @property {Measure[]} measures The one to show first comes first.
 * @property {Time} [time]
 * @typedef {{starts: Uint32Array, stacks: Float64Array, labels: Float64Array, weights: Float64Array}} Entries
 *   Those of slice N are from `starts[N]` up to `starts[N + 1]`.
 */

/** The report's data. Columns are decoded when they are first needed. */
class Profile {
  /** @param {Data} data @param {Uint8Array} bytes */
  constructor(data, bytes) {
    this.data = data;
    this.bytes = bytes;
    /** @type {Map<object, any>} */
    this.decoded = new Map();
    this.isReshaped = false;
    this.sliceCount = data.time ? data.time.edges.length - 1 : 1;
    const count = data.frames.count;
    /** By stack. Its subtree is the stacks from itself up to its end. */
    this.frames = this.decode(data.frames, new Uint32Array(count));
    this.parents = new Uint32Array(count);
    this.ends = new Uint32Array(count).fill(count);
    const { parents, ends } = this;
    const climbs = this.decode(data.climbs, new Uint32Array(count));
    for (let stack = 1; stack < count; stack++) {
      let parent = stack - 1;
      for (let left = climbs[stack]; left > 0; left--, parent = parents[parent]) ends[parent] = stack;
      parents[stack] = parent;
    }
  }

  /** @template {Uint32Array | Float64Array} T @param {Column} column @param {T} values @returns {T} */
  decode({ type, at, count }, values) {
    const bytes = this.bytes;
    if (type === "f64") {
      const view = new DataView(bytes.buffer, at);
      for (let i = 0; i < count; i++) values[i] = view.getFloat64(8 * i, true);
      return values;
    }
    const signed = type === "zigzag";
    for (let i = 0; i < count; i++) {
      let byte = bytes[at++];
      const negative = signed && byte & 1;
      let value = signed ? (byte & 127) >> 1 : byte & 127;
      for (let scale = signed ? 64 : 128; byte & 128; scale *= 128) {
        byte = bytes[at++];
        value += (byte & 127) * scale;
      }
      values[i] = negative ? -value - 1 : value;
    }
    return values;
  }

  /** @template T @param {object} source @param {() => T} make @returns {T} */
  once(source, make) {
    if (!this.decoded.has(source)) this.decoded.set(source, make());
    return this.decoded.get(source);
  }

  /** @param {Column} column */
  column(column) {
    return this.once(column, () => this.decode(column, new Float64Array(column.count)));
  }

  /** For a column of steps. @param {Column} column */
  added(column) {
    return this.once(column, () => {
      const values = this.decode(column, new Float64Array(column.count));
      for (let i = 1; i < values.length; i++) values[i] += values[i - 1];
      return values;
    });
  }

  /** @param {PackedEntries} packed @returns {Entries} */
  entries(packed) {
    return this.once(packed, () => {
      const starts = new Uint32Array(this.sliceCount + 1);
      for (const slice of this.added(packed.slices)) starts[slice + 1]++;
      for (let i = 1; i < starts.length; i++) starts[i] += starts[i - 1];
      const weights = this.column(packed.weights);
      for (let i = 0; i < weights.length; i++) weights[i] *= packed.factor;
      return { starts, weights, stacks: this.added(packed.stacks), labels: this.column(packed.labels) };
    });
  }

  /** The index of a name, or 0. @param {string} name */
  keyOf(name) {
    return Math.max(0, this.data.names.indexOf(name));
  }

  /** @param {string | null} name */
  measure(name) {
    return this.data.measures.find((measure) => measure.measure === name);
  }

  /** @param {string} name */
  group(name) {
    return this.data.groups.find((group) => group.name === name);
  }

  /** A group's keys, by frame or by set of labels, if the run has that group. @param {string} name */
  keysBy(name) {
    const group = this.group(name);
    return group && this.added(group.keys);
  }

  /** The groups that tell anything apart in a measure. @param {Measure} measure */
  groupsOf(measure) {
    return this.once(measure, () => {
      const { groups, names } = this.data;
      const used = new Set();
      for (const packed of groups.some(({ by_label }) => by_label)
        ? [measure.whole, this.sourceOf(measure)?.rises]
        : [])
        if (packed) for (const labels of this.column(packed.labels)) used.add(labels);
      const sets = [...used];
      return groups.filter(
        ({ by_label, keys }) => !by_label || sets.some((set) => names[this.added(keys)[set]] !== "[none]"),
      );
    });
  }

  /** The measure whose slices stand for this one. @param {Measure} measure */
  sourceOf(measure) {
    return this.measure(measure.source);
  }
}

/** @param {string} id Of an element that holds zlib data in base 64. */
function unpack(id) {
  const text = atob(document.getElementById(id)?.textContent ?? "");
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const stream = new ReadableStream({
    start(controller) {
      controller.enqueue(bytes);
      controller.close();
    },
  });
  return new Response(stream.pipeThrough(new DecompressionStream("deflate")));
}

async function loadProfile() {
  const [data, columns] = await Promise.all([unpack("packed-json").json(), unpack("packed-columns").arrayBuffer()]);
  return new Profile(data, new Uint8Array(columns));
}
