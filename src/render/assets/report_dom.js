// Small helpers for elements, canvases and colours. Text only ever enters the page as text nodes.
/* exported byId, make, button, swatch, bar, share, pressed, showTip, hideTip, paint, themed, hex, mix, remember,
   lineItem, card, fitNamesIn, columnWidth, copyText, kindColour */

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} tag @param {string} className @param {(Node | string)[]} children */
function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children.map((child) => (typeof child === "string" ? printable(child) : child)));
  return element;
}

/** @param {string} className @param {() => void} action @param {(Node | string)[]} children */
function button(className, action, ...children) {
  const element = make("button", className, ...children);
  element.addEventListener("click", action);
  return element;
}

/** A name, for fitNamesIn to shorten. @param {string} name */
function nameElement(name) {
  const element = make("span", "name code");
  element.title = name;
  return element;
}

/** @param {string} name @param {string} figure @param {Node | string} last @param {(() => void) | null} action */
function lineItem(name, figure, last, action) {
  const parts = [nameElement(name), make("span", "number", figure), last];
  return action ? button("line-item", action, ...parts) : make("div", "line-item", ...parts);
}

/** @param {string} title @param {string} aside @param {HTMLElement[]} lines */
function card(title, aside, lines) {
  return make("section", "", make("h2", "", title, " ", make("span", "faint", aside)), ...lines);
}

/** Of a character of the style sheet's `.code`. */
const columnWidth = remember(() => {
  const pen = /** @type {CanvasRenderingContext2D} */ (document.createElement("canvas").getContext("2d"));
  pen.font = `12px ${themed("mono")}`;
  return pen.measureText("m").width;
});

/** Gives the names in a list, which is on the page, the text that they have room for. @param {Element} list */
function fitNamesIn(list) {
  const elements = /** @type {HTMLElement[]} */ ([...list.querySelectorAll(".name.code")]);
  if (!elements.length) return;
  const texts = fitNames(
    elements.map(({ title }) => title),
    Math.floor(elements[0].clientWidth / columnWidth()),
  );
  elements.forEach((element, i) => (element.textContent = printable(texts[i])));
}

/** Says how it went. @param {string} text */
function copyText(text) {
  const say = (/** @type {string} */ words) => {
    byId("toast").textContent = words;
    setTimeout(() => (byId("toast").textContent = ""), 1500);
  };
  Promise.resolve()
    .then(() => navigator.clipboard.writeText(text))
    .then(
      () => say("Copied"),
      () => say("This browser does not let the page copy"),
    );
}

/** @param {HTMLElement} element @param {boolean} on */
function pressed(element, on) {
  element.setAttribute("aria-pressed", String(on));
  return element;
}

/** @param {string} colour */
function swatch(colour, shape = "") {
  const element = make("span", `swatch ${shape}`);
  element.style.setProperty("--colour", colour);
  return element;
}

/** @param {string} className @param {[number, number, string?][]} spans Each a start, a length (of 1) and a class. */
function bar(className, ...spans) {
  const pieces = spans.map(([start, length, pieceClass]) => {
    const piece = make("i", pieceClass ?? "");
    piece.style.left = `${100 * start}%`;
    piece.style.width = `${100 * Math.min(1, Math.abs(length) || 0)}%`;
    return piece;
  });
  return make("span", `bar ${className}`, ...pieces);
}

/** A percentage. Its bar is its background, which costs no layout. @param {number} part @param {number} total */
function share(part, total) {
  const element = make("span", "share", percent(part, total));
  element.style.backgroundSize = `${total ? 51 * Math.min(1, Math.abs(part / total)) : 0}px 6px, 51px 6px`;
  return element;
}

/** @param {MouseEvent} event @param {HTMLElement[]} lines */
function showTip(event, lines) {
  const tip = byId("tip");
  tip.replaceChildren(...lines);
  tip.hidden = false;
  tip.style.left = "0";
  const left = Math.min(event.clientX + 14, document.documentElement.clientWidth - tip.offsetWidth - 8);
  const fitsBelow = event.clientY + 18 + tip.offsetHeight < innerHeight;
  tip.style.left = `${Math.max(0, left)}px`;
  tip.style.top = `${fitsBelow ? event.clientY + 18 : event.clientY - tip.offsetHeight - 10}px`;
}

function hideTip() {
  byId("tip").hidden = true;
}

/**
 * Clears a canvas, and scales it so that one unit is a CSS pixel.
 * @param {HTMLElement} element
 * @param {HTMLElement} shown The element whose size and font it gets, if it is not on the page itself.
 */
function paint(element, shown = element, density = devicePixelRatio) {
  const canvas = /** @type {HTMLCanvasElement} */ (element);
  const { clientWidth: width, clientHeight: height } = shown;
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  const [across, down] = [Math.round(width * density), Math.round(height * density)];
  // Setting the size clears it too, but takes new memory and a new layout.
  if (canvas.width === across && canvas.height === down && pen.reset) pen.reset();
  else [canvas.width, canvas.height] = [across, down];
  pen.scale(density, density);
  pen.font = `11.5px ${getComputedStyle(shown).fontFamily}`;
  pen.textBaseline = "middle";
  return { pen, width, height };
}

/** A colour of the style sheet. @param {string} name */
function themed(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

/** @param {number} colour */
function hex(colour) {
  return `#${colour.toString(16).padStart(6, "0")}`;
}

/** By kind of wait or of memory: its place among the colours of a chart. */
const KINDS = new Map(
  Object.entries({
    io: 0,
    lock: 1,
    condition: 2,
    running: 3,
    child: 4,
    sleep: 6,
    heap: 0,
    allocator: 1,
    static: 2,
    mapping: 3,
    stack: 4,
    shared: 5,
    file: 6,
  }),
);

/**
 * A kind has one colour in every view.
 * @param {Data} data @param {Group} group @param {string} name @param {number} rank
 */
function kindColour({ palette }, group, name, rank) {
  const place = group.name === "wait" || group.name === "memory" ? KINDS.get(name) : rank;
  return place === undefined || place >= palette.series.length ? themed("other") : hex(palette.series[place]);
}

/** A colour, `part` of the way to white. @param {number} colour @param {number} part */
function mix(colour, part) {
  const channel = (/** @type {number} */ shift) => {
    const value = (colour >> shift) & 255;
    return Math.round(value + (255 - value) * part) << shift;
  };
  return channel(16) | channel(8) | channel(0);
}

/**
 * Wraps a function so that it runs again only when an argument differs from last time.
 * @template {unknown[]} A @template R @param {(...args: A) => R} compute @returns {(...args: A) => R}
 */
function remember(compute) {
  /** @type {{args: A, result: R} | undefined} */
  let last;
  return (...args) => {
    if (!last || last.args.some((arg, i) => arg !== args[i])) last = { args, result: compute(...args) };
    return last.result;
  };
}
