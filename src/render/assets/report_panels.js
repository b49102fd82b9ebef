// The panels that follow the view: its split into kinds, callers and callees, and the histograms.
/* exported showSplit, showNeighbours, showHistograms */

const MOST_NEIGHBOURS = 50;
const MOST_KINDS = 8;

/**
 * Resident memory by kind, elapsed time by wait, waits by lock.
 * @param {Sums | null} sums @param {Measure} measure @param {string} chosen
 */
function showSplit(sums, measure, chosen) {
  const group = sums?.profile.groupsOf(measure).find(({ splits }) => splits);
  byId("split").hidden = !sums?.total || !group;
  if (!sums?.total || !group) return;
  const { data } = sums.profile;
  const keys = sums.profile.added(group.keys);
  /** @type {Map<number, number>} */
  const weights = new Map();
  sums.visit((_, labels, weight) => void weights.set(keys[labels], (weights.get(keys[labels]) ?? 0) + weight));
  const rows = [...weights].filter(([, weight]) => Math.abs(weight) > NOTHING).sort((a, b) => b[1] - a[1]);
  const labels = fitNames(
    rows.slice(0, MOST_KINDS).map(([key]) => data.names[key]),
    32,
  );
  const parts = labels.map((label, rank) => {
    const [name, weight] = [data.names[rows[rank][0]], rows[rank][1]];
    const colour = kindColour(data, group, name, rank);
    const choose = () =>
      go(name === chosen ? { group: "", select: "" } : { group: group.name, select: name, zoom: "" });
    const figures = [make("b", "", amount(weight, measure.unit)), make("span", "faint", percent(weight, sums.total))];
    const [piece, key] = [
      make("i", ""),
      pressed(button("", choose, swatch(colour), make("span", "name", label), ...figures), name === chosen),
    ];
    Object.assign(piece.style, { background: colour, width: `${Math.max(0, (100 * weight) / sums.total)}%` });
    piece.addEventListener("click", choose);
    piece.title = key.title = name;
    return { piece, key };
  });
  const more =
    rows.length > MOST_KINDS
      ? [button("quiet", () => go({ group: group.name }), `${rows.length - MOST_KINDS} more`)]
      : [];
  const legend = make("div", "legend", ...parts.map(({ key }) => key), ...more);
  const heading = make("div", "heading", make("h2", "", `By ${group.name === "memory" ? "kind" : group.name}`), legend);
  byId("split").replaceChildren(heading, make("div", "pieces", ...parts.map(({ piece }) => piece)));
}

/**
 * @param {Sums} sums @param {Naming} naming @param {string} name @param {string} unit @param {string} where
 * @param {OpenMenu} openMenu @param {number} width Of the window.
 */
function showNeighbours(sums, naming, name, unit, where, openMenu, width) {
  const key = sums.profile.keyOf(name);
  const panel = byId("neighbours");
  if (!key || naming.labelKeys) {
    const hint = naming.labelKeys
      ? "Select a row to narrow the flame graph to it."
      : name
        ? `${fitName(name, 80)} is not${where || " here"} under that name.`
        : "No function to show.";
    return panel.replaceChildren(make("h2", "", "Callers and callees"), make("p", "faint", hint));
  }
  const { names } = sums.profile.data;
  const lists = sums.neighbours(naming, key).map((edges, i) => {
    const lines = edges
      .slice(0, MOST_NEIGHBOURS)
      .map(({ key: other, weight }) =>
        lineItem(names[other], amount(weight, unit), share(weight, sums.total), () => go({ select: names[other] })),
      );
    if (edges.length > lines.length) lines.push(make("p", "faint", `and ${edges.length - lines.length} more`));
    const title = make("h3", "", (i ? "Callees" : "Callers") + where);
    const list = make("div", "", title, ...(lines.length ? lines : [make("p", "faint", "none")]));
    list.id = i ? "callees" : "callers";
    return list;
  });
  const title = make("h2", "code", fitName(name, width > 500 ? 120 : 80));
  title.title = name;
  const menu = button(
    "quiet",
    () => {
      const { left, bottom } = menu.getBoundingClientRect();
      openMenu(name, left, bottom);
    },
    "Menu ▾",
  );
  menu.id = "open-menu";
  menu.setAttribute("aria-haspopup", "menu");
  panel.replaceChildren(make("div", "heading", title, menu), ...lists);
  lists.forEach(fitNamesIn);
}

