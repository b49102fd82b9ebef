// The trees that the flame graph draws. A box's children are merged by name only when they are first looked at.
/* exported topDownBoxes, invertedBoxes, changeBoxes, findChanged */

/**
 * @typedef {object} Box
 * @property {number} key 0 for the root.
 * @property {string} name
 * @property {number} size What its width stands for.
 * @property {number} weight
 * @property {number} colour
 * @property {number} [origin] An index of the palette's `origins`.
 * @property {boolean} [inlined]
 * @property {number} [before] Its weight in the base.
 * @property {number} [changed] The part of its size to draw in `changeColour`, from 0 to 1.
 * @property {number} [changeColour]
 * @property {string} [remark]
 * @property {() => Box[]} expand
 * @property {Box[]} [children] What `expand` gave, by name.
 * @typedef {{stacks: number[], weights: number[], weight: number, size: number, called: boolean}} Bundle
 *   The stacks that one box merges.
 */

/** Colours the part of a box that changed. @param {Box} box @param {Data} data @param {number} delta */
function markChange(box, { palette }, delta, significant = true) {
  box.changeColour = mix(delta > 0 ? palette.growth : palette.shrinkage, significant ? 0 : 0.55);
  box.changed = Math.min(1, Math.abs(delta) / box.size);
  box.colour = mix(box.changeColour, significant ? 0.75 : 0.6);
}

/** Collects stacks by key, and makes a box for each key. */
class Bundler {
  /** @param {Sums} sums @param {Naming} naming */
  constructor(sums, naming) {
    this.sums = sums;
    this.naming = naming;
    this.inlined = sums.profile.column(sums.profile.data.inlined);
    /** @type {Map<number, Bundle>} */
    this.bundles = new Map();
  }

  /** @param {number} key @param {number} stack @param {number} weight @param {number} size */
  add(key, stack, weight, size) {
    let bundle = this.bundles.get(key);
    if (!bundle) this.bundles.set(key, (bundle = { stacks: [], weights: [], weight: 0, size: 0, called: false }));
    bundle.stacks.push(stack);
    bundle.weights.push(weight);
    bundle.weight += weight;
    bundle.size += size;
    bundle.called ||= !this.naming.showsInlining || !this.inlined[this.sums.profile.frames[stack]];
  }

  /** @param {(bundle: Bundle) => Box[]} expand @returns {Box[]} */
  boxes(expand) {
    const { data } = this.sums.profile;
    return Array.from(this.bundles, ([key, bundle]) => {
      const { size, weight, called } = bundle;
      const own = this.naming.frameColours[this.sums.profile.frames[bundle.stacks[0]]] || this.naming.colours[key];
      const colour = mix(own & 0xffffff, called ? 0 : data.palette.inlined);
      const look = { colour, origin: own >> 24, inlined: !called, remark: called ? "" : "inlined" };
      const box = { key, name: data.names[key], size, weight, ...look, expand: () => expand(bundle) };
      if (this.sums.hasNegative) markChange(box, data, weight);
      return box;
    });
  }
}

/** @param {Sums} sums @param {() => Box[]} expand @returns {Box} */
function rootBox({ profile, total, gross }, expand) {
  return { key: 0, name: "all", size: gross[0], weight: total, colour: profile.data.palette.neutral, expand };
}

/** @param {Sums} sums @param {Naming} naming */
function topDownBoxes(sums, naming) {
  const { ends } = sums.profile;
  const { keys, innermost, noStack } = naming;
  const { self, cum, gross } = sums;
  /** @param {{stacks: number[]}} parent @returns {Box[]} */
  const expand = ({ stacks }, isRoot = false) => {
    const bundler = new Bundler(sums, naming);
    for (const above of stacks) {
      // Steps over the subtree of a child that is shown, and into that of one that is hidden.
      for (let stack = isRoot ? 0 : above + 1; stack < ends[above]; stack = keys[stack] ? ends[stack] : stack + 1) {
        if (keys[stack] && gross[stack]) bundler.add(keys[stack], stack, cum[stack], gross[stack]);
        else if (!innermost[stack] && self[stack]) bundler.add(noStack, 0, self[stack], Math.abs(self[stack]));
      }
    }
    return bundler.boxes((bundle) => (bundle.stacks[0] ? expand(bundle) : []));
  };
  return rootBox(sums, () => expand({ stacks: [0] }, true));
}

/** @param {Sums} sums @param {Naming} naming */
function invertedBoxes(sums, naming) {
  const { parents } = sums.profile;
  const { keys, noStack } = naming;
  const shown = (/** @type {number} */ stack) => {
    while (stack && !keys[stack]) stack = parents[stack];
    return stack;
  };
  /** @param {Bundle} bundle @returns {Box[]} */
  const expand = ({ stacks, weights }) => {
    const bundler = new Bundler(sums, naming);
    stacks.forEach((stack, i) => {
      const caller = shown(parents[stack]);
      if (caller) bundler.add(keys[caller], caller, weights[i], Math.abs(weights[i]));
    });
    return bundler.boxes(expand);
  };
  return rootBox(sums, () => {
    const bundler = new Bundler(sums, naming);
    sums.self.forEach((weight, stack) => {
      if (weight) bundler.add(keys[shown(stack)] || noStack, shown(stack), weight, Math.abs(weight));
    });
    return bundler.boxes(expand);
  });
}

/**
 * A box is as wide as the larger side of each stack in it, so that what vanished has a place too.
 * @param {Profile} profile @param {Change} change @param {ChangeTree} tree
 */
function changeBoxes(profile, change, tree) {
  const [NOISE, MOVED] = [0, 1];
  const columns = [tree.steps, tree.keys, tree.changes, tree.now, tree.before];
  const [steps, keys, changes, now, before] = columns.map((column) => profile.column(column));
  const [ownNow, ownBefore] = [now.slice(), before.slice()];
  /** @type {Box[][]} */
  const children = Array.from(steps, () => []);
  /** @param {number} node @returns {Box} */
  const boxOf = (node) => {
    const own = Math.max(Math.abs(ownNow[node]), Math.abs(ownBefore[node]));
    const delta = now[node] - before[node];
    /** @type {Box} */
    const box = {
      key: keys[node],
      name: node ? change.names[keys[node]] : "all",
      size: children[node].reduce((sum, child) => sum + child.size, own),
      weight: now[node],
      before: before[node],
      colour: profile.data.palette.neutral,
      expand: () => children[node],
    };
    if (changes[node] === NOISE) box.remark = delta ? "within the noise" : "";
    else if (changes[node] === MOVED) box.remark = "the same work, under another path";
    else markChange(box, profile.data, delta, tree.tested);
    return box;
  };
  for (let node = steps.length - 1; node > 0; node--) {
    const parent = node - steps[node];
    children[parent].push(boxOf(node));
    ownNow[parent] -= now[node];
    ownBefore[parent] -= before[node];
  }
  return boxOf(0);
}

/** The box of a name that changed most, and the keys that lead to it. @param {Box} root @param {string} name */
function findChanged(root, name) {
  const change = (/** @type {Box} */ box) => Math.abs(box.weight - (box.before ?? 0));
  /** @type {{box: Box, zoom: string} | undefined} */
  let best;
  const open = root.expand().map((box) => ({ box, zoom: String(box.key) }));
  for (let next = open.pop(); next; next = open.pop()) {
    if (next.box.name !== name)
      for (const box of next.box.expand()) open.push({ box, zoom: `${next.zoom}.${box.key}` });
    else if (!best || change(next.box) > change(best.box)) best = next;
  }
  return best;
}
