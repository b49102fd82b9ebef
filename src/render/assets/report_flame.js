// Draws a tree of boxes on a canvas, the root at the top, and only the rows that are scrolled into sight.
/* exported FlameGraph */

const FLAME_ROW = 18;
const FLAME_LEAST_WIDTH = 0.5;
const FLAME_MOST_ROWS = 20000;
const FLAME_INK = "#1a1a1a";

/**
 * @typedef {{box: Box, x: number, width: number, row: number, parent: Placed | null}} Placed
 * @typedef {{root: Box, zoom: string, selected: string, pattern: RegExp | null, unit: string, caption: string,
 *   selects: boolean}} FlameScene `selects` is whether its boxes are the rows of the table.
 */

/** @param {Box} box */
function childrenOf(box) {
  box.children ??= box.expand().sort((a, b) => (a.name < b.name ? -1 : 1));
  return box.children;
}

/** Rows of boxes, each from left to right. @param {Box} root @param {string} zoom @param {number} width */
function placeBoxes(root, zoom, width) {
  /** @type {Placed[][]} */
  const rows = [[{ box: root, x: 0, width, row: 0, parent: null }]];
  for (const key of zoom ? zoom.split(".") : []) {
    const [parent] = rows[rows.length - 1];
    const box = childrenOf(parent.box).find((child) => child.key === Number(key));
    if (!box) break;
    rows.push([{ box, x: 0, width, row: rows.length, parent }]);
  }
  const zoomRow = rows.length - 1;
  const scale = width / rows[zoomRow][0].box.size;
  while (rows.length < FLAME_MOST_ROWS) {
    const next = [];
    for (const parent of rows[rows.length - 1]) {
      let x = parent.x;
      for (const box of childrenOf(parent.box)) {
        const placed = { box, x, width: box.size * scale, row: rows.length, parent };
        if (placed.width >= FLAME_LEAST_WIDTH) next.push(placed);
        x += placed.width;
      }
    }
    if (!next.length) break;
    rows.push(next);
  }
  return { rows, zoomRow };
}

/**
 * As much of a name as fits: without its path and arguments if need be.
 * @param {CanvasRenderingContext2D} pen
 * @param {string} name
 * @param {number} room
 */
function fitLabel(pen, name, room) {
  let label = printable(name.slice(0, 400));
  if (pen.measureText(label).width <= room) return label;
  label = label.replace(/^[\w.@/-]*\//, "").replace(/(?<=[\w>])\(.*\)( const)?$/, "") || label;
  const width = pen.measureText(label).width;
  if (width <= room) return label;
  const length = Math.floor((label.length * (room - 12)) / width);
  return length > 1 ? `${label.slice(0, length)}…` : "";
}

class FlameGraph {
  /** @param {Data} data */
  constructor(data) {
    this.match = hex(data.palette.match);
    this.canvas = byId("flame");
    this.scroller = byId("flame-scroll");
    /** @type {FlameScene | undefined} */
    this.scene = undefined;
    /** @type {Placed[][]} */
    this.rows = [];
    this.zoomRow = 0;
    /** The box that the keys have reached. @type {Placed | undefined} */
    this.cursor = undefined;
    this.layOut = remember((/** @type {Box} */ root, /** @type {string} */ zoom, /** @type {number} */ width) => {
      ({ rows: this.rows, zoomRow: this.zoomRow } = placeBoxes(root, zoom, width));
      this.cursor = this.rows[this.zoomRow][0];
      const height = Math.max(3, this.rows.length) * FLAME_ROW;
      byId("flame-extent").style.height = `${height}px`;
      this.canvas.style.height = `${Math.min(height, parseFloat(getComputedStyle(this.scroller).maxHeight))}px`;
      this.scroller.scrollTop = (this.zoomRow - 6) * FLAME_ROW;
    });
    this.scroller.addEventListener("scroll", () => this.draw());
    this.canvas.addEventListener("mousemove", (event) => this.hover(event));
    this.canvas.addEventListener("mouseleave", hideTip);
    this.canvas.addEventListener("click", (event) => this.choose(this.boxAt(event)));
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
    this.draw();
  }

  draw() {
    if (!this.scene) return;
    const { selected, pattern } = this.scene;
    const { pen, height } = paint(this.canvas);
    const top = this.scroller.scrollTop;
    const visible = this.rows.slice(Math.floor(top / FLAME_ROW), Math.ceil((top + height) / FLAME_ROW)).flat();
    pen.translate(0, -top);
    for (const { box, x, width, row } of visible) {
      const y = row * FLAME_ROW;
      const filled = width > 3 ? width - 1 : width;
      const matches = row > 0 && pattern?.test(box.name);
      pen.globalAlpha = row < this.zoomRow ? 0.6 : 1;
      pen.fillStyle = matches ? this.match : hex(box.colour);
      pen.fillRect(x, y, filled, FLAME_ROW - 1);
      if (box.changed && box.changeColour && !matches) {
        pen.fillStyle = hex(box.changeColour);
        pen.fillRect(x + filled * (1 - box.changed), y, filled * box.changed, FLAME_ROW - 1);
      }
      pen.globalAlpha = 1;
      pen.fillStyle = FLAME_INK;
      if (width > 30) pen.fillText(fitLabel(pen, box.name, width - 8), x + 4, y + FLAME_ROW / 2, width - 7);
    }
    const outline = (/** @type {Placed} */ { x, width, row }) =>
      pen.strokeRect(x + 1, row * FLAME_ROW + 1, Math.max(0, width - 3), FLAME_ROW - 3);
    pen.lineWidth = 2;
    pen.strokeStyle = themed("ink");
    visible.filter(({ box, row }) => row && box.name === selected).forEach(outline);
    pen.strokeStyle = FLAME_INK;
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
    return `${box.name}: ${this.describe(box)}`;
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
    if (box) showTip(event, [make("b", "", box.name.slice(0, 1000)), make("div", "", this.describe(box))]);
    else hideTip();
  }

  /** Zooms to a box, and selects it. @param {Placed | undefined} placed */
  choose(placed) {
    if (!placed) return;
    const path = [];
    for (let step = placed; step.parent; step = step.parent) path.push(step.box.key);
    const zoom = path.reverse().join(".");
    hideTip();
    go(this.scene?.selects ? { zoom, select: placed.row ? placed.box.name : "" } : { zoom });
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const { cursor, rows, scroller } = this;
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
