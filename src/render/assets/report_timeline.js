// One measure over time, stacked by the largest rows. Dragging over it chooses the window.
/* exported Timeline */

const PLOT = { right: 6, top: 22, bottom: 20 };

/**
 * @typedef {{view: View, measure: Measure, bins: number[], scales: number[], bands: Band[], line: Float64Array | null}}
 *   TimelineScene `measure` is the source of the view's.
 */

class Timeline {
  /** @param {Profile} profile @param {Time} time */
  constructor(profile, time) {
    this.profile = profile;
    this.time = time;
    const { edges } = time;
    /**
     * Where the slices begin and end on the axis. Dumps are evenly spaced, and a snapshot has what is nearest to it.
     */
    this.edges = time.is_series
      ? [...edges.keys()]
      : edges.map((edge, i) => (time.has_snapshots && i && i + 1 < edges.length ? (edges[i - 1] + edge) / 2 : edge));
    this.canvas = byId("timeline");
    this.lanes = new Lanes(profile, time, this);
    this.left = this.width = 0;
    this.binsOf = remember(findBins);
    this.scalesOf = remember(findScales);
    this.bandsOf = remember(findBands);
    this.lineOf = remember(findLine);
    /** @type {TimelineScene | undefined} */
    this.scene = undefined;
    /** The slices where a drag began, and where it is. @type {[number, number] | null} */
    this.drag = null;
    this.listen(
      this.canvas,
      (event) => this.describe(event),
      (from, to) => {
        const { bins } = /** @type {TimelineScene} */ (this.scene);
        const bin = bins.findLastIndex((start) => start <= from);
        this.setWindow(to > from + 1 ? [from, to] : [bins[bin], bins[bin + 1]], false);
      },
    );
    this.canvas.addEventListener("keydown", (event) => this.press(event));
    const label = time.unit === "bytes" ? "heap traffic: bytes allocated and freed" : `${time.unit} executed`;
    byId("axis").textContent = time.is_series || time.unit === "ns" ? "" : label;
  }

  /**
   * Lets the reader drag a window over a canvas.
   * @param {HTMLElement} canvas @param {(event: PointerEvent) => HTMLElement[]} describe What is under the pointer.
   * @param {(from: number, to: number, start: PointerEvent) => void} choose
   */
  listen(canvas, describe, choose) {
    /** @type {PointerEvent} */
    let start;
    const end = (/** @type {PointerEvent} */ event) => {
      if (!this.drag) return;
      const { from, to } = this.range();
      this.drag = null;
      this.draw();
      if (event.type === "pointerup") choose(from, to, start);
    };
    canvas.addEventListener("pointerdown", (event) => {
      if (event.button) return;
      canvas.setPointerCapture(event.pointerId);
      [start, this.drag] = [event, [this.sliceAt(event), this.sliceAt(event)]];
    });
    canvas.addEventListener("pointermove", (event) => {
      if (!this.scene) return;
      if (!this.drag) return showTip(event, describe(event));
      this.drag[1] = this.sliceAt(event);
      const { from, to } = this.range();
      showTip(event, [make("b", "", windowInWords(this.time, this.windowed(), from, to))]);
      this.draw();
    });
    canvas.addEventListener("pointerup", end);
    canvas.addEventListener("pointercancel", end);
    canvas.addEventListener("pointerleave", hideTip);
  }

