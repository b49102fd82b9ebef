// A lane for each thread and process under the timeline: when it ran, and what it waited for.
/* exported Lanes */

const LANE = 15;
const MOST_LANES = 200;
const ID_COLUMNS = 8;

/**
 * @typedef {{owner: "thread" | "process", key: number, kinds: Map<string, Float64Array>, busy: number, threads:
 *   Lane[]}} Lane
 *   `kinds` has its time by bin, for "running" and each kind of wait.
 */

/**
 * In the order of their first samples, each process before its threads. Processes that hardly ran come last.
 * @param {Profile} profile @param {Measure} measure @param {number[]} bins
 */
function findLanes(profile, measure, bins) {
  const [threads, processes] = [profile.keysBy("thread"), profile.keysBy("process")];
  const waits = measure.clock === "wall" ? (profile.keysBy("wait") ?? profile.keysBy("state")) : undefined;
  /** @type {Record<Lane["owner"], Map<number, Lane>>} */
  const lanes = { thread: new Map(), process: new Map() };
  /** @param {Lane["owner"]} owner @param {number} key @param {Lane[]} [siblings] */
  const laneOf = (owner, key, siblings) => {
    const lane = lanes[owner].get(key) ?? { owner, key, kinds: new Map(), busy: 0, threads: [] };
    if (!lanes[owner].has(key)) siblings?.push(lane);
    lanes[owner].set(key, lane);
    return lane;
  };
  for (let bin = 0; bin + 1 < bins.length; bin++) {
    visitSpan(profile, [measure.sums, bins[bin], bins[bin + 1], 1], null, (_, labels, weight) => {
      const kind = waits
        ? profile.data.names[waits[labels]]
        : measure.clock === "wall"
          ? "running or waiting"
          : "running";
      const process = laneOf("process", processes?.[labels] ?? 0);
      for (const lane of threads ? [process, laneOf("thread", threads[labels], process.threads)] : [process]) {
        const times = lane.kinds.get(kind) ?? new Float64Array(bins.length - 1);
        lane.kinds.set(kind, times);
        times[bin] += weight / measure.divisor;
        lane.busy += kind === "running" ? weight : 0;
      }
    });
  }
  // The main thread has its process's name and id.
  for (const { key, threads: own } of lanes.process.values())
    own.sort((a, b) => Number(b.key === key) - Number(a.key === key));
  const most = [...lanes.process.values()].reduce((highest, { busy }) => Math.max(highest, busy), 0);
  const ordered = [...lanes.process.values()].sort((a, b) => Number(a.busy < most / 50) - Number(b.busy < most / 50));
  const all = ordered.flatMap((process) =>
    lanes.process.size === 1 ? process.threads : process.threads.length > 1 ? [process, ...process.threads] : [process],
  );
  return all.length > 1 || waits ? all : [];
}

class Lanes {
  /** @param {Profile} profile @param {Time} time @param {Timeline} timeline */
  constructor(profile, time, timeline) {
    this.profile = profile;
    this.time = time;
    this.timeline = timeline;
    this.canvas = byId("lanes-canvas");
    const timed = profile.data.measures.filter((measure) => measure.total && isRate(time, measure));
    const hasWaits = profile.group("wait") ?? profile.group("state");
    this.measure =
      timed.find(({ clock }) => clock === (hasWaits ? "wall" : "cpu")) ??
      timed.find(({ clock }) => clock) ??
      timed.find(({ counts_samples }) => counts_samples);
    this.bins = this.measure ? findBins(time, this.measure, this.measure.clock === "wall" ? 1 : 5) : [];
    const all = this.measure ? findLanes(profile, this.measure, this.bins) : [];
    const busiest = new Set([...all].sort((a, b) => b.busy - a.busy).slice(0, MOST_LANES));
    this.lanes = all.filter((lane) => busiest.has(lane));
    this.count = this.lanes.length;
    const kinds = [...new Set(this.lanes.flatMap((lane) => [...lane.kinds.keys()]))];
    /** From the bottom of a lane up. */
    this.kinds = kinds.sort((a, b) => Number(b === "running") - Number(a === "running") || (a < b ? -1 : 1));
    this.leftOut = all.length - this.count;
    byId("lanes-panel").hidden = !this.count;
    timeline.listen(
      this.canvas,
      (event) => this.describe(event),
      (from, to, start) => this.choose(from, to, start),
    );
  }

  /** @param {string} kind */
  colourOf(kind) {
    const { series } = this.profile.data.palette;
    const place =
      KINDS.get(kind) ?? (this.profile.group("wait") ? undefined : [2, 6, 0, 4][this.kinds.indexOf(kind) % 4]);
    return place === undefined ? themed("other") : hex(series[place]);
  }

  /** @param {Lane} lane @returns {Partial<State>} */
  stateOf({ owner, key }) {
    return { thread: "", process: "", [owner]: this.profile.data.names[key] };
  }

