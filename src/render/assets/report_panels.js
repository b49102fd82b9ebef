// The views that are plain elements: the summary, the verdict, callers and callees, and the histograms.
/* exported showSummary, showFindings, showMeasures, showNotes, showVerdict, showNeighbours, showHistograms */

const MOST_NEIGHBOURS = 50;

/** @param {Data} data */
function showSummary({ summary, changes, filters, palette }) {
  const title = [...changes.slice(0, 1).map(({ base }) => base.run), summary.run].map(runName).join(" → ");
  document.title = `${title} · profkit`;
  byId("run").textContent = printable(title);
  byId("view-run").textContent = printable(runName(summary.run));
  const facts = [
    summary.format,
    summary.profiles > 1 && `${summary.profiles} ${summary.kind === "series" ? "dumps" : summary.kind}`,
    summary.duration_ns && amount(summary.duration_ns, "ns"),
    summary.ending !== "unknown" && (summary.ending === "clean" ? "exited cleanly" : "did not exit cleanly"),
    ...Object.entries(summary.tags).map(([key, value]) => `${key}=${value}`),
    filters.length && `filtered by ${[...new Set(filters.map(([option]) => `--${option}`))].join(", ")}`,
  ];
  byId("filters").textContent = printable(filters.map(([option, value]) => `--${option}=${value}`).join(" "));
  byId("facts").textContent = printable(facts.filter(Boolean).join(" · "));
  byId("command").textContent = byId("command").title = printable(summary.command ?? "");
  const colours = { series: palette.series[0], growth: palette.growth, shrinkage: palette.shrinkage };
  for (const [name, colour] of Object.entries(colours)) document.body.style.setProperty(`--${name}`, hex(colour));
}

/** @param {string} name @param {string} figure @param {Node | string} last @param {(() => void) | null} action */
function lineItem(name, figure, last, action) {
  const parts = [make("span", "name", name), make("span", "number", figure), last];
  const item = action ? button("line-item", action, ...parts) : make("div", "line-item", ...parts);
  item.title = name;
  return item;
}

/** @param {string} title @param {string} aside @param {HTMLElement[]} lines */
function card(title, aside, lines) {
  return make("section", "", make("h2", "", title, " ", make("span", "faint", aside)), ...lines);
}

/** What `profkit info` finds, but for its first section, which the table has. @param {Data} data */
function showFindings({ summary }) {
  const cards = summary.sections
    .filter(({ id }) => id !== "top")
    .map(({ title, measure, unit, group, share_of, rows }) => {
      const lines = rows.map(({ name, self, whole }) =>
        lineItem(name, amount(self, unit), share(self, whole), () => {
          go({ by: measure, group, select: name, window: "", thread: "", zoom: "" });
          scrollTo(0, 0);
        }),
      );
      return card(title, `whole run${share_of === "total" ? "" : `, share of ${share_of}`}`, lines);
    });
  const counters = summary.counters.map(({ name, unit, highest, last }) =>
    lineItem(name, amount(highest, unit), make("span", "number faint", amount(last, unit)), null),
  );
  byId("findings").replaceChildren(
    ...cards,
    ...(counters.length ? [card("Counters", "highest and last", counters)] : []),
  );
}

/**
 * A tile for each measure, in the order of the summary.
 * @param {Data} data
 * @param {string} chosen
 * @param {boolean} compares
 */
function showMeasures(data, chosen, compares) {
  const figures = compares
    ? data.changes.map(({ measure, unit, delta, percent: part, verdict }) => {
        const aside = part ? `${part > 0 ? "+" : ""}${part.toFixed(1)}%` : "";
        const name = verdict === "unchanged" ? measure : `${measure}, ${verdict}`;
        return { measure, name, figure: signedAmount(delta, unit), aside, verdict };
      })
    : data.measures.map(({ measure, unit, total, error }) => {
        return { measure, name: measure, figure: amount(total, unit), aside: error, verdict: "" };
      });
  const rank = (/** @type {string} */ name) =>
    data.summary.measures.findIndex(({ measure }) => measure === name) + 1 || 1000;
  figures.sort((a, b) => rank(a.measure) - rank(b.measure));
  const tiles = figures.map(({ measure, name, figure, aside, verdict }) => {
    const parts = [make("span", "name", name), make("b", verdict, figure), make("small", "faint", aside)];
    const tile = button("", () => go({ by: measure }), ...parts);
    tile.dataset.measure = measure;
    return pressed(tile, measure === chosen);
  });
  byId("measures").replaceChildren(...tiles);
}

/** @param {Data} data @param {View} view */
function showNotes({ notes: dropped, summary, time }, { measure, change, to }) {
  const notes = [...dropped];
  if (change) {
    notes.push(...change.notes);
    if (change.rows.length < change.row_count && change.rows.at(-1)?.status !== "same")
      notes.push(`The table has the ${change.rows.length} largest changes. \`profkit diff --limit=0\` lists all.`);
  } else {
    // Those of a series say which dump they are about, and a window shows another.
    notes.push(...measure.notes.filter((note) => !to || !note.startsWith("This is ")), ...(time?.notes ?? []));
    if (to && measure.kind === "peak" && summary.profiles > 1 && !time?.is_series)
      notes.push("In a window, the profiles' peaks are all taken in the one slice of time where their sum is highest.");
  }
  byId("notes").replaceChildren(...[...new Set(notes)].map((note) => make("li", "", `Note: ${note}`)));
}

/** @param {Change | undefined} change */
function showVerdict(change) {
  const panel = byId("verdict");
  panel.hidden = !change;
  if (!change) return;
  panel.className = `faint ${change.verdict}`;
  panel.replaceChildren(...change.summary.map((sentence, i) => make(i ? "p" : "h2", "", sentence)));
}

/** @param {Sums} sums @param {Naming} naming @param {string} name @param {string} unit @param {string} where */
function showNeighbours(sums, naming, name, unit, where) {
  const key = sums.profile.keyOf(name);
  const panel = byId("neighbours");
  if (!key || naming.labelKeys) {
    const hint = naming.labelKeys
      ? "Select a row to narrow the flame graph to it."
      : name
        ? `${name} is not${where || " here"} under that name.`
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
  panel.replaceChildren(make("h2", "", name), ...lists);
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