  /**
   * @param {Profile} shaped The profile with the view's stacks.
   * @param {View} view @param {Measure} measure @param {Naming} naming
   * @param {Parameters<typeof findLine>[4] | null} within
   */
  show(shaped, view, measure, naming, within) {
    const bins = this.binsOf(this.time, measure, 10);
    const bands = this.bandsOf(shaped, measure, view.only, bins, naming);
    const line = within && this.lineOf(shaped, measure, view.only, bins, within);
    this.scene = {
      view,
      measure,
      bins,
      bands,
      line,
      scales: this.scalesOf(this.profile, this.time, measure, view.only, bins),
    };
    const labels = fitNames(
      bands.map(({ name }) => name),
      28,
    );
    const legend = bands.map((band, i) => {
      const parts = [swatch(this.colourOf(band)), make("span", "name", labels[i])];
      if (!band.key) return make("span", "faint", ...parts);
      const chosen = band.key === view.selected;
      const toggle = button("", () => go({ select: chosen ? "" : band.name }), ...parts);
      toggle.title = band.name;
      return pressed(toggle, chosen);
    });
    if (this.readings().length) legend.push(make("span", "", swatch(themed("counter"), "line"), this.time.line_name));
    if (line) legend.push(make("span", "", swatch(themed("ink"), "line dashed"), "selected"));
    byId("legend").replaceChildren(...legend);
    this.width = this.canvas.clientWidth;
    this.left = this.lanes.count ? Math.min(170, Math.round(0.38 * this.width)) : 68;
    this.lanes.show(view);
    this.draw();
  }

  /** @param {Band} band */
  colourOf({ key, name, rank }) {
    return key && this.scene ? kindColour(this.profile.data, this.scene.view.group, name, rank) : themed("other");
  }

  /** They are of the whole program, so they say nothing beside a part of it. */
  readings() {
    return this.scene?.measure.is_heap_size && !this.scene.view.only ? this.time.line : [];
  }

  /** The measure that a window is taken of. */
  windowed() {
    const { view, measure } = /** @type {TimelineScene} */ (this.scene);
    return view.measure.kind === "timeless" ? measure : view.measure;
  }

  /** @param {Measure} measure @param {number} value */
  heightInWords(measure, value, brief = false) {
    if (!isRate(this.time, measure)) return amount(value, measure.unit, brief);
    if (measure.unit === "ns") return `${Number((value / 1e7).toPrecision(3))}%`;
    return amount(value, measure.unit, brief) + (value ? "/s" : "");
  }

  /** @param {number} time */
  xOf(time) {
    const { edges, left } = this;
    return left + ((this.width - left - PLOT.right) * (time - edges[0])) / (edges[edges.length - 1] - edges[0]);
  }

  /** @param {MouseEvent} event */
  sliceAt(event) {
    const x = event.clientX - this.canvas.getBoundingClientRect().left;
    const after = this.edges.findIndex((edge) => this.xOf(edge) > x);
    return after < 0 ? this.profile.sliceCount - 1 : Math.max(0, after - 1);
  }

  /** The window, or the one being dragged; `to` is 0 for none. */
  range() {
    const { from, to } = /** @type {TimelineScene} */ (this.scene).view;
    return this.drag ? { from: Math.min(...this.drag), to: Math.max(...this.drag) + 1 } : { from, to };
  }

  /**
   * Where a bin is drawn: from one edge to the other or, for a snapshot, at its time.
   * @param {number[]} bins @param {number} bin
   */
  extentOf(bins, bin) {
    const times = this.time.has_snapshots ? [this.time.edges[bin]] : [this.edges[bins[bin]], this.edges[bins[bin + 1]]];
    return times.map((time) => this.xOf(time));
  }

