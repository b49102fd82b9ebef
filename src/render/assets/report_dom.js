// Small helpers for elements, canvases and colours. Text only ever enters the page as text nodes.
/* exported byId, make, button, swatch, bar, share, pressed, showTip, hideTip, paint, themed, hex, mix, remember */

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