/**
 * The range of `profkit hist` that a size is in: its exponent and its name.
 * @param {number} size
 * @returns {[number, string]}
 */
function sizeBucket(size) {
  if (size <= 2) return [size - 1, `${size} B`];
  let exponent = 2;
  while (2 ** exponent < size) exponent++;
  if (exponent <= 10) return [exponent, `${2 ** (exponent - 1) + 1} to ${2 ** exponent} B`];
  const low = 2 ** ((exponent - 1) % 10);
  return [
    exponent,
    `${low} to ${2 * low} ${["KiB", "MiB", "GiB", "TiB", "PiB", "EiB"][Math.floor((exponent - 11) / 10)]}`,
  ];
}

/** @param {Sums} sums @param {Group} group @param {((stack: number, labels: number) => boolean) | null} within */
function sumBuckets(sums, group, within) {
  const { profile } = sums;
  const keys = profile.added(group.keys);
  const numbers = profile.column(/** @type {Column} */ (group.numbers));
  const [weights, parts] = [new Float64Array(keys.length), new Float64Array(keys.length)];
  sums.visit((stack, labels, weight) => {
    weights[labels] += weight;
    if (within?.(stack, labels)) parts[labels] += weight;
  });
  /** @type {Map<string, {name: string, rank: number, weight: number, part: number}>} */
  const buckets = new Map();
  const bucketOf = (/** @type {[number, string]} */ [rank, name]) => {
    const bucket = buckets.get(name) ?? { name, rank, weight: 0, part: 0 };
    buckets.set(name, bucket);
    return bucket;
  };
  weights.forEach((weight, labels) => {
    if (Math.abs(weight) < NOTHING) return;
    const [number, name] = [numbers[labels], profile.data.names[keys[labels]]];
    // A lifetime is named by its range already. One that the clock could not resolve has no number.
    const rank = number >= 0 ? number : name.startsWith("<") ? -1 : Number.MAX_VALUE;
    const bucket = bucketOf(group.name === "size" && number >= 0 ? sizeBucket(number) : [rank, name]);
    bucket.weight += weight;
    bucket.part += parts[labels];
  });
  const exponents = [...buckets.values()]
    .map(({ rank }) => rank)
    .filter((rank) => group.name === "size" && rank >= 0 && rank < 64);
  for (let exponent = Math.min(...exponents); exponent < Math.max(...exponents); exponent++)
    bucketOf(sizeBucket(2 ** exponent));
  return [...buckets.values()].sort((a, b) => a.rank - b.rank);
}

/** @param {Sums | null} sums @param {Measure} measure @param {Parameters<typeof sumBuckets>[2]} within */
function showHistograms(sums, { measure, unit }, within) {
  const cards = [
    ["size", "Block sizes"],
    ["lifetime", "Lifetimes"],
  ].flatMap(([name, title]) => {
    const group = sums?.profile.group(name);
    const buckets = sums && group ? sumBuckets(sums, group, within) : [];
    if (buckets.every((bucket) => bucket.name === "[none]")) return [];
    const most = Math.max(...buckets.map(({ weight }) => Math.abs(weight)));
    const lines = buckets.map(({ name: range, weight, part }) => {
      const figure = make("span", "number", weight ? amount(weight, unit) : "");
      figure.title = String(whole(weight));
      const bars = bar("", [0, weight / most], [0, part / most, "part"]);
      return make("div", "bucket", make("span", "name number faint", range), bars, figure);
    });
    const histogram = card(title, within ? `${measure}; the thin bar is the selected row` : measure, lines);
    histogram.id = `hist-${name}`;
    return [histogram];
  });
  byId("histograms").replaceChildren(...cards);
}