  /** @param {View} view */
  show(view) {
    if (!this.count) return;
    const { left, width } = this.timeline;
    const columns = Math.floor((left - 20) / 6.2);
    const hasProcesses = this.lanes.some(({ owner }) => owner === "process");
    const names = this.lanes.map((lane) => {
      const [name, isChosen] = [this.profile.data.names[lane.key], view[lane.owner] === lane.key];
      // A thread's id, which tells it from its namesakes, is at the end.
      const label =
        name.length > columns
          ? cutTo(name.slice(0, -ID_COLUMNS), columns - ID_COLUMNS) + name.slice(-ID_COLUMNS)
          : name;
      const element = button(
        `name ${hasProcesses ? lane.owner : ""}`,
        () => go(isChosen ? { [lane.owner]: "" } : this.stateOf(lane)),
        label,
      );
      element.title = `${lane.owner} ${name}`;
      return pressed(element, isChosen);
    });
    byId("lane-names").replaceChildren(...names);
    byId("lane-names").style.width = `${left - 6}px`;
    Object.assign(this.canvas.style, { width: `${width}px`, height: `${this.count * LANE}px` });
    const legend = this.kinds.map((kind) => make("span", "", swatch(this.colourOf(kind)), kind));
    if (this.measure?.clock === "cpu")
      legend.push(make("span", "faint", "Record with --wall to see what they wait for."));
    if (!this.measure?.clock)
      legend.push(make("span", "faint", "Heights are samples, against the most that a thread had."));
    if (this.leftOut) legend.push(make("span", "faint", `The ${this.leftOut} that ran least are left out.`));
    byId("lanes-legend").replaceChildren(...legend);
    byId("lanes-legend").style.marginLeft = `${left}px`;
  }

  draw() {
    if (!this.count) return;
    const { bins, time, timeline } = this;
    const { pen, height } = paint(this.canvas);
    const xs = bins.map((slice) => Math.round(timeline.xOf(time.edges[slice])));
    const colours = new Map(this.kinds.map((kind) => [kind, this.colourOf(kind)]));
    const wash = themed("wash");
    const widths = bins.slice(1).map((end, bin) => time.edges[end] - time.edges[bins[bin]]);
    const laneSums = this.lanes.map(({ kinds }) =>
      widths.map((_, bin) => [...kinds.values()].reduce((total, times) => total + times[bin], 0)),
    );
    // A count of samples does not say what a busy thread would have, so the highest rate of any fills a lane.
    const threadSums = laneSums.filter((_, row) => this.lanes[row].threads.length < 2);
    const rates = threadSums.map((sums) => Math.max(...sums.map((sum, bin) => sum / Math.max(widths[bin], widths[0]))));
    const fullRate = this.measure?.clock ? 1 : Math.max(0, ...rates);
    this.lanes.forEach(({ kinds }, row) => {
      pen.fillStyle = wash;
      pen.fillRect(xs[0], row * LANE + 1, xs[xs.length - 1] - xs[0], LANE - 2);
      const sums = laneSums[row];
      // Elapsed time fills a lane for as long as its thread lives, and a late sample stands for the gap before it.
      const isElapsed = this.measure?.clock === "wall";
      for (let bin = sums.findIndex(Boolean), start = bin; bin >= 0 && bin < sums.length; bin++) {
        if (!sums[bin]) continue;
        const full = Math.max(sums[bin], isElapsed ? 0 : fullRate * widths[bin]);
        const left = xs[isElapsed ? start : bin];
        start = bin + 1;
        let y = (row + 1) * LANE - 1;
        for (const [kind, colour] of colours) {
          const tall = ((LANE - 2) * (kinds.get(kind)?.[bin] ?? 0)) / full;
          if (!(tall > 0)) continue;
          pen.fillStyle = colour;
          pen.fillRect(left, (y -= tall), xs[bin + 1] - left, tall);
        }
      }
    });
    timeline.drawWindow(pen, -2, height + 2);
  }

  /** @param {PointerEvent} event */
  laneAt(event) {
    const row = Math.floor((event.clientY - this.canvas.getBoundingClientRect().top) / LANE);
    return this.lanes[Math.max(0, Math.min(this.count - 1, row))];
  }

  /** @param {PointerEvent} event */
  describe(event) {
    const [{ owner, key, kinds }, slice] = [this.laneAt(event), this.timeline.sliceAt(event)];
    const bin = this.bins.findLastIndex((start) => start <= slice);
    const when = windowInWords(this.time, /** @type {Measure} */ (this.measure), this.bins[bin], this.bins[bin + 1]);
    const unit = this.measure?.unit ?? "";
    const lines = [...kinds]
      .filter(([, times]) => times[bin])
      .map(([kind, times]) =>
        make("div", "pair", make("span", "", swatch(this.colourOf(kind)), kind), amount(times[bin], unit)),
      );
    return [make("b", "", `${owner} ${this.profile.data.names[key]}`), make("div", "faint", when), ...lines];
  }

  /** Shows what one thread did then. @param {number} from @param {number} to @param {PointerEvent} start */
  choose(from, to, start) {
    const bin = this.bins.findLastIndex((first) => first <= from);
    const window = to > from + 1 ? `${from}-${to}` : `${this.bins[bin]}-${this.bins[bin + 1]}`;
    go({ ...this.stateOf(this.laneAt(start)), by: this.measure?.measure, window, zoom: "" });
  }
}
