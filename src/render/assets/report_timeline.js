// One measure over time, stacked by the largest rows. Dragging over it chooses the window.
/* exported Timeline, windowInWords */

const PLOT = { left: 68, right: 6, top: 22, bottom: 20 };
const MOST_BANDS = 7;

/**
 * @typedef {{key: number, name: string, rank: number, values: Float64Array}} Band By slice. Key 0 is "other".
 * @typedef {{view: View, measure: Measure, bands: Band[], line: Float64Array | null}} TimelineScene
 */

/** @param {Profile} profile @param {Measure} measure @param {number} thread @param {Naming} naming @returns {Band[]} */
function findBands(profile, measure, thread, naming) {
  const { names } = profile.data;
  const ranks = new Float64Array(names.length);
  const byLevel = measure.kind !== "flow";
  sumSlices(profile, measure, thread, names.length, naming.rowOf.bind(naming), (weights) => {
    for (let key = 1; key < ranks.length; key++)
      ranks[key] = byLevel ? Math.max(ranks[key], weights[key]) : ranks[key] + weights[key];
  });
  const ranked = [...ranks.keys()].filter((key) => ranks[key] > NOTHING).sort((a, b) => ranks[b] - ranks[a]);
  const keys = ranked.length > MOST_BANDS ? [...ranked.slice(0, MOST_BANDS), 0] : ranked;
  const bands = keys.map((key, rank) => {
    return { key, name: names[key] || "other", rank, values: new Float64Array(profile.sliceCount) };
  });
  const bandOf = new Uint8Array(names.length).fill(MOST_BANDS);
  keys.forEach((key, band) => (bandOf[key] = band));
  const keyOf = (/** @type {number} */ stack, /** @type {number} */ labels) => bandOf[naming.rowOf(stack, labels)];
  sumSlices(profile, measure, thread, MOST_BANDS + 1, keyOf, (weights, slice) =>
    bands.forEach((band, i) => (band.values[slice] = weights[i])),
  );
  return bands.sort((a, b) => restlessness(a) - restlessness(b));
}

/** Steady bands go to the bottom, where they do not bend the others. @param {Band} band */
function restlessness({ key, values }) {
  const moved = values.reduce((sum, value, slice) => sum + Math.abs(value - (values[slice - 1] ?? 0)), 0);
  return key ? moved / (values.reduce((sum, value) => sum + Math.abs(value)) || 1) : Infinity;
}

/**
 * The selected row's cumulative weight.
 * @param {Profile} profile @param {Measure} measure @param {number} thread
 * @param {(stack: number, labels: number) => boolean} within
 */
function findLine(profile, measure, thread, within) {
  const line = new Float64Array(profile.sliceCount);
  const keyOf = (/** @type {number} */ stack, /** @type {number} */ labels) => Number(within(stack, labels));
  sumSlices(profile, measure, thread, 2, keyOf, (weights, slice) => void (line[slice] = weights[1]));
  return line;
}

/** @param {Time} time @param {number} from @param {number} to */
function windowInWords({ edges, unit, is_series }, from, to) {
  if (is_series && to === from + 1) return moment(edges[from], unit);
  return `${moment(edges[from], unit)} to ${moment(edges[is_series ? to - 1 : to], unit)}`;
}

class Timeline {
  /** @param {Profile} profile @param {Time} time */
  constructor(profile, time) {
    this.profile = profile;
    this.time = time;
    /** Where the slices begin and end on the axis. Dumps are evenly spaced. */
    this.edges = time.is_series ? [...time.edges.keys()] : time.edges;
    this.canvas = byId("timeline");
    this.bandsOf = remember(findBands);
    this.lineOf = remember(findLine);
    /** @type {TimelineScene | undefined} */
    this.scene = undefined;
    /** The slices where a drag began, and where it is. @type {[number, number] | null} */
    this.drag = null;
    this.canvas.addEventListener("pointerdown", (event) => {
      if (event.button) return;
      this.canvas.setPointerCapture(event.pointerId);
      this.drag = [this.sliceAt(event), this.sliceAt(event)];
    });
    this.canvas.addEventListener("pointermove", (event) => this.hover(event));
    this.canvas.addEventListener("pointerup", () => this.endDrag(true));
    this.canvas.addEventListener("pointercancel", () => this.endDrag(false));
    this.canvas.addEventListener("pointerleave", hideTip);
    this.canvas.addEventListener("keydown", (event) => this.press(event));
  }

