// Ties the controls to the state, and the state to the views. Each step is remembered, so a zoom sums nothing again.

/** @typedef {ConstructorParameters<typeof Sums>} SumsArguments */

class ReportPage {
  /** @param {Profile} profile */
  constructor(profile) {
    const { data } = profile;
    this.profile = profile;
    this.flame = new FlameGraph(data);
    this.table = new Table();
    this.timeline = data.time && new Timeline(profile, data.time);
    this.search = /** @type {HTMLInputElement} */ (byId("search"));
    this.steps = {
      naming: remember(
        (/** @type {Measure} */ measure, /** @type {Group} */ group) => new Naming(profile, measure, group),
      ),
      sums: remember((/** @type {SumsArguments} */ ...args) => new Sums(...args)),
      narrowed: remember((/** @type {SumsArguments} */ ...args) => new Sums(...args)),
      within: remember((/** @type {Naming} */ naming, /** @type {number} */ key) => naming.within(profile, key)),
      topDown: remember(topDownBoxes),
      inverted: remember(invertedBoxes),
      changeBoxes: remember(changeBoxes),
      runTable: remember(runTable),
      changeTable: remember(changeTable),
      measures: remember(showMeasures),
      neighbours: remember(showNeighbours),
      histograms: remember(showHistograms),
      matched: remember(this.showMatched.bind(this)),
    };
    showSummary(data);
    showFindings(data);
    this.connectControls();
    for (const type of ["statechange", "popstate", "resize"]) addEventListener(type, () => this.show());
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.show());
    addEventListener("keydown", (event) => this.press(event));
  }

  connectControls() {
    const { profile, search } = this;
    const { data } = profile;
    const threadGroup = profile.group("thread");
    const threads = threadGroup
      ? [...new Set(profile.added(threadGroup.keys))].map((key) => data.names[key]).sort()
      : [];
    const [group, thread] = ["group", "thread"].map((id) => /** @type {HTMLSelectElement} */ (byId(id)));
    for (const { name } of data.groups) group.add(new Option(printable(name), name));
    for (const name of ["", ...threads]) thread.add(new Option(printable(name) || "all", name));
    group.addEventListener("change", () => go({ group: group.value, select: "", zoom: "" }));
    thread.addEventListener("change", () => go({ thread: thread.value }));
    search.addEventListener("input", () => typeSearch(search.value));
    /** @type {Record<string, () => Partial<State>>} */
    const buttons = {
      "view-change": () => ({ view: "", zoom: "", sort: "" }),
      "view-run": () => ({ view: "run", zoom: "", sort: "" }),
      "top-down": () => ({ inverted: "", zoom: "" }),
      inverted: () => ({ inverted: "1", zoom: "" }),
      theme: () => ({ theme: document.documentElement.dataset.theme === "dark" ? "light" : "dark" }),
    };
    for (const [id, changes] of Object.entries(buttons)) byId(id).addEventListener("click", () => go(changes()));
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "/" && event.target !== this.search) {
      event.preventDefault();
      this.search.focus();
      this.search.select();
    } else if (event.key === "Escape") {
      event.preventDefault();
      const state = readState();
      const key = /** @type {const} */ (["search", "zoom", "select", "window", "thread"]).find((name) => state[name]);
      if (key) go({ [key]: "" });
      this.search.blur();
    }
  }

  /** @param {View} view */
  showControls({ state, change, group, thread, from, to }) {
    const { data } = this.profile;
    const isDark = state.theme ? state.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    document.documentElement.dataset.theme = isDark ? "dark" : "light";
    byId("theme").textContent = isDark ? "Light" : "Dark";
    const [groups, threads] = ["group", "thread"].map((id) => /** @type {HTMLSelectElement} */ (byId(id)));
    groups.value = group.name;
    threads.value = thread ? state.thread : "";
    if (this.search.value !== state.search) this.search.value = state.search;
    byId("group-control").hidden = Boolean(change) || groups.length < 2;
    byId("thread-control").hidden = Boolean(change) || threads.length < 3;
    byId("views").hidden = !data.changes.length;
    byId("findings").hidden = Boolean(change);
    byId("details").classList.toggle("compares", Boolean(change));
    pressed(byId("view-change"), Boolean(change));
    pressed(byId("view-run"), !change);
    pressed(byId("top-down"), !state.inverted);
    pressed(byId("inverted"), Boolean(state.inverted));
    const chips = Object.entries({
      window: to && data.time ? windowInWords(data.time, from, to) : "",
      select: state.select,
      zoom: state.zoom && "zoomed",
    }).flatMap(([key, label]) => {
      const chip = button("", () => go({ [key]: "" }), make("span", "name", label));
      chip.title = "Clear";
      return label ? [chip] : [];
    });
    byId("chips").replaceChildren(...chips);
  }

  /** @param {View} view @param {Sums} sums */
  showTotal({ measure, change, to, thread }, sums) {
    const { unit } = measure;
    const total = byId("total");
    const figure = change
      ? `${amount(change.base.total, unit)} → ${amount(change.new.total, unit)}${change.per}`
      : amount(sums.total, unit);
    const when = to && measure.kind === "level" ? " at the window's end" : to ? " in the window" : "";
    const of = (to || thread) && measure.kind === "flow" ? `, ${percent(sums.total, measure.total)} of all` : "";
    total.replaceChildren(make("span", "faint", `${measure.measure}${when}: `), make("b", "", figure), of);
    total.title = String(whole(change ? change.delta : sums.total));
  }

  /**
   * @param {Search | null} search
   * @param {Sums} sums
   * @param {Naming} naming
   * @param {string} unit
   * @param {string} where
   */
  showMatched(search, sums, naming, unit, where) {
    const weight = search ? sums.matched(naming, search.matches(this.profile.data.names)) : 0;
    byId("matched").textContent = search
      ? printable(`Matched${where}: ${amount(weight, unit)}, ${percent(weight, sums.total) || "0%"}`)
      : "";
  }

  /** @param {View} view @param {Sums} sums @param {Naming} naming @param {SumsArguments[5]} within */
  showFlame({ state, measure, change, group, thread, from, to, search }, sums, naming, within) {
    const { steps, profile } = this;
    const matches = search?.matches((change ?? profile.data).names);
    const scene = { zoom: state.zoom, selected: state.select, matches, unit: measure.unit };
    const legend = "Orange grew, blue shrank";
    if (change) {
      const tree = change.trees[state.inverted ? 1 : 0];
      const key = `${legend}, grey did not clearly change`;
      const caption = tree.detail ? `${key}; boxes under ${100 / tree.detail}% are left out` : key;
      return this.flame.show({ ...scene, root: steps.changeBoxes(profile, change, tree), caption, selects: true });
    }
    const isNarrowed = group.by_label && within;
    const shown = isNarrowed ? steps.narrowed(profile, measure, thread, from, to, within) : sums;
    const root = (state.inverted ? steps.inverted : steps.topDown)(shown, naming);
    const caption = [isNarrowed && `only ${group.name} ${state.select}`, shown.hasNegative && legend]
      .filter(Boolean)
      .join("; ");
    this.flame.show({ ...scene, root, caption, selects: !group.by_label });
  }

  show() {
    const { steps, profile } = this;
    const view = resolveView(profile, readState());
    const { measure, group, change } = view;
    const restoreFocus = keepFocus();
    const naming = steps.naming(measure, group);
    const sums = steps.sums(profile, measure, view.thread, view.from, view.to, null);
    const within = view.selected && !change ? steps.within(naming, view.selected) : null;
    const sliced = this.timeline && !change && slicedMeasure(profile, measure);
    const where = change ? ` in ${runName(profile.data.summary.run)}` : "";
    this.showControls(view);
    this.showTotal(view, sums);
    steps.measures(profile.data, measure.measure, Boolean(change));
    showNotes(profile.data, view);
    showVerdict(change);
    steps.matched(view.search, sums, naming, measure.unit, where);
    steps.histograms(change ? null : sums, measure, within);
    byId("timeline-panel").hidden = byId("drag-hint").hidden = !sliced;
    this.table.show(change ? steps.changeTable(change) : steps.runTable(sums, naming, measure, group), view);
    steps.neighbours(sums, naming, view.state.select || (this.table.rows.at(0)?.name ?? ""), measure.unit, where);
    this.showFlame(view, sums, naming, within);
    if (sliced) this.timeline?.show(view, sliced, naming, within);
    restoreFocus();
  }

  /**
   * Runs a search's loops for nothing. A browser compiles a loop only after it has run a few times, which in a large
   * profile would add half to the time of the first search.
   */
  rehearseSearch() {
    const { steps, profile } = this;
    const { measure, group, thread, from, to } = resolveView(profile, readState());
    new Search("e$").matches(profile.data.names);
    const few = new Uint8Array(profile.data.names.length);
    for (let key = 31; key < few.length; key += 32) few[key] = 1;
    steps.sums(profile, measure, thread, from, to, null).matched(steps.naming(measure, group), few);
    matching(this.table.rows, few);
    for (const row of this.flame.rows) matching(row, few);
  }
}

/** Views replace their buttons. The function returned gives the focus to the one in the same place, or the nearest. */
function keepFocus() {
  const focused = /** @type {HTMLElement} */ (document.activeElement);
  const holder = focused.closest("#measures, #legend, #chips, #table-head, #neighbours");
  const index = [...(holder?.querySelectorAll("button") ?? [])].findIndex((candidate) => candidate === focused);
  return () => {
    const buttons = holder?.querySelectorAll("button") ?? [];
    if (!focused.isConnected) buttons[Math.min(index, buttons.length - 1)]?.focus({ preventScroll: true });
  };
}

loadProfile()
  .then((profile) => {
    byId("report").hidden = false;
    const page = new ReportPage(profile);
    page.show();
    byId("loading").hidden = true;
    for (let i = 0; i < 3; i++) setTimeout(() => page.rehearseSearch());
  })
  .catch((error) => {
    byId("loading").textContent =
      `This report cannot be shown. The file may be cut short, or the browser too old. (${error})`;
    throw error;
  });
