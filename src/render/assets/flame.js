// Zoom and search for a flame graph. It sits in a CDATA section, so it must not hold that section's end mark.
//
// #frames has data-page="left span toolbarY rows row column indent baseline thin", where `rows` is the number in sight
// and the rest are pixels. It has data-partial if some frames have no box, data-signed if weights can be negative, and
// data-inverted if the root is at the top. Each child is a box, after its parent, with data-box="parent start size
// [change [newShare baseShare]]" and a tooltip whose first line is "NAME (FIGURES)". The first box of a name has its
// shorter forms, a line each, in data-forms.
(() => {
  "use strict";

  /**
   * @typedef {object} Box
   * @property {Element} group
   * @property {number} parent
   * @property {number} row
   * @property {number} start a share of the whole, as is `size`
   * @property {number} size
   * @property {number} change the share of the box that its second rectangle covers
   * @property {number[]} shares what it adds to a search: of the width, or of each of two runs
   * @property {string} name
   * @property {string} tooltip
   * @property {string} label as it was fitted to the full view
   */

  const SVG = "http://www.w3.org/2000/svg";
  const HTML = "http://www.w3.org/1999/xhtml";
  const MIN_LABEL_COLUMNS = 3;

  const root = document.documentElement;
  const [frames, edge, notes] = ["frames", "edge", "notes"].map(
    (id) => /** @type {Element} */ (document.getElementById(id)),
  );
  const [left, span, toolbarY, usualRows, rowPx, columnPx, indentPx, baselinePx, thinPx] = numbers(frames, "data-page");
  const [, , width, usualHeight] = numbers(root, "viewBox");
  const isInverted = frames.hasAttribute("data-inverted");
  /** @type {Map<string, string[]>} */
  const forms = new Map();
  const boxes = Array.from(frames.children, readBox);
  for (const box of boxes.slice(1)) box.row = boxes[box.parent].row + 1;
  let [zoomed, shownRows] = [0, usualRows];
  const indexes = new Map(boxes.map((box, index) => [box.group, index]));

  /**
   * @param {Element} element
   * @param {string} attribute
   */
  function numbers(element, attribute) {
    return (element.getAttribute(attribute) ?? "").split(" ").map(Number);
  }

  /**
   * @param {Element} group
   * @returns {Box}
   */
  function readBox(group) {
    const [parent, start, size, change = 0, ...shares] = numbers(group, "data-box");
    const tooltip = group.firstElementChild?.textContent ?? "";
    const heading = tooltip.split("\n")[0];
    const name = heading.slice(0, heading.lastIndexOf(" ("));
    const label = group.querySelector("text")?.textContent ?? "";
    const shorter = group.getAttribute("data-forms");
    if (shorter) forms.set(name, shorter.split("\n"));
    return {
      group,
      parent,
      row: 0,
      start,
      size,
      change,
      shares: shares.length ? shares : [size],
      name,
      tooltip,
      label,
    };
  }

  /**
   * @param {Element} parent
   * @param {string} namespace
   * @param {string} tag
   * @param {Record<string, string | number>} attributes
   */
  function add(parent, namespace, tag, attributes) {
    const element = document.createElementNS(namespace, tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
    return parent.appendChild(element);
  }

  /** @param {Box} box @param {number} x @param {number} px */
  function place(box, x, px) {
    box.group.querySelectorAll("rect").forEach((rectangle, index) => {
      rectangle.setAttribute("x", x.toFixed(2));
      rectangle.setAttribute("width", (index ? px * box.change : px).toFixed(2));
    });
    box.group.classList.toggle("thin", px < thinPx);
  }

  /** @param {Box} box @param {string} label */
  function write({ group }, label) {
    let text = /** @type {Element | null} */ (group.querySelector("text"));
    if (!text && !label) return;
    const rectangle = /** @type {Element} */ (group.querySelector("rect"));
    text ??= add(group, SVG, "text", { y: numbers(rectangle, "y")[0] + baselinePx });
    text.setAttribute("x", (numbers(rectangle, "x")[0] + indentPx).toFixed(2));
    text.textContent = label;
  }

  /** @param {number} target the box that is to fill the width */
  function zoom(target) {
    const ancestors = new Set();
    for (let index = target; index > 0; index = boxes[index].parent) ancestors.add(boxes[index].parent);
    const inside = new Uint8Array(boxes.length);
    const scale = span / boxes[target].size;
    /** @type {(Slot & {box: Box})[][]} */
    const rows = [];
    /** By box. @type {Slot[]} */
    const slots = [];
    boxes.forEach((box, index) => {
      const { group, name } = box;
      inside[index] = index === target ? 1 : inside[box.parent];
      const isAncestor = ancestors.has(index);
      group.classList.toggle("ancestor", isAncestor);
      group.classList.toggle("hidden", !isAncestor && !inside[index]);
      if (!isAncestor && !inside[index]) return;
      const px = isAncestor ? span : box.size * scale;
      place(box, isAncestor ? left : left + (box.start - boxes[target].start) * scale, px);
      const columns = Math.floor((px - 2 * indentPx) / columnPx);
      if (!target || columns < MIN_LABEL_COLUMNS) return write(box, target ? "" : box.label);
      // A box that stands for folded frames shows all of their number or none.
      const shorter = group.classList.contains("folded") ? [name.replace(" frames", ""), "…"] : forms.get(name);
      const slot = { box, name, forms: shorter ?? [], columns, text: "", caller: slots[box.parent] };
      (rows[box.row] ??= []).push((slots[index] = slot));
    });
    rows.forEach((row) => {
      labelRow(row.sort((a, b) => a.box.start - b.box.start));
      for (const { box, text } of row) write(box, text);
    });
    zoomed = target;
    reset.toggleAttribute("disabled", !target);
    fitHeight();
  }

  /** Makes room for the rows of what was zoomed to, or found. The root stays where it is on the screen. */
  function fitHeight() {
    const rows = boxes.reduce((most, { group: { classList }, row }) => {
      const isWanted = !classList.contains("hidden") && (zoomed || classList.contains("match"));
      return isWanted ? Math.max(most, row + 1) : most;
    }, usualRows);
    if (rows === shownRows) return;
    const [extra, top] = [(rows - usualRows) * rowPx, scrollY];
    for (const { group, row } of boxes) group.classList.toggle("beyond", row >= rows);
    edge.classList.toggle("hidden", rows > usualRows);
    root.setAttribute("height", String(usualHeight + extra));
    root.setAttribute("viewBox", `0 0 ${width} ${usualHeight + extra}`);
    for (const moved of isInverted ? [notes] : [notes, frames])
      moved.setAttribute("transform", `translate(0 ${extra})`);
    if (!isInverted) scrollTo(scrollX, top + (rows - shownRows) * rowPx);
    shownRows = rows;
  }

  /**
   * Marks the boxes whose names match, and returns their shares. A match inside a match adds nothing.
   * @param {((name: string) => boolean) | null} finds
   */
  function mark(finds) {
    const sums = boxes[0].shares.map(() => 0);
    const covered = new Uint8Array(boxes.length);
    boxes.forEach((box, index) => {
      const matches = index > 0 && !box.group.classList.contains("folded") && Boolean(finds?.(box.name));
      box.group.classList.toggle("match", matches);
      if (matches && !covered[box.parent]) box.shares.forEach((share, side) => (sums[side] += share));
      covered[index] = matches ? 1 : covered[box.parent];
    });
    frames.classList.toggle("searching", finds !== null);
    return sums;
  }

  function search() {
    const finds = input.value
      ? nameTest(
          input.value,
          boxes.map(({ name }) => name),
        )
      : null;
    const [share, baseShare] = mark(finds).map((sum) => `${fixed(100 * sum, 2)}%`);
    const bound = frames.hasAttribute("data-partial") ? "at least " : "";
    const whole = frames.hasAttribute("data-signed") ? " of the width" : "";
    const figures = baseShare ? `${baseShare} of base, ${share} of new` : share + whole;
    matched.textContent = finds ? `Matched: ${bound}${figures}` : "";
    fitHeight();
  }

  /** @param {Event} event */
  function boxIndex(event) {
    const group = /** @type {Element} */ (event.target).closest(".frame");
    return group ? indexes.get(group) : undefined;
  }

  const holder = add(root, SVG, "foreignObject", { x: left, y: toolbarY, width: span, height: 26 });
  const toolbar = add(holder, HTML, "div", { id: "toolbar" });
  const reset = add(toolbar, HTML, "button", { id: "reset", disabled: "" });
  const details = add(toolbar, HTML, "span", { id: "details" });
  const matched = add(toolbar, HTML, "span", { id: "matched", role: "status" });
  const input = /** @type {HTMLInputElement} */ (
    add(toolbar, HTML, "input", { id: "search", type: "search", placeholder: "Search: a name or a pattern" })
  );
  reset.textContent = "Reset zoom";

  reset.addEventListener("click", () => zoom(0));
  input.addEventListener("input", search);
  frames.addEventListener("click", (event) => {
    const index = boxIndex(event);
    if (index !== undefined) zoom(index);
  });
  frames.addEventListener("mouseover", (event) => {
    const index = boxIndex(event);
    if (index === undefined) return;
    const { name, tooltip } = boxes[index];
    const columns = Math.floor(details.clientWidth / columnPx) - 2;
    const figures = tooltip.slice(name.length).replaceAll("\n", " · ");
    const room = Math.max(columns - figures.length, Math.floor(columns / 2));
    details.textContent = fitLabel(name, forms.get(name) ?? [], room) + figures;
  });
  frames.addEventListener("mouseout", () => (details.textContent = ""));
  document.addEventListener("keydown", (event) => {
    const typing = document.activeElement === input;
    if ((event.key === "f" && (event.ctrlKey || event.metaKey)) || (event.key === "/" && !typing)) {
      event.preventDefault();
      input.select();
      input.focus();
    } else if (event.key === "Escape") {
      if (!input.value) zoom(0);
      input.value = "";
      input.blur();
      search();
    }
  });

  addEventListener("scroll", () => holder.setAttribute("y", String(Math.max(toolbarY, scrollY))));
  if (!isInverted) addEventListener("load", () => scrollTo(0, usualHeight));
  input.value = new URLSearchParams(location.search).get("s") ?? "";
  if (input.value) search();
})();