  /**
   * @param {View} view
   * @param {Measure} measure
   * @param {Naming} naming
   * @param {Parameters<typeof findLine>[3] | null} within
   */
  show(view, measure, naming, within) {
    const bands = this.bandsOf(this.profile, measure, view.thread, naming);
    const line = within && this.lineOf(this.profile, measure, view.thread, within);
    this.scene = { view, measure, bands, line };
    const legend = bands.map((band) => {
      const parts = [swatch(this.colourOf(band)), make("span", "name", band.name)];
      if (!band.key) return make("span", "faint", ...parts);
      const chosen = band.key === view.selected;
      const toggle = button("", () => go({ select: chosen ? "" : band.name }), ...parts);
      return pressed(toggle, chosen);
    });
    if (this.showsRss(measure)) legend.push(make("span", "", swatch(themed("counter"), "line"), "RSS"));
    if (line) legend.push(make("span", "", swatch(themed("ink"), "line dashed"), "selected"));
    byId("legend").replaceChildren(...legend);
    this.draw();
  }

  /** @param {Band} band */
  colourOf(band) {
    return band.key ? hex(this.profile.data.palette.series[band.rank]) : themed("other");
  }

  /** @param {Measure} measure */
  showsRss(measure) {
    return measure.measure === "live" && this.time.rss.length > 0;
  }

  /** @param {Measure} measure */
  isRate(measure) {
    return measure.kind === "flow" && !this.time.is_series && this.time.unit === "ns";
  }

  /** What to multiply a slice's weight by for its height. @param {Measure} measure @param {number} slice */
  heightFactor(measure, slice) {
    return this.isRate(measure) ? 1e9 / (this.edges[slice + 1] - this.edges[slice]) : 1;
  }

  /** @param {number} time */
  xOf(time) {
    const { edges } = this;
    const room = this.canvas.clientWidth - PLOT.left - PLOT.right;
    return PLOT.left + (room * (time - edges[0])) / (edges[edges.length - 1] - edges[0]);
  }

  /** @param {MouseEvent} event */
  sliceAt(event) {
    const x = event.clientX - this.canvas.getBoundingClientRect().left;
    const after = this.edges.findIndex((edge) => this.xOf(edge) > x);
    return after < 0 ? this.profile.sliceCount - 1 : Math.max(0, after - 1);
  }

  /** The window, or the one being dragged; `to` is 0 for none. @param {View} view */
  range(view) {
    return this.drag ? { from: Math.min(...this.drag), to: Math.max(...this.drag) + 1 } : view;
  }

