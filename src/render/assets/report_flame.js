// Draws a tree of boxes on a canvas, the root at the top, and only the rows that are scrolled into sight.
/* exported FlameGraph */

const FLAME_ROW = 18;
const FLAME_LEAST_WIDTH = 0.5;
const FLAME_MOST_ROWS = 20000;
const FLAME_ROWS_IN_SIGHT = 24;
const FLAME_INK = "#1a1a1a";
const FLAME_FONT_PX = 11;

/**
 * @typedef {{box: Box, key: number, x: number, width: number, row: number, parent: Placed | null,
 *   label?: string}} Placed
 * @typedef {{root: Box, zoom: string, selected: string, matches: Uint8Array | undefined, unit: string,
 *   caption: string, selects: boolean, showsChange: boolean}} FlameScene
 *   `matches` is by key. `selects` is whether its boxes are the rows of the table.
 */

/** @param {Box} box */
function childrenOf(box) {
  box.children ??= box.expand().sort((a, b) => (a.name < b.name ? -1 : 1));
  return box.children;
}

/** Rows of boxes, each from left to right. @param {Box} root @param {string} zoom @param {number} width */
function placeBoxes(root, zoom, width) {
  /** @type {Placed[][]} */
  const rows = [[{ box: root, key: 0, x: 0, width, row: 0, parent: null }]];
  for (const key of zoom ? zoom.split(".") : []) {
    const [parent] = rows[rows.length - 1];
    const box = childrenOf(parent.box).find((child) => child.key === Number(key));
    if (!box) break;
    rows.push([{ box, key: box.key, x: 0, width, row: rows.length, parent }]);
  }
  const zoomRow = rows.length - 1;
  const scale = width / rows[zoomRow][0].box.size;
  while (rows.length < FLAME_MOST_ROWS) {
    const next = [];
    for (const parent of rows[rows.length - 1]) {
      let x = parent.x;
      for (const box of childrenOf(parent.box)) {
        const placed = { box, key: box.key, x, width: box.size * scale, row: rows.length, parent };
        if (placed.width >= FLAME_LEAST_WIDTH) next.push(placed);
        x += placed.width;
      }
    }
    if (!next.length) break;
    rows.push(next);
  }
  return { rows, zoomRow };
}

/** Labels a row that has not been drawn yet. @param {Placed[]} row @param {number} columnPx */
function labelPlaced(row, columnPx) {
  if (row[0].label !== undefined) return;
  for (const placed of row) placed.label = "";
  const wide = row.filter(({ width }) => width >= 3 * columnPx + 7);
  const slotFor = (/** @type {Placed} */ { box, width }) => slotOf(box.name, Math.floor((width - 7) / columnPx));
  const slots = wide.map((placed) => ({
    ...slotFor(placed),
    caller: placed.parent ? slotFor(placed.parent) : undefined,
  }));
  labelRow(slots);
  wide.forEach((placed, i) => (placed.label = printable(slots[i].text)));
}

/** Fills a box's right-hand part. @param {CanvasRenderingContext2D} pen @param {Placed} placed @param {number} part */
function fillBox(pen, { x, width, row }, part) {
  const filled = width > 3 ? width - 1 : width;
  pen.fillRect(x + filled * (1 - part), row * FLAME_ROW, filled * part, FLAME_ROW - 1);
}

class FlameGraph {
  /** @param {Data} data @param {OpenMenu} openMenu */
  constructor(data, openMenu) {
    this.palette = data.palette;
    this.openMenu = openMenu;
    this.font = `${FLAME_FONT_PX}px ${themed("mono")}`;
    this.canvas = byId("flame");
    this.scroller = byId("flame-scroll");
    /** @type {FlameScene | undefined} */
    this.scene = undefined;
    /** @type {Placed[][]} */
    this.rows = [];
    this.zoomRow = 0;
    /** The boxes in sight without marks, so that a search or a selection only paints over a copy. */
    this.plain = document.createElement("canvas");
    /** The box that the keys have reached. @type {Placed | undefined} */
    this.cursor = undefined;
    this.layOut = remember((/** @type {Box} */ root, /** @type {string} */ zoom, /** @type {number} */ width) => {
      ({ rows: this.rows, zoomRow: this.zoomRow } = placeBoxes(root, zoom, width));
      this.cursor = this.rows[this.zoomRow][0];
      const height = Math.max(3, this.rows.length) * FLAME_ROW;
      byId("flame-extent").style.height = `${height}px`;
      // The height follows what is wide enough to read. The rest is scrolled to.
      const readable = this.rows.findLastIndex((row) => row.some((placed) => placed.width >= 20)) + 3;
      const inSight = Math.min(height, Math.min(readable, FLAME_ROWS_IN_SIGHT) * FLAME_ROW);
      this.canvas.style.height = this.scroller.style.height = `${inSight}px`;
      // A long way in, such as Rust's to `main`, is scrolled past.
      const fork = this.rows.findIndex((row) => !row.some((placed) => placed.width > 0.95 * width));
      this.scroller.scrollTop =
        Math.min((this.zoomRow || (fork > 10 ? fork : 0)) - 6, readable - FLAME_ROWS_IN_SIGHT) * FLAME_ROW;
    });
    this.reveal = remember(this.reveal.bind(this));
    this.showLegend = remember(this.showLegend.bind(this));
    this.drawPlain = remember(this.drawPlain.bind(this));
    this.scroller.addEventListener("scroll", () => this.draw());
    this.canvas.addEventListener("mousemove", (event) => this.hover(event));
    this.canvas.addEventListener("mouseleave", hideTip);
    this.canvas.addEventListener("click", (event) => this.choose(this.boxAt(event)));
    this.canvas.addEventListener("contextmenu", (event) => {
      // The keyboard's menu key names no button.
      if (event.button === 2 ? this.menuOf(this.boxAt(event), event.clientX) : this.menuOf(this.cursor))
        event.preventDefault();
    });
    this.canvas.addEventListener("keydown", (event) => this.press(event));
    for (const type of ["focus", "blur"]) this.canvas.addEventListener(type, () => this.draw());
  }

