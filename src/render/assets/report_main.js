// Ties the controls to the state, and the state to the views. Each step is remembered, so a zoom sums nothing again.

/** @typedef {ConstructorParameters<typeof Sums>} SumsArguments */

class ReportPage {
  /** @param {Profile} profile */
  constructor(profile) {
    const { data } = profile;
    [data, ...data.changes].forEach(learnForms);
    this.profile = profile;
    this.openMenu = menuFor(profile);
    this.flame = new FlameGraph(data, this.openMenu);
    this.table = new Table(this.openMenu);
    this.timeline = data.time && new Timeline(profile, data.time);
    this.search = /** @type {HTMLInputElement} */ (byId("search"));
    /** Once the reader has chosen one, the history does not change it. */
    this.theme = "";
    /** Shows a new search in the view that is shown. @type {(view: View) => void} */
    this.showSearch = () => {};
    this.chooseMeasure = this.chooseMeasure.bind(this);
    this.steps = {
      shaped: remember(reshape),
      naming: remember((/** @type {ConstructorParameters<typeof Naming>} */ ...args) => new Naming(...args)),
      sums: remember((/** @type {SumsArguments} */ ...args) => new Sums(...args)),
      narrowed: remember((/** @type {SumsArguments} */ ...args) => new Sums(...args)),
      within: remember((/** @type {Naming} */ naming, /** @type {Profile} */ shaped, /** @type {number} */ key) =>
        naming.within(shaped, key),
      ),
      topDown: remember(topDownBoxes),
      inverted: remember(invertedBoxes),
      changeBoxes: remember(changeBoxes),
      runTable: remember(runTable),
      changeTable: remember(changeTable),
      measures: remember(showMeasures),
      notes: remember(showNotes),
      verdict: remember(showVerdict),
      findings: remember(showFindings),
      neighbours: remember(showNeighbours),
      source: remember(showSource),
      histograms: remember(showHistograms),
      matched: remember(this.showMatched.bind(this)),
    };
    showSummary(data);
    this.connectControls();
    const { theme, ...chosen } = readState();
    if (data.changes.length && !Object.values(chosen).some(Boolean))
      go({ theme, ...this.openingOf(data.changes[0]) }, true);
    for (const type of ["statechange", "popstate", "resize"]) addEventListener(type, () => this.show());
    addEventListener("searchchange", () => this.showSearch(resolveView(profile, readState())));
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.show());
    addEventListener("keydown", (event) => this.press(event));
  }

  /** Selects the function that changed, and zooms to it if it is too narrow to read. @param {Change} change */
  openingOf(change) {
    const select = change.cause ?? change.rows.find(({ verdict }) => /regressed|improved/.test(verdict))?.name ?? "";
    const root = this.steps.changeBoxes(this.profile, change, change.trees[readState().inverted ? 1 : 0]);
    const found = findChanged(root, select);
    return { select, zoom: found && found.box.size < root.size / 10 ? found.zoom : "" };
  }

  /** @param {Measure} measure */
  chooseMeasure({ measure: by, kind }) {
    const { change } = resolveView(this.profile, { ...readState(), by });
    go({ by, ...(change && this.openingOf(change)), ...(kind === "timeless" && { window: "" }) });
  }

  connectControls() {
    const { profile, search } = this;
    const { data } = profile;
    for (const owner of ["thread", "process"]) {
      const list = /** @type {HTMLSelectElement} */ (byId(owner));
      const names = [...new Set(profile.keysBy(owner))]
        .map((key) => data.names[key])
        .filter((name) => name !== "[none]");
      for (const name of ["", ...names.sort()]) list.add(new Option(printable(name) || "all", name));
      list.addEventListener("change", () => go({ thread: "", process: "", [owner]: list.value }));
    }
    const group = /** @type {HTMLSelectElement} */ (byId("group"));
    group.addEventListener("change", () => go({ group: group.value, select: "", zoom: "" }));
    search.addEventListener("input", () => typeSearch(search.value));
    /** @type {Record<string, Partial<State>>} */
    const buttons = {
      "view-change": { view: "", zoom: "", sort: "" },
      "view-run": { view: "run", zoom: "", sort: "" },
      "top-down": { inverted: "", zoom: "" },
      inverted: { inverted: "1", zoom: "" },
    };
    for (const [id, changes] of Object.entries(buttons)) byId(id).addEventListener("click", () => go(changes));
    byId("theme").addEventListener("click", () => {
      this.theme = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
      go({ theme: this.theme }, true);
      this.show();
    });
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
      const key = /** @type {const} */ (["search", "zoom", "select", "window", "thread", "process"]).find(
        (name) => state[name],
      );
      if (key) go({ [key]: "" });
      this.search.blur();
    }
  }

  /** @param {View} view */
  showControls({ state, change, measure, group, thread, process }) {
    const { data } = this.profile;
    const theme = this.theme || state.theme;
    const isDark = theme ? theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    document.documentElement.dataset.theme = isDark ? "dark" : "light";
    byId("theme").textContent = isDark ? "Light" : "Dark";
    const [groups, threads, processes] = ["group", "thread", "process"].map(
      (id) => /** @type {HTMLSelectElement} */ (byId(id)),
    );
    groups.replaceChildren(...this.profile.groupsOf(measure).map(({ name }) => new Option(printable(name), name)));
    groups.value = group.name;
    threads.value = thread ? state.thread : "";
    processes.value = process ? state.process : "";
    if (this.search.value !== state.search) this.search.value = state.search;
    byId("group-control").hidden = Boolean(change) || groups.length < 2;
    byId("thread-control").hidden = Boolean(change) || threads.length < 3;
    byId("process-control").hidden = Boolean(change) || processes.length < 3;
    byId("views").hidden = !data.changes.length;
    byId("details").classList.toggle("compares", Boolean(change));
    pressed(byId("view-change"), Boolean(change));
    pressed(byId("view-run"), !change);
    pressed(byId("top-down"), !state.inverted);
    pressed(byId("inverted"), Boolean(state.inverted));
  }

  /** What narrows or reshapes the view, each to be cleared by a click. @param {View} view */
  showChips({ state, change, measure, thread, process, from, to }) {
    const { time } = this.profile.data;
    /** @type {[string | 0 | undefined, Partial<State>][]} */
    const chips = [
      [to && time && windowInWords(time, measure, from, to), { window: "" }],
      [thread && byId("thread-control").hidden ? state.thread : "", { thread: "" }],
      [process && byId("process-control").hidden ? state.process : "", { process: "" }],
      [fitName(state.select, 32), { select: "" }],
      [state.zoom && "zoomed", { zoom: "" }],
    ];
    for (const transform of change ? [] : TRANSFORMS)
      for (const value of listOf(state[transform]))
        chips.push([
          transformInWords(transform, value),
          { [transform]: withoutItem(state[transform], value), zoom: "" },
        ]);
    const buttons = chips.flatMap(([label, cleared]) =>
      label
        ? [
            Object.assign(
              button("", () => go(cleared), make("span", "name", label)),
              { title: "Clear" },
            ),
          ]
        : [],
    );
    byId("chips").replaceChildren(...buttons);
  }

  /** @param {View} view @param {Sums} sums */
  showTotal({ measure, change, to, only }, sums) {
    const { unit, kind } = measure;
    const total = byId("total");
    const figure = change
      ? `${amount(change.base.total, unit)} → ${amount(change.new.total, unit)}${change.per}`
      : amount(sums.total, unit);
    const when = !to ? "" : kind === "level" ? " at the window's end" : " in the window";
    const of = (to || only) && kind === "flow" ? `, ${percent(sums.total, measure.total)} of all` : "";
    const highest = kind === "peak" && measure.is_level ? " at its highest" : "";
    total.replaceChildren(make("span", "faint", `${measure.measure}${highest}${when}: `), make("b", "", figure), of);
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
  showFlame({ state, measure, change, group, only, from, to, search }, sums, naming, within) {
    const { steps, profile } = this;
    const matches = search?.matches((change ?? profile.data).names);
    const scene = { zoom: state.zoom, selected: state.select, matches, unit: measure.unit };
    if (change) {
      // A label is a level at the root of the top-down tree, so to narrow to it is to zoom to it.
      const owner = group.by_label && !state.zoom ? change.names.indexOf(state.select) : 0;
      const tree = change.trees[state.inverted && owner <= 0 ? 1 : 0];
      const caption = tree.detail ? `boxes under ${100 / tree.detail}% are left out` : "";
      const [root, zoom] = [steps.changeBoxes(profile, change, tree), owner > 0 ? String(owner) : state.zoom];
      return this.flame.show({ ...scene, root, zoom, caption, selects: true, showsChange: true });
    }
    const isNarrowed = group.by_label && within;
    const shown = isNarrowed ? steps.narrowed(sums.profile, measure, only, from, to, within, false) : sums;
    const root = (state.inverted ? steps.inverted : steps.topDown)(shown, naming);
    const caption = isNarrowed ? `only ${group.name} ${state.select}` : "";
    this.flame.show({ ...scene, root, caption, selects: !group.by_label, showsChange: shown.hasNegative });
  }

  /** @param {View} view */
  sumsOf({ state, measure, group, change, only, from, to }) {
    const { steps } = this;
    const shaped = steps.shaped(this.profile, measure, group, ...TRANSFORMS.map((list) => (change ? "" : state[list])));
    return {
      naming: steps.naming(shaped, measure, group),
      sums: steps.sums(shaped, measure, only, from, to, null, Boolean(change)),
    };
  }

  show() {
    const { steps, profile } = this;
    const { data } = profile;
    const view = resolveView(profile, readState());
    const { state, measure, group, change } = view;
    const [restoreFocus, width] = [keepFocus(), innerWidth];
    const { naming, sums } = this.sumsOf(view);
    const within = view.selected && !change ? steps.within(naming, sums.profile, view.selected) : null;
    const source = this.timeline && !change && profile.sourceOf(measure);
    const where = change ? ` in ${runName(data.summary.run)}${change.per}` : "";
    this.showControls(view);
    this.showChips(view);
    this.showTotal(view, sums);
    steps.measures(data, measure.measure, Boolean(change), this.chooseMeasure);
    steps.notes(data, measure, change, view.to > 0);
    steps.verdict(change);
    showSplit(change ? null : sums, measure, group.splits ? state.select : "");
    steps.histograms(change ? null : sums, measure, within);
    byId("timeline-panel").hidden = byId("drag-hint").hidden = !source;
    const content = change ? steps.changeTable(change) : steps.runTable(sums, naming, measure, group);
    const showRows = (/** @type {View} */ searched) => {
      steps.matched(searched.search, sums, naming, measure.unit, where);
      this.table.show(content, searched, width);
    };
    const showFirst = () => {
      const name = state.select || (this.table.rows.at(0)?.name ?? "");
      steps.neighbours(sums, naming, name, measure.unit, where, this.openMenu, width);
      steps.source(sums, naming, group, name, measure.unit, where);
    };
    showRows(view);
    showFirst();
    steps.findings(data, change ? 0 : width);
    showCommands(data, view);
    this.showFlame(view, sums, naming, within);
    if (source) this.timeline?.show(sums.profile, view, source, naming, within);
    document.documentElement.style.scrollPaddingTop = `${byId("controls").offsetHeight + 8}px`;
    restoreFocus();
    this.showSearch = (searched) => {
      this.flame.mark(searched.search?.matches((change ?? data).names));
      showRows(searched);
      // The panels of the first row wait for the frame that shows the search.
      requestAnimationFrame(() => setTimeout(() => this.showSearch === shown && showFirst()));
    };
    const shown = this.showSearch;
  }

  /**
   * Runs a search's loops for nothing. A browser compiles a loop only after it has run a few times, which in a large
   * profile would add half to the time of the first search.
   */
  rehearseSearch() {
    const { profile } = this;
    const { naming, sums } = this.sumsOf(resolveView(profile, readState()));
    new Search("e").matches(profile.data.names);
    const few = new Uint8Array(profile.data.names.length);
    for (let key = 31; key < few.length; key += 32) few[key] = 1;
    sums.matched(naming, few);
    matching(this.table.rows, few);
    for (const row of this.flame.rows) matching(row, few);
  }
}

/** Views replace their buttons. The function returned gives the focus to the one in the same place, or the nearest. */
function keepFocus() {
  const focused = /** @type {HTMLElement} */ (document.activeElement);
  const holder = focused.closest(
    "#measures, #legend, #chips, #table-head, #neighbours, #split, #lane-names, #commands",
  );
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