  draw() {
    if (!this.scene) return;
    const { view, measure, bands, line } = this.scene;
    const { pen, width, height } = paint(this.canvas);
    const xs = this.edges.map((edge) => this.xOf(edge));
    const tops = new Float64Array(this.profile.sliceCount);
    const layers = bands.map(({ values }) => {
      values.forEach((value, slice) => (tops[slice] += Math.max(0, value) * this.heightFactor(measure, slice)));
      return tops.slice();
    });
    const rss = this.showsRss(measure) ? this.time.rss : [];
    const highest =
      rss.reduce(
        (a, [, b]) => Math.max(a, b),
        tops.reduce((a, b) => Math.max(a, b)),
      ) || 1;
    const floor = height - PLOT.bottom;
    const yOf = (/** @type {number} */ value) => floor - ((floor - PLOT.top) * value) / highest;
    const trace = (/** @type {Float64Array} */ values) => {
      pen.beginPath();
      values.forEach((value, slice) => [0, 1].forEach((end) => pen.lineTo(xs[slice + end], yOf(value))));
    };
    this.drawAxes(pen, measure, highest, yOf);
    for (let i = bands.length; i-- > 0;) {
      trace(layers[i]);
      pen.lineTo(width - PLOT.right, floor);
      pen.lineTo(PLOT.left, floor);
      pen.fillStyle = this.colourOf(bands[i]);
      pen.fill();
    }
    pen.lineWidth = 1.5;
    pen.beginPath();
    for (const [time, value] of rss) pen.lineTo(this.xOf(time), yOf(value));
    pen.strokeStyle = themed("counter");
    pen.stroke();
    if (line) {
      trace(line.map((value, slice) => value * this.heightFactor(measure, slice)));
      pen.strokeStyle = themed("ink");
      pen.setLineDash([3, 2]);
      pen.stroke();
      pen.setLineDash([]);
    }
    this.drawMarks(pen, floor);
    this.drawWindow(pen, this.range(view), xs, floor);
    this.placePeak(pen, tops, xs, yOf);
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {Measure} measure
   * @param {number} highest
   * @param {(value: number) => number} yOf
   */
  drawAxes(pen, measure, highest, yOf) {
    const { edges, time } = this;
    const width = this.canvas.clientWidth;
    pen.textAlign = "right";
    for (let value = 0; value <= highest; value += roundStep(highest / 4, measure.unit)) {
      pen.fillStyle = themed("rule");
      pen.fillRect(PLOT.left, Math.round(yOf(value)), width - PLOT.left - PLOT.right, 1);
      pen.fillStyle = themed("faint");
      const label = amount(value, measure.unit, true) + (value && this.isRate(measure) ? "/s" : "");
      pen.fillText(label, PLOT.left - 7, yOf(value), PLOT.left - 8);
    }
    pen.textAlign = "center";
    const end = edges[edges.length - 1];
    const labelWidth = SCALES.has(time.unit) || time.is_series ? 64 : 180;
    const step = Math.max(1, roundStep(((end - edges[0]) * labelWidth) / (width - PLOT.left), time.unit));
    for (let at = Math.ceil(edges[0] / step) * step; at < end; at += step) {
      const x = this.xOf(time.is_series ? at + 0.5 : at);
      const label = moment(time.is_series ? time.edges[at] : at, time.unit);
      pen.fillRect(Math.round(x), yOf(0), 1, 4);
      if (x + pen.measureText(label).width / 2 < width) pen.fillText(label, x, yOf(0) + 12);
    }
    pen.textAlign = "left";
  }

  /** @param {CanvasRenderingContext2D} pen @param {number} floor */
  drawMarks(pen, floor) {
    const { marks } = this.time;
    pen.fillStyle = themed("faint");
    marks.forEach(({ time, name }, i) => {
      const x = Math.round(this.xOf(time));
      const room = (i + 1 < marks.length ? this.xOf(marks[i + 1].time) : this.canvas.clientWidth) - x - 8;
      pen.fillRect(x, PLOT.top - 2, 1, room > 24 ? floor - PLOT.top + 2 : 5);
      if (room > 24) pen.fillText(fitLabel(pen, name, room), x + 4, PLOT.top + 5);
    });
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {{from: number, to: number}} range
   * @param {number[]} xs
   * @param {number} floor
   */
  drawWindow(pen, { from, to }, xs, floor) {
    if (!to) return;
    const top = PLOT.top - 3;
    pen.globalAlpha = 0.68;
    pen.fillStyle = themed("paper");
    pen.fillRect(PLOT.left - 1, top, xs[from] - PLOT.left + 1, floor - top);
    pen.fillRect(xs[to], top, this.canvas.clientWidth - xs[to], floor - top);
    pen.globalAlpha = 1;
    pen.strokeStyle = themed("accent");
    pen.strokeRect(xs[from], top, xs[to] - xs[from], floor - top);
  }

  /**
   * The heap's peak leads to who held it, and any other measure's to its slice.
   * @param {CanvasRenderingContext2D} pen @param {Float64Array} tops @param {number[]} xs
   * @param {(value: number) => number} yOf
   */
  placePeak(pen, tops, xs, yOf) {
    const { view, measure } = /** @type {TimelineScene} */ (this.scene);
    const isHeap = measure.measure === "live" && Boolean(this.profile.measure("peak"));
    const heights = isHeap ? this.time.heights : [...tops];
    const slice = peakSlice({ ...this.time, heights }, view.from, view.to || tops.length);
    const x = (xs[slice] + xs[slice + 1]) / 2;
    const peak = pressed(byId("peak"), view.measure.kind === "peak");
    peak.hidden = !tops[slice] || (measure.kind === "level" && !isHeap);
    if (peak.hidden) return;
    peak.textContent = `peak ${amount(tops[slice], measure.unit)}${this.isRate(measure) ? "/s" : ""}`;
    peak.title = isHeap ? "Show who held it" : "Show this moment";
    peak.onclick = () => go(isHeap ? { by: "peak" } : { window: `${slice}-${slice + 1}` });
    const left = Math.min(x - peak.offsetWidth / 2, this.canvas.clientWidth - peak.offsetWidth);
    peak.style.left = `${left}px`;
    pen.fillStyle = themed("ink");
    pen.fillRect(x - 0.5, 17, 1, yOf(tops[slice]) - 17);
    pen.beginPath();
    pen.arc(x, yOf(tops[slice]), 2.5, 0, 2 * Math.PI);
    pen.fill();
  }

  /** @param {PointerEvent} event */
  hover(event) {
    if (!this.scene) return;
    const { view, measure, bands } = this.scene;
    const slice = this.sliceAt(event);
    if (this.drag) {
      this.drag[1] = slice;
      const { from, to } = this.range(view);
      showTip(event, [make("b", "", windowInWords(this.time, from, to))]);
      return this.draw();
    }
    const lines = [...bands].reverse().flatMap((band) => {
      const name = make("span", "name", swatch(this.colourOf(band)), band.name);
      const value = make("span", "number", amount(band.values[slice], measure.unit));
      return band.values[slice] > NOTHING ? [make("div", "pair", name, value)] : [];
    });
    const { edges, marks } = this.time;
    const here = marks.filter(({ time }) => time >= edges[slice] && time < edges[slice + 1]).slice(0, 8);
    const title = make("b", "", windowInWords(this.time, slice, slice + 1));
    showTip(event, [title, ...lines, ...here.map(({ name }) => make("div", "faint", `mark: ${name}`))]);
  }

  /** @param {boolean} commits */
  endDrag(commits) {
    if (!this.drag || !this.scene) return;
    const { from, to } = this.range(this.scene.view);
    this.drag = null;
    this.draw();
    if (commits) this.setWindow(from, to, false);
  }

  /** @param {number} from @param {number} to @param {boolean} replace */
  setWindow(from, to, replace) {
    const { view, measure } = /** @type {TimelineScene} */ (this.scene);
    const by = view.measure.kind === "timeless" ? measure.measure : view.state.by;
    go({ by, window: `${from}-${to}` }, replace);
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const direction = event.key === "ArrowRight" ? 1 : event.key === "ArrowLeft" ? -1 : 0;
    if (!direction || event.altKey || !this.scene) return;
    event.preventDefault();
    const { from, to } = this.scene.view;
    const count = this.profile.sliceCount;
    const step = direction * Math.ceil(count / 50);
    if (!to) return this.setWindow(0, Math.ceil(count / 10), false);
    if (event.shiftKey) return this.setWindow(from, Math.min(count, Math.max(from + 1, to + step)), true);
    const shift = Math.min(count - to, Math.max(-from, step));
    this.setWindow(from + shift, to + shift, true);
  }
}
