// Zoom and search for a flame graph. It sits in a CDATA section, so it must not hold that section's end mark.
//
// #frames has data-page="left span toolbarY detailsY column indent baseline thin", in pixels, data-partial if some
// frames have no box, and data-signed if weights can be negative. Each child is a box, after its parent, with
// data-box="parent start size [change [newShare baseShare]]" and a tooltip whose first line is "NAME (FIGURES)".
(() => {
  "use strict";

  /**
   * @typedef {object} Box
   * @property {Element} group
   * @property {number} parent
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
  const WIDE = /[\u1100-\u115f\u2e80-\ua4cf\uac00-\ud7a3\uf900-\ufaff\uff00-\uff60\u{1f300}-\u{3fffd}]/u;

  const frames = /** @type {Element} */ (document.getElementById("frames"));
  const [left, span, toolbarY, detailsY, columnPx, indentPx, baselinePx, thinPx] = numbers(frames, "data-page");
  const boxes = Array.from(frames.children, readBox);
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
    return { group, parent, start, size, change, shares: shares.length ? shares : [size], name, tooltip, label };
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

  /**
   * Cuts the text to a number of columns, with an ellipsis if any is lost.
   * @param {string} text
   * @param {number} columns
   */
  function cut(text, columns) {
    let used = 0;
    let kept = "";
    for (const character of text) {
      used += WIDE.test(character) ? 2 : 1;
      if (used > columns) return `${kept}…`;
      if (used < columns) kept += character;
    }
    return text;
  }

  /**
   * Gives up the least telling parts until a name fits: Rust's hash, parameters, template arguments, paths, scopes.
   * @param {string} name
   * @param {number} columns
   */
  function shorten(name, columns) {
    const steps = [
      /::h[\da-f]{16}$/,
      /(?<=[\w>])\((?:[^()]|\([^()]*\))*\)(?: const)?$/,
      /(?<=\w)<[^<>]*>/g,
      /^[\w.@~-]*\//,
      /^(?:\w+|\(\*?\w+\))(?:::|\.)(?=[A-Za-z_(~])(?!so\b|cold\b|isra\b|part\b|constprop\b)/,
    ];
    for (const step of steps) {
      while (cut(name, columns) !== name && name.search(step) >= 0) name = name.replace(step, "");
    }
    return cut(name, columns);
  }

  /**
   * A box that stands for folded frames shows all of their number or none.
   * @param {Box} box
   * @param {number} width
   */
  function fitLabel({ group, name }, width) {
    const columns = Math.floor((width - 2 * indentPx) / columnPx);
    if (columns < MIN_LABEL_COLUMNS) return "";
    if (!group.classList.contains("folded")) return shorten(name, columns);
    return [name, name.replace(" frames", "")].find((label) => label.length <= columns) ?? "…";
  }

  /**
   * @param {Box} box
   * @param {number} x
   * @param {number} width
   * @param {string} label
   */
  function place(box, x, width, label) {
    const rectangles = box.group.querySelectorAll("rect");
    rectangles.forEach((rectangle, index) => {
      rectangle.setAttribute("x", x.toFixed(2));
      rectangle.setAttribute("width", (index ? width * box.change : width).toFixed(2));
    });
    box.group.classList.toggle("thin", width < thinPx);
    let text = /** @type {Element | null} */ (box.group.querySelector("text"));
    if (!text && !label) return;
    text ??= add(box.group, SVG, "text", { y: Number(rectangles[0].getAttribute("y")) + baselinePx });
    text.setAttribute("x", (x + indentPx).toFixed(2));
    text.textContent = label;
  }

  /** @param {number} target the box that is to fill the width */
  function zoom(target) {
    const ancestors = new Set();
    for (let index = target; index > 0; index = boxes[index].parent) ancestors.add(boxes[index].parent);
    const inside = new Uint8Array(boxes.length);
    const scale = span / boxes[target].size;
    boxes.forEach((box, index) => {
      inside[index] = index === target ? 1 : inside[box.parent];
      const isAncestor = ancestors.has(index);
      box.group.classList.toggle("ancestor", isAncestor);
      box.group.classList.toggle("hidden", !isAncestor && !inside[index]);
      if (!isAncestor && !inside[index]) return;
      const width = isAncestor ? span : box.size * scale;
      const x = isAncestor ? left : left + (box.start - boxes[target].start) * scale;
      place(box, x, width, target ? fitLabel(box, width) : box.label);
    });
    reset.toggleAttribute("disabled", !target);
  }

  /**
   * Marks the boxes whose names match, and returns their shares. A match inside a match adds nothing.
   * @param {RegExp | null} pattern
   */
  function mark(pattern) {
    const sums = boxes[0].shares.map(() => 0);
    const covered = new Uint8Array(boxes.length);
    boxes.forEach((box, index) => {
      const matches = index > 0 && !box.group.classList.contains("folded") && Boolean(pattern?.test(box.name));
      box.group.classList.toggle("match", matches);
      if (matches && !covered[box.parent]) box.shares.forEach((share, side) => (sums[side] += share));
      covered[index] = matches ? 1 : covered[box.parent];
    });
    frames.classList.toggle("searching", pattern !== null);
    return sums;
  }

  function search() {
    let pattern = null;
    let problem = "";
    try {
      pattern = input.value ? new RegExp(input.value) : null;
    } catch {
      problem = "Not a regular expression";
    }
    const [share, baseShare] = mark(pattern).map((sum) => `${(100 * sum).toFixed(2)}%`);
    const bound = frames.hasAttribute("data-partial") ? "at least " : "";
    const whole = frames.hasAttribute("data-signed") ? " of the width" : "";
    const figures = baseShare ? `${baseShare} of base, ${share} of new` : share + whole;
    matched.textContent = pattern ? `Matched: ${bound}${figures}` : problem;
  }

  /** @param {Event} event */
  function boxIndex(event) {
    const group = /** @type {Element} */ (event.target).closest(".frame");
    return group ? indexes.get(group) : undefined;
  }

  const root = document.documentElement;
  const holder = add(root, SVG, "foreignObject", { x: left, y: toolbarY, width: span, height: 22 });
  const toolbar = add(holder, HTML, "div", { id: "toolbar" });
  const reset = add(toolbar, HTML, "button", { id: "reset", disabled: "" });
  const matched = add(toolbar, HTML, "span", { id: "matched", role: "status" });
  const input = /** @type {HTMLInputElement} */ (
    add(toolbar, HTML, "input", { id: "search", type: "search", placeholder: "Search (regular expression)" })
  );
  const details = add(root, SVG, "text", { id: "details", x: left, y: detailsY });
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
    const columns = Math.floor(span / columnPx);
    const figures = tooltip.slice(name.length).replaceAll("\n", " · ");
    const room = Math.max(columns - figures.length, Math.floor(columns / 2));
    details.textContent = cut(shorten(name, room) + figures, columns);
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

  input.value = new URLSearchParams(location.search).get("s") ?? "";
  if (input.value) search();
})();
