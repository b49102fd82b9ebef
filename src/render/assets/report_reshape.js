// The transforms of a frame's menu. They give the stacks that report/query/transform.c gives for the same options.
/* exported reshape */

/** The frame "[other]", for stacks outside the root. */
const OUTSIDE_FRAME = 2;

/** A tree in which a stack is added to its parent by its frame. */
class GrowingTree {
  /** @param {number} frameCount */
  constructor(frameCount) {
    this.frameCount = frameCount;
    this.frames = [0];
    this.parents = [0];
    /** @type {Map<number, number>} */
    this.children = new Map();
  }

  /** @param {number} parent @param {number} frame */
  push(parent, frame) {
    const pair = parent * this.frameCount + frame;
    let stack = this.children.get(pair);
    if (stack === undefined) {
      this.children.set(pair, (stack = this.frames.push(frame) - 1));
      this.parents.push(parent);
    }
    return stack;
  }

  /** As a Profile has them, depth first, and each stack's new number. */
  inOrder() {
    const count = this.frames.length;
    const [sizes, ids, next, frames, parents, ends] = Array.from({ length: 6 }, () => new Uint32Array(count));
    sizes.fill(1);
    for (let stack = count - 1; stack > 0; stack--) sizes[this.parents[stack]] += sizes[stack];
    [next[0], ends[0]] = [1, count];
    for (let stack = 1; stack < count; stack++) {
      const parent = this.parents[stack];
      const id = (ids[stack] = next[parent]);
      next[parent] = ends[id] = id + sizes[stack];
      next[stack] = id + 1;
      frames[id] = this.frames[stack];
      parents[id] = ids[parent];
    }
    return { ids, frames, parents, ends };
  }
}

/**
 * Tells whether a frame becomes one with its caller's.
 * @param {Profile} profile @param {Group} group @param {string[]} collapse
 * @returns {(caller: number, frame: number) => boolean}
 */
function joining(profile, group, collapse) {
  const merged = group.merges && profile.added(group.keys);
  const libraries = collapse.flatMap((value) => {
    const [, by, name] = /^(module|package):(.*)$/s.exec(value) ?? [];
    const keys = profile.keysBy(by);
    return keys ? [{ keys, key: profile.keyOf(name) }] : [];
  });
  return (caller, frame) =>
    (merged && merged[caller] === merged[frame]) ||
    libraries.some(({ keys, key }) => keys[caller] === key && keys[frame] === key);
}

/**
 * A profile like the given one, but with other stacks.
 * @param {Profile} profile @param {Measure} measure @param {Group} group
 * @param {string[]} lists Those of TRANSFORMS.
 * @returns {Profile}
 */
function reshape(profile, measure, group, ...lists) {
  if (!lists.some(Boolean)) return profile;
  const [roots, leaves, hides] = lists
    .slice(0, 3)
    .map((list) => new Set(listOf(list).map((name) => profile.keyOf(name))));
  const collapse = listOf(lists[3]);
  const [joins, foldsCycles] = [joining(profile, group, collapse), collapse.includes("recursion")];
  const { frames, parents, ends } = profile;
  const [functions, hidden] = [profile.added(profile.data.groups[0].keys), profile.column(measure.hidden)];
  const tree = new GrowingTree(functions.length);
  const [ABOVE_ROOT, WITHIN, PRUNED] = [0, 1, 2];
  const [moved, reach] = [new Uint32Array(frames.length), new Uint8Array(frames.length)];
  /** By function: the end of its outermost call so far. Only before that can it be a repeat. */
  const calledTo = new Uint32Array(profile.data.names.length);
  [moved[0], reach[0]] = roots.size ? [tree.push(0, OUTSIDE_FRAME), ABOVE_ROOT] : [0, WITHIN];
  for (let stack = 1; stack < frames.length; stack++) {
    const [frame, parent] = [frames[stack], parents[stack]];
    const key = functions[frame];
    const isRoot = reach[parent] === ABOVE_ROOT && roots.has(key);
    const isRepeat = stack < calledTo[key];
    if (!isRepeat) calledTo[key] = ends[stack];
    let above = (moved[stack] = isRoot ? 0 : moved[parent]);
    reach[stack] = isRoot ? WITHIN : reach[parent];
    if (reach[stack] !== WITHIN) continue;
    if (leaves.has(key)) reach[stack] = PRUNED;
    if (hidden[frame] || hides.has(key)) continue;
    let first = foldsCycles && isRepeat ? above : 0;
    while (first && functions[tree.frames[first]] !== key) first = tree.parents[first];
    if (first) above = tree.parents[first];
    moved[stack] = above && joins(tree.frames[above], frame) ? above : tree.push(above, frame);
  }
  const { ids, ...stacks } = tree.inOrder();
  /** @type {Map<PackedEntries, Entries>} */
  const known = new Map();
  const entries = (/** @type {PackedEntries} */ packed) => {
    const recorded = profile.entries(packed);
    if (!known.has(packed))
      known.set(packed, { ...recorded, stacks: recorded.stacks.map((stack) => ids[moved[stack]]) });
    return known.get(packed);
  };
  return Object.assign(Object.create(profile), stacks, { entries, isReshaped: true });
}
