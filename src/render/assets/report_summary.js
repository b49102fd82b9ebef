// What is said of the run as a whole: its heading, its measures, its notes, the verdict and the findings.
/* exported showSummary, showFindings, showMeasures, showNotes, showVerdict */

const FAMILIES = ["time", "waiting", "memory", "counts"];

/** @param {Data} data */
function showSummary({ summary, changes, filters, palette, title }) {
  const runs = [...changes.slice(0, 1).map(({ base }) => base.run), summary.run].map(runName).join(" → ");
  document.title = `${title ?? runs} · profkit`;
  byId("run").textContent = printable(title ?? runs);
  byId("view-run").textContent = printable(runName(summary.run));
  const facts = [
    title && runs,
    summary.format,
    summary.profiles > 1 && `${summary.profiles} ${summary.kind === "series" ? "dumps" : summary.kind}`,
    summary.duration_ns && amount(summary.duration_ns, "ns"),
    summary.ending !== "unknown" && (summary.ending === "clean" ? "exited cleanly" : "did not exit cleanly"),
    filters.length && `with ${[...new Set(filters.map(([option]) => `--${option}`))].join(", ")}`,
  ];
  byId("facts").textContent = printable(facts.filter(Boolean).join(" · "));
  byId("tags").replaceChildren(
    ...Object.entries(summary.tags).map(([key, value]) => make("code", "name", `${key}=${value}`)),
  );
  byId("command").textContent = byId("command").title = printable(summary.command ?? "");
  const colours = { series: palette.series[0], growth: palette.growth, shrinkage: palette.shrinkage };
  for (const [name, colour] of Object.entries(colours)) document.body.style.setProperty(`--${name}`, hex(colour));
}

/**
 * What `profkit info` finds, but for its first section, which the table has.
 * @param {Data} data @param {number} width 0 to hide them.
 */
function showFindings({ summary }, width) {
  const afresh = {
    window: "",
    thread: "",
    process: "",
    zoom: "",
    search: "",
    root: "",
    prune: "",
    hide: "",
    collapse: "",
  };
  const cards = summary.sections
    .filter(({ id }) => id !== "top")
    .map(({ title, measure, unit, group, share_of, rows }) => {
      const lines = rows.map(({ name, self, whole }) =>
        lineItem(name, amount(self, unit), share(self, whole), () => {
          go({ ...afresh, by: measure, group, select: name });
          scrollTo(0, 0);
        }),
      );
      return card(title, `whole run${share_of === "total" ? "" : `, share of ${share_of}`}`, lines);
    });
  const counters = summary.counters.map(({ name, unit, highest, last }) =>
    lineItem(name, amount(highest, unit), make("span", "number faint", amount(last, unit)), null),
  );
  if (counters.length) cards.push(card("Counters", "highest and last", counters));
  byId("findings").replaceChildren(...(width ? cards : []));
  if (width) cards.forEach(fitNamesIn);
}

/** Whether a measure's total cannot be told from zero, or repeats another's. @param {Data} data @param {Measure} measure */
function isQuiet({ measures }, { total, margin, kind, source, counts_samples }) {
  if (counts_samples) return measures.some(({ clock }) => clock);
  if (Math.abs(total) <= (margin ?? 0)) return true;
  return kind === "growth" && measures.some((other) => other.measure === source && other.total === total);
}

/**
 * A tile for each measure that says something, by family and then in the order of the summary. A button shows the rest.
 * @param {Data} data @param {string} chosen @param {boolean} compares
 * @param {(measure: Measure) => void} choose
 */
function showMeasures(data, chosen, compares, choose) {
  const rank = (/** @type {Measure} */ { measure: name }) =>
    data.summary.measures.findIndex(({ measure }) => measure === name) + 1 || 1000;
  const tiles = [...data.measures]
    .sort((a, b) => rank(a) - rank(b))
    .flatMap((measure) => {
      const name = measure.measure;
      const change = compares ? data.changes.find((each) => each.measure === name) : undefined;
      if (compares && !change) return [];
      const figures = change
        ? [
            signedAmount(change.delta, change.unit),
            change.percent ? `${change.percent > 0 ? "+" : ""}${fixed(change.percent, 1)}%` : "",
          ]
        : [amount(measure.total, measure.unit), measure.error];
      const label = make(
        "span",
        "name",
        change && change.verdict !== "unchanged" ? `${name}, ${change.verdict}` : name,
      );
      const tile = button(
        "tile",
        () => choose(measure),
        label,
        make("b", change?.verdict ?? "", figures[0]),
        make("small", "faint", figures[1]),
      );
      const isSilent = change
        ? !change.delta || (measure.counts_samples && isQuiet(data, measure))
        : isQuiet(data, measure);
      tile.classList.toggle("silent", isSilent && name !== chosen);
      tile.dataset.measure = name;
      tile.title = measure.help;
      return [{ family: measure.family, tile: pressed(tile, name === chosen) }];
    });
  const families = FAMILIES.map((name) => ({
    name,
    members: tiles.filter(({ family }) => family === name).map(({ tile }) => tile),
  }))
    .filter(({ members }) => members.length)
    .map(({ name, members }, _, all) => {
      const family = make(
        "div",
        "family",
        ...(all.length > 1 ? [make("h3", "", name)] : []),
        make("div", "", ...members),
      );
      family.classList.toggle(
        "silent",
        members.every((tile) => tile.matches(".silent")),
      );
      return family;
    });
  const silent = tiles.filter(({ tile }) => tile.matches(".silent")).length;
  const more = button("quiet", () => byId("measures").classList.add("all"), `${silent} more`);
  more.id = "more-measures";
  more.title = "Those that may be zero, or repeat another";
  byId("measures").replaceChildren(...families, ...(silent ? [more] : []));
}

/**
 * The most serious, and a button for the rest.
 * @param {Data} data @param {Measure} measure @param {Change | undefined} change @param {boolean} inWindow
 */
function showNotes({ notes: dropped, summary, time }, measure, change, inWindow) {
  const notes = [...dropped];
  if (change) {
    notes.push(...change.notes);
    if (change.rows.length < change.row_count && change.rows.at(-1)?.status !== "same")
      notes.push(`The table has the ${change.rows.length} largest changes. \`profkit diff --limit=0\` lists all.`);
  } else {
    if (inWindow && measure.kind === "peak" && summary.profiles > 1 && !time?.is_series)
      notes.push("In a window, the profiles' peaks are all taken in the one slice of time where their sum is highest.");
    notes.push(
      ...measure.ranked_notes.filter(({ of_whole }) => !inWindow || !of_whole).map(({ text }) => text),
      ...(time?.notes ?? []),
    );
  }
  const lines = [...new Set(notes)].map((note) => make("li", "", `Note: ${note}`));
  const more = button("quiet", () => byId("notes").classList.add("all"), `${lines.length - 1} more`);
  if (lines.length > 1) lines[0].append(" ", more);
  byId("notes").replaceChildren(...lines);
}

/** @param {Change | undefined} change */
function showVerdict(change) {
  const panel = byId("verdict");
  panel.hidden = !change;
  if (!change) return;
  panel.className = `faint ${change.verdict}`;
  panel.replaceChildren(...change.summary.map((sentence, i) => make(i ? "p" : "h2", "", sentence)));
}
