// The sortable table. Only the rows that are scrolled into sight are elements.
/* exported Table, runTable, changeTable */

const TABLE_ROW = 24;

/**
 * @typedef {object} TableColumn
 * @property {string} id
 * @property {string} title
 * @property {string} width
 * @property {string} className With "wide", it is left out of a narrow window.
 * @property {(row: any, label: string) => Node | string} cell `label` is the name, shortened.
 * @property {(row: any) => number} [value] Its exact figure, which sorts it, the largest first.
 * @property {(row: any) => string} [text] Sorts it, if there is no `value`.
 * @property {boolean} [bySize] Sorts without regard to the sign.
 * @typedef {{key: number, name: string}} TableRow
 * @typedef {{columns: TableColumn[], rows: TableRow[], names: string[], sort: string, empty: string,
 *   first?: string | null}} TableContent `names` are by the rows' keys. The row `first` leads the usual order.
 */

/** @param {string} id @param {string} title @param {string} unit @returns {TableColumn} */
function amountColumn(id, title, unit, words = amount) {
  return {
    id,
    title,
    width: "78px",
    className: "number",
    value: (row) => row[id],
    cell: (row) => words(row[id], unit),
  };
}

/** @param {string} title @returns {TableColumn} */
function nameColumn(title) {
  const cell = (/** @type {{status?: string}} */ { status }, /** @type {string} */ label) =>
    status === "new" || status === "gone" ? make("span", "", label, make("small", "faint", ` ${status}`)) : label;
  return { id: "name", title, width: "minmax(110px, 1fr)", className: "name code", text: (row) => row.name, cell };
}

/** @param {Sums} sums @param {Naming} naming @param {Measure} measure @param {Group} group @returns {TableContent} */
function runTable(sums, naming, { unit, kind, is_heap_size }, group) {
  const pair = (/** @type {string} */ id, /** @type {string} */ title) => [
    amountColumn(id, title, unit),
    {
      id: "",
      title: "",
      width: "104px",
      className: "wide",
      cell: (/** @type {any} */ row) => share(row[id], sums.total),
    },
  ];
  const name = nameColumn(group.name);
  const columns = [name, ...pair("self", "self"), ...(group.by_label ? [] : pair("cum", "cumulative"))];
  const empty =
    kind === "level" && is_heap_size
      ? "Nothing is live at this moment. Drag over the timeline, or click its peak."
      : "There is none of this measure here.";
  return { columns, rows: sums.rows(naming), names: sums.profile.data.names, sort: "self", empty };
}

/** @param {Change} change @returns {TableContent} */
function changeTable({ rows: all, unit, group, cause }) {
  const rows = all.filter((row) => row.status !== "same").map((row, i) => ({ ...row, key: i + 1 }));
  const names = ["", ...rows.map(({ name }) => name)];
  const reach = 2 * Math.max(...rows.map((row) => Math.max(-(row.low ?? 0), row.high ?? 0, Math.abs(row.self_delta))));
  /** @param {ChangedRow} row */
  const interval = ({ low, high }) =>
    low === null || high === null
      ? "unknown"
      : low === high
        ? "exact"
        : `${signedAmount(low, unit)} to ${signedAmount(high, unit)}`;
  /** @param {ChangedRow} row */
  const range = ({ low, high, self_delta, verdict }) => {
    const [start, end] = [low ?? self_delta, high ?? self_delta];
    return bar(`range ${verdict}`, [0.5 + start / reach, (end - start) / reach]);
  };
  /** @param {ChangedRow} row */
  const verdict = (row) => {
    const isFlagged = (/** @type {string} */ word) => word === "regressed" || word === "improved";
    if (!isFlagged(row.verdict) && !row.reason && isFlagged(row.cum_verdict))
      return make("span", row.cum_verdict, `cum ${row.cum_verdict}`);
    return make("span", `faint ${row.verdict}`, (!isFlagged(row.verdict) && row.reason) || row.verdict);
  };
  /** @type {TableColumn[]} */
  const columns = [
    nameColumn(group),
    { ...amountColumn("base_self", "base", unit), className: "number wide" },
    { ...amountColumn("new_self", "new", unit), className: "number wide" },
    { ...amountColumn("self_delta", "change", unit, signedAmount), bySize: true },
    { id: "", title: "95% interval", width: "150px", className: "number faint", cell: interval },
    { id: "", title: "", width: "64px", className: "wide", cell: range },
    {
      id: "verdict",
      title: "verdict",
      width: "100px",
      className: "name wide",
      text: (row) => row.verdict,
      cell: verdict,
    },
    { ...amountColumn("cum_delta", "cumulative", unit, signedAmount), className: "number wide", bySize: true },
  ];
  return { columns, rows, names, sort: "self_delta", empty: "No row changed.", first: cause };
}