  /** @param {FlameScene} scene */
  show(scene) {
    this.scene = scene;
    this.layOut(scene.root, scene.zoom, this.canvas.clientWidth);
    // The first layout may have brought a scroll bar, or taken one away.
    this.layOut(scene.root, scene.zoom, this.canvas.clientWidth);
    byId("flame-status").textContent = printable(
      this.zoomRow ? this.inWords(this.rows[this.zoomRow][0]) : scene.caption,
    );
    this.showLegend(this.rows, scene.showsChange);
    this.reveal(this.rows, scene.selected);
    this.draw();
  }

  /** For a search, which changes nothing else. @param {Uint8Array | undefined} matches */
  mark(matches) {
    if (this.scene) this.scene.matches = matches;
    this.draw();
  }

  /**
   * Scrolls to the widest box of the selected name, unless one is in sight.
   * @param {Placed[][]} rows @param {string} name
   */
  reveal(rows, name) {
    const { scroller } = this;
    const boxes = name ? rows.slice(this.zoomRow).flatMap((row) => row.filter(({ box }) => box.name === name)) : [];
    const [first, count] = boxes.length ? [scroller.scrollTop / FLAME_ROW, scroller.clientHeight / FLAME_ROW] : [0, 0];
    if (!boxes.length || boxes.some(({ row, width }) => width > 3 && row >= first && row + 1 <= first + count)) return;
    scroller.scrollTop = (boxes.reduce((a, b) => (b.width > a.width ? b : a)).row - 6) * FLAME_ROW;
  }

  /** @param {Placed[][]} rows @param {boolean} showsChange */
  showLegend(rows, showsChange) {
    const { origins, growth, shrinkage, neutral, inlined } = this.palette;
    const boxes = rows.flat().map(({ box }) => box);
    const changes = [
      { name: "grew", colour: growth },
      { name: "shrank", colour: shrinkage },
      { name: "no clear change", colour: neutral },
    ];
    const keys = showsChange ? changes : origins.filter((_, i) => i && boxes.some(({ origin }) => origin === i));
    if (!showsChange && boxes.some((box) => box.inlined))
      keys.push({ name: "pale: inlined", colour: mix(origins[1].colour, inlined) });
    byId("flame-legend").replaceChildren(
      ...keys.map(({ name, colour }) => make("span", "", swatch(hex(colour)), name)),
    );
  }