  draw() {
    if (!this.scene) return;
    const { measure, bins, scales, bands, line } = this.scene;
    const { pen, height } = paint(this.canvas);
    const tops = new Float64Array(scales.length);
    const layers = bands.map(({ values }) => {
      values.forEach((value, bin) => (tops[bin] += Math.max(0, value) * scales[bin]));
      return tops.slice();
    });
    const readings = this.readings();
    const highest =
      readings.reduce(
        (a, [, b]) => Math.max(a, b),
        tops.reduce((a, b) => Math.max(a, b)),
      ) || 1;
    const floor = height - PLOT.bottom;
    const yOf = (/** @type {number} */ value) => floor - ((floor - PLOT.top) * value) / highest;
    const trace = (/** @type {Float64Array} */ values) => {
      pen.beginPath();
      values.forEach((value, bin) => this.extentOf(bins, bin).forEach((x) => pen.lineTo(x, yOf(value))));
    };
    this.drawAxes(pen, measure, highest, yOf);
    for (let i = bands.length; i-- > 0;) {
      trace(layers[i]);
      pen.lineTo(this.extentOf(bins, tops.length - 1).at(-1) ?? 0, floor);
      pen.lineTo(this.left, floor);
      pen.fillStyle = this.colourOf(bands[i]);
      pen.fill();
    }
    pen.lineWidth = 1.5;
    pen.beginPath();
    readings.forEach(([time, value], i) => {
      pen.lineTo(this.xOf(time), yOf(value));
      // RSS is only recorded when it changes.
      if (!this.time.has_snapshots)
        pen.lineTo(this.xOf(readings[i + 1]?.[0] ?? this.edges[this.edges.length - 1]), yOf(value));
    });
    pen.strokeStyle = themed("counter");
    pen.stroke();
    if (line) {
      trace(line.map((value, bin) => value * scales[bin]));
      pen.strokeStyle = themed("ink");
      pen.setLineDash([3, 2]);
      pen.stroke();
      pen.setLineDash([]);
    }
    this.drawMarks(pen, floor);
    this.drawWindow(pen, PLOT.top - 3, floor);
    this.placePeak(pen, tops, yOf);
    this.lanes.draw();
  }