/** Rows that tie go by their cumulative figure, and then by name. @param {TableContent} content @param {string} sort */
function sortRows({ columns, rows, sort: usual, first }, sort) {
  const named = (/** @type {string} */ id) => columns.find((column) => id && column.id === id);
  const column = named(sort.replace(/^-/, "")) ?? named(usual) ?? columns[0];
  const { value, text, bySize } = column;
  const sign = sort.startsWith("-") ? -1 : 1;
  const order = (/** @type {string | number} */ a, /** @type {string | number} */ b) => (a < b ? -1 : Number(a > b));
  const ranked = rows.map((row) => ({
    row,
    rank: value ? -(bySize ? Math.abs(value(row)) : value(row)) : (text?.(row) ?? ""),
  }));
  if (!sort) for (const entry of ranked) if (entry.row.name === first) entry.rank = -Infinity;
  const inAll = (/** @type {any} */ row) => -Math.abs(row.cum ?? row.cum_delta);
  ranked.sort((a, b) => sign * order(a.rank, b.rank) || inAll(a.row) - inAll(b.row) || order(a.row.name, b.row.name));
  return { rows: ranked.map(({ row }) => row), column, reversed: sign < 0 };
}

class Table {
  /** @param {OpenMenu} openMenu */
  constructor(openMenu) {
    this.openMenu = openMenu;
    /** The room for a name, in characters. */
    this.room = remember((/** @type {TableColumn[]} */ columns, /** @type {number} */ width) => {
      const cell = /** @type {Element} */ (byId("table-head").firstElementChild);
      const forStatus = columns.some(({ id }) => id === "verdict") ? " gone".length : 0;
      return Math.floor(Math.min(width, cell.clientWidth) / columnWidth()) - forStatus;
    });
    this.nameColumns = 0;
    this.grid = byId("table");
    /** @type {TableColumn[]} */
    this.columns = [];
    /** @type {TableRow[]} */
    this.rows = [];
    this.selected = "";
    this.empty = "";
    this.sort = remember((/** @type {TableContent} */ content, /** @type {string} */ sort) => {
      const sorted = sortRows(content, sort);
      this.showHead(content.columns, sorted.column, sorted.reversed);
      return sorted.rows;
    });
    this.filter = remember((/** @type {TableRow[]} */ rows, /** @type {Uint8Array | undefined} */ matches) =>
      matches ? matching(rows, matches) : rows,
    );
    /** Kept here, because asking the element makes the browser lay the page out. */
    this.top = 0;
    this.height = parseFloat(getComputedStyle(this.grid).height);
    this.grid.addEventListener("scroll", () => {
      if (this.top === this.grid.scrollTop) return;
      this.top = this.grid.scrollTop;
      this.draw();
    });
    this.grid.addEventListener("keydown", (event) => this.press(event));
  }

  /** @param {TableContent} content @param {View} view @param {number} width Of the window. */
  show(content, { state, search }, width) {
    const rows = this.filter(this.sort(content, state.sort), search?.matches(content.names));
    const [isNew, isNewlySelected] = [rows !== this.rows, state.select !== this.selected];
    this.columns = content.columns;
    this.rows = rows;
    this.selected = state.select;
    this.empty = search ? "No name matches." : content.empty;
    this.nameColumns = this.room(content.columns, width);
    byId("table-body").style.height = `${rows.length * TABLE_ROW}px`;
    this.grid.setAttribute("aria-rowcount", String(rows.length + 1));
    if (isNew && this.top) this.grid.scrollTop = this.top = 0;
    if (state.select && (isNew || isNewlySelected)) this.reveal(this.selectedIndex());
    this.draw();
  }