  /** Returns whether it opened. @param {Placed | undefined} placed @param {number} [x] */
  menuOf(placed, x) {
    if (!placed?.row) return false;
    const { left, top } = this.canvas.getBoundingClientRect();
    const y = top + (placed.row + 1) * FLAME_ROW - this.scroller.scrollTop;
    this.openMenu(placed.box.name, x ?? left + placed.x + placed.width / 2, y);
    return true;
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {Placed[]} boxes
   * @param {number} [mark] A colour for all of them.
   */
  drawBoxes(pen, boxes, mark) {
    // Choosing a colour costs more than filling a box with it, so the boxes are filled by colour.
    /** @type {Map<number, Placed[]>} */
    const byColour = new Map();
    for (const placed of boxes) {
      const colour = mark ?? placed.box.colour;
      if (!byColour.get(colour)?.push(placed)) byColour.set(colour, [placed]);
    }
    for (const [colour, alike] of byColour) {
      pen.fillStyle = hex(colour);
      for (const placed of alike) fillBox(pen, placed, 1);
      for (const placed of mark ? [] : alike.filter(({ box }) => box.changed)) {
        pen.fillStyle = hex(placed.box.changeColour ?? colour);
        fillBox(pen, placed, placed.box.changed ?? 0);
      }
    }
    pen.fillStyle = "#ffffff77";
    for (const placed of boxes) if (placed.row < this.zoomRow) fillBox(pen, placed, 1);
    pen.fillStyle = FLAME_INK;
    for (const inlined of [false, true]) {
      const labelled = boxes.filter(({ label, box }) => label && Boolean(box.inlined) === inlined);
      if (labelled.length) pen.font = inlined ? `italic ${this.font}` : this.font;
      for (const { label = "", x, row, width } of labelled)
        pen.fillText(label, x + 3, (row + 0.5) * FLAME_ROW, width - 5);
    }
  }

  /** Returns the boxes in sight. @param {Placed[][]} rows @param {number} top @param {number} density */
  drawPlain(rows, top, density) {
    const { pen, height } = paint(this.plain, this.canvas, density);
    const inSight = rows.slice(Math.floor(top / FLAME_ROW), Math.ceil((top + height) / FLAME_ROW));
    for (const row of inSight) labelPlaced(row, (columnWidth() * FLAME_FONT_PX) / 12);
    const visible = inSight.flat();
    pen.translate(0, -top);
    this.drawBoxes(pen, visible);
    return visible;
  }

  draw() {
    if (!this.scene) return;
    const { selected, matches } = this.scene;
    const top = this.scroller.scrollTop;
    const visible = this.drawPlain(this.rows, top, devicePixelRatio);
    const { pen } = paint(this.canvas);
    if (!this.plain.width) return;
    pen.drawImage(this.plain, 0, 0, this.plain.width / devicePixelRatio, this.plain.height / devicePixelRatio);
    pen.translate(0, -top);
    if (matches) this.drawBoxes(pen, matching(visible, matches), this.palette.match);
    const outline = (/** @type {Placed} */ { x, width, row }) =>
      pen.strokeRect(x + 1, row * FLAME_ROW + 1, Math.max(0, width - 3), FLAME_ROW - 3);
    // Boxes are light in both themes, so the outline is dark, with a light rim to stand out from a dark page.
    const chosen = selected ? visible.filter(({ box, row }) => row && box.name === selected) : [];
    pen.lineWidth = 4;
    pen.strokeStyle = "#ffffff";
    chosen.filter(({ width }) => width > 3).forEach(outline);
    pen.lineWidth = 2;
    pen.strokeStyle = FLAME_INK;
    chosen.forEach(outline);
    pen.setLineDash([3, 2]);
    if (this.cursor && this.canvas.matches(":focus-visible")) outline(this.cursor);
  }

  /** A box's figures. @param {Box} box */
  describe({ weight, before, remark }) {
    const { unit, root } = /** @type {FlameScene} */ (this.scene);
    const figures =
      before === undefined
        ? [amount(weight, unit), percent(weight, root.weight)]
        : [`${amount(before, unit)} → ${amount(weight, unit)}`, signedAmount(weight - before, unit)];
    return [...figures, remark].filter(Boolean).join(", ");
  }

  /** @param {Placed} placed */
  inWords({ box }) {
    return `${fitName(box.name, 60)}: ${this.describe(box)}`;
  }

  /** @param {MouseEvent} event */
  boxAt({ offsetX, offsetY }) {
    const row = this.rows[Math.floor((offsetY + this.scroller.scrollTop) / FLAME_ROW)];
    return row?.find(({ x, width }) => offsetX >= x && offsetX < x + width);
  }

  /** @param {MouseEvent} event */
  hover(event) {
    const box = this.boxAt(event)?.box;
    this.canvas.style.cursor = box ? "pointer" : "";
    if (box) showTip(event, [make("b", "code", fitName(box.name, 400)), make("div", "", this.describe(box))]);
    else hideTip();
  }

  /** Zooms to a box, and selects it. @param {Placed | undefined} placed */
  choose(placed) {
    if (!placed) return;
    const path = [];
    for (let step = placed; step.parent; step = step.parent) path.push(step.key);
    const zoom = path.reverse().join(".");
    hideTip();
    go(this.scene?.selects ? { zoom, select: placed.row ? placed.box.name : "" } : { zoom });
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const { cursor, rows, scroller } = this;
    if (event.key === "m" && !event.ctrlKey && !event.metaKey && this.menuOf(cursor)) return event.preventDefault();
    if (!cursor || event.altKey || !/^(Arrow.*|Enter| )$/.test(event.key)) return;
    event.preventDefault();
    if (!event.key.startsWith("Arrow")) return this.choose(cursor);
    const row = rows[cursor.row];
    const children = (rows[cursor.row + 1] ?? []).filter(({ parent }) => parent === cursor);
    const moves = new Map([
      ["ArrowLeft", row[row.indexOf(cursor) - 1]],
      ["ArrowRight", row[row.indexOf(cursor) + 1]],
      ["ArrowUp", cursor.parent],
      ["ArrowDown", children.sort((a, b) => b.width - a.width)[0]],
    ]);
    this.cursor = moves.get(event.key) ?? cursor;
    const y = this.cursor.row * FLAME_ROW;
    scroller.scrollTop = Math.min(y, Math.max(scroller.scrollTop, y + FLAME_ROW - scroller.clientHeight));
    byId("flame-status").textContent = printable(this.inWords(this.cursor));
    this.draw();
  }
}