  /**
   * @param {CanvasRenderingContext2D} pen @param {Measure} measure @param {number} highest
   * @param {(value: number) => number} yOf
   */
  drawAxes(pen, measure, highest, yOf) {
    const { edges, time, width, left } = this;
    pen.textAlign = "right";
    for (let value = 0; value <= highest * 1.0001; value += roundStep(highest / 4, measure.unit)) {
      pen.fillStyle = themed("rule");
      pen.fillRect(left, Math.round(yOf(value)), width - left - PLOT.right, 1);
      pen.fillStyle = themed("faint");
      pen.fillText(this.heightInWords(measure, value, true), left - 7, yOf(value), left - 8);
    }
    pen.textAlign = "center";
    const end = edges[edges.length - 1];
    const labelWidth = SCALES.has(time.unit) || time.is_series ? 64 : 110;
    const step = Math.max(
      1,
      roundStep(((end - edges[0]) * labelWidth) / (width - left), time.is_series ? "" : time.unit),
    );
    for (let at = Math.ceil(edges[0] / step) * step; at < end; at += step) {
      const x = this.xOf(time.is_series ? at + 0.5 : at);
      const label = time.is_series ? moment(time.first_dump + at, "dump") : moment(at, time.unit);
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
      const room = (i + 1 < marks.length ? this.xOf(marks[i + 1].time) : this.width) - x - 8;
      pen.fillRect(x, PLOT.top - 2, 1, room > 24 ? floor - PLOT.top + 2 : 5);
      if (room > 24) pen.fillText(printable(cutTo(name, Math.floor(room / 6.5))), x + 4, PLOT.top + 5, room);
    });
  }

  /** @param {CanvasRenderingContext2D} pen @param {number} top @param {number} floor */
  drawWindow(pen, top, floor) {
    const { from, to } = this.range();
    if (!to) return;
    const [start, end] = [this.xOf(this.edges[from]), this.xOf(this.edges[to])];
    pen.globalAlpha = 0.68;
    pen.fillStyle = themed("paper");
    pen.fillRect(this.left - 1, top, start - this.left + 1, floor - top);
    pen.fillRect(end, top, this.width - end, floor - top);
    pen.globalAlpha = 1;
    pen.lineWidth = 1.5;
    pen.strokeStyle = themed("accent");
    pen.strokeRect(start, top, end - start, floor - top);
  }

  /**
   * Marks the highest point of what is drawn. It leads to who held or spent that.
   * @param {CanvasRenderingContext2D} pen @param {Float64Array} tops @param {(value: number) => number} yOf
   */
  placePeak(pen, tops, yOf) {
    const { view, measure, bins } = /** @type {TimelineScene} */ (this.scene);
    const ofPeak = this.profile.data.measures.find(({ kind, source }) => kind === "peak" && source === measure.measure);
    const first = bins.findLastIndex((start) => start <= view.from);
    const end = view.to ? bins.findIndex((start) => start >= view.to) : tops.length;
    // The peak of a thread, or of what a filter keeps, need not come when that of the whole does.
    const [own, ofWhole] = [highestOf(tops, first, end), highestOf(measure.heights, first, end)];
    const isOfWhole = ofPeak && tops[ofWhole] >= tops[own] - NOTHING;
    const bin = isOfWhole ? ofWhole : own;
    const peak = pressed(byId("peak"), Boolean(isOfWhole) && view.measure === ofPeak);
    peak.hidden = tops[bin] < NOTHING || (measure.is_level && !ofPeak && !hasDumps(this.time));
    if (peak.hidden) return;
    const window = `${bins[bin]}-${bins[bin + 1]}`;
    peak.textContent = `peak ${this.heightInWords(measure, tops[bin])}`;
    peak.title = measure.is_level ? "Show who held it" : "Show this moment";
    peak.onclick = () => go({ by: (ofPeak ?? measure).measure, ...(isOfWhole ? {} : { window }) });
    const extent = this.extentOf(bins, bin);
    const x = (extent[0] + extent[extent.length - 1]) / 2;
    peak.style.left = `${Math.min(x - peak.offsetWidth / 2, this.width - peak.offsetWidth)}px`;
    pen.fillStyle = themed("ink");
    pen.fillRect(x - 0.5, 17, 1, yOf(tops[bin]) - 17);
    pen.beginPath();
    pen.arc(x, yOf(tops[bin]), 2.5, 0, 2 * Math.PI);
    pen.fill();
  }

  /** @param {PointerEvent} event */
  describe(event) {
    const { measure, bins, bands } = /** @type {TimelineScene} */ (this.scene);
    const slice = this.sliceAt(event);
    const bin = bins.findLastIndex((start) => start <= slice);
    const shown = bands.filter(({ values }) => values[bin] > NOTHING).reverse();
    const labels = fitNames(
      shown.map(({ name }) => name),
      50,
    );
    const lines = shown.map((band, i) => {
      const name = make("span", "name", swatch(this.colourOf(band)), labels[i]);
      return make("div", "pair", name, make("span", "number", amount(band.values[bin], measure.unit)));
    });
    const { edges, marks } = this.time;
    const [from, to] = [bins[bin], bins[bin + 1]];
    const here = marks.filter(({ time }) => time >= edges[from] && time < edges[to]).slice(0, 8);
    const isHighest = measure.is_level && !hasDumps(this.time);
    const when = windowInWords(this.time, isHighest ? { ...measure, kind: "peak" } : measure, from, to);
    const title = make("b", "", isHighest ? `${when}, at its highest` : when);
    return [title, ...lines, ...here.map(({ name }) => make("div", "faint", `mark: ${name}`))];
  }

  /** @param {number[]} window @param {boolean} replace */
  setWindow([from, to], replace) {
    const { view } = /** @type {TimelineScene} */ (this.scene);
    go(
      { by: this.windowed() === view.measure ? view.state.by : this.windowed().measure, window: `${from}-${to}` },
      replace,
    );
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const direction = event.key === "ArrowRight" ? 1 : event.key === "ArrowLeft" ? -1 : 0;
    if (!direction || event.altKey || !this.scene) return;
    event.preventDefault();
    const { from, to } = this.scene.view;
    const count = this.profile.sliceCount;
    const step = direction * Math.ceil(count / 50);
    if (!to) return this.setWindow([0, Math.ceil(count / 10)], false);
    if (event.shiftKey) return this.setWindow([from, Math.min(count, Math.max(from + 1, to + step))], true);
    const shift = Math.min(count - to, Math.max(-from, step));
    this.setWindow([from + shift, to + shift], true);
  }
}