  selectedIndex() {
    return this.rows.findIndex(({ name }) => name === this.selected);
  }

  /** @param {number} index */
  reveal(index) {
    if (index < 0) return;
    const { grid } = this;
    const room = grid.clientHeight - byId("table-head").offsetHeight;
    grid.scrollTop = Math.min(index * TABLE_ROW, Math.max(this.top, (index + 1) * TABLE_ROW - room));
    this.top = grid.scrollTop;
  }

  /** @param {TableColumn[]} columns @param {TableColumn} sorted @param {boolean} reversed */
  showHead(columns, sorted, reversed) {
    const widths = (/** @type {TableColumn[]} */ some) => some.map(({ width }) => width).join(" ");
    this.grid.style.setProperty("--columns", widths(columns));
    this.grid.style.setProperty("--narrow-columns", widths(columns.filter((c) => !c.className.includes("wide"))));
    const cells = columns.map((column) => {
      const sort = column === sorted && !reversed ? `-${column.id}` : column.id;
      const cell = make(
        "span",
        column.className,
        column.id ? button("", () => go({ sort }), column.title) : column.title,
      );
      cell.setAttribute("role", "columnheader");
      if (column === sorted)
        cell.setAttribute("aria-sort", Boolean(column.value) === reversed ? "ascending" : "descending");
      return cell;
    });
    byId("table-head").replaceChildren(...cells);
  }

  /** @param {TableRow} row @param {number} index @param {string} label */
  makeRow(row, index, label) {
    const cells = this.columns.map(({ id, className, cell, value }) => {
      const element = make("span", className, cell(row, label));
      element.setAttribute("role", "gridcell");
      if (id) element.dataset.column = id;
      if (value || id === "name") element.title = value ? String(whole(value(row))) : row.name;
      return element;
    });
    const element = make("div", "", ...cells);
    const isSelected = row.name === this.selected;
    element.id = `row-${index}`;
    element.setAttribute("role", "row");
    element.setAttribute("aria-rowindex", String(index + 2));
    element.setAttribute("aria-selected", String(isSelected));
    if (isSelected) this.grid.setAttribute("aria-activedescendant", element.id);
    element.addEventListener("click", () => go({ select: isSelected ? "" : row.name }));
    element.addEventListener("contextmenu", (event) => {
      event.preventDefault();
      this.openMenu(row.name, event.clientX, event.clientY);
    });
    return element;
  }

  draw() {
    const spare = this.top ? 3 : 0;
    const first = Math.max(0, Math.floor(this.top / TABLE_ROW) - spare);
    const shown = this.rows.slice(first, Math.floor((this.top + this.height) / TABLE_ROW) + 1 + spare);
    this.grid.removeAttribute("aria-activedescendant");
    const labels = fitNames(
      shown.map(({ name }) => name),
      this.nameColumns,
    );
    const elements = shown.map((row, i) => this.makeRow(row, first + i, labels[i]));
    byId("table-body").style.paddingTop = `${first * TABLE_ROW}px`;
    byId("table-body").replaceChildren(...(shown.length ? elements : [make("p", "faint", this.empty)]));
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const row = this.grid.querySelector("[aria-selected=true]")?.getBoundingClientRect();
    if (row && event.key === "m") return this.openMenu(this.selected, row.left + 40, row.bottom);
    const steps = { ArrowDown: 1, ArrowUp: -1, PageDown: 12, PageUp: -12, End: Infinity, Home: -Infinity };
    const step = steps[/** @type {keyof typeof steps} */ (event.key)];
    if (!step || !this.rows.length) return;
    event.preventDefault();
    const index = Math.max(0, Math.min(this.rows.length - 1, this.selectedIndex() + step));
    go({ select: this.rows[index].name }, Boolean(this.selected));
  }
}
