// One function's weight by line, as `profkit list` gives it, with the text of the lines if the file has that.
/* exported showSource, frameOf */

const CONTEXT_LINES = 4;
const MOST_LINES = 2000;

/** The first frame of a row or a box, or 0. @param {Profile} profile @param {Group} group @param {string} name */
function frameOf(profile, group, name) {
  return Math.max(
    0,
    profile.added((group.by_label ? profile.data.groups[0] : group).keys).indexOf(profile.keyOf(name)),
  );
}

/**
 * By file and then by line. A stack counts once in a line, however often it passes through it.
 * @param {Sums} sums @param {Naming} naming Of functions or of lines. @param {number} key Of a function.
 */
function weighLines({ profile, self, cum }, naming, key) {
  const { frames, parents, ends, data } = profile;
  const [functions, files, lines] = [
    profile.added(data.groups[0].keys),
    profile.keysBy("file"),
    profile.column(data.lines),
  ];
  /** @type {Map<string, Map<number, {self: number, cum: number, countedTo: number}>>} */
  const weights = new Map();
  /** By stack: the last one on its path that is shown. */
  const shown = new Uint32Array(frames.length);
  for (let stack = 1; files && stack < frames.length; stack++) {
    const frame = frames[(shown[stack] = naming.keys[stack] ? stack : shown[parents[stack]])];
    if (functions[frame] !== key || !(cum[stack] || self[stack])) continue;
    const file = weights.get(data.names[files[frame]]) ?? new Map();
    const line = file.get(lines[frame]) ?? { self: 0, cum: 0, countedTo: 0 };
    weights.set(data.names[files[frame]], file.set(lines[frame], line));
    line.self += self[stack];
    if (stack >= line.countedTo) [line.cum, line.countedTo] = [line.cum + cum[stack], ends[stack]];
  }
  return weights;
}

/**
 * @param {Sums} sums @param {Naming} naming @param {Group} group @param {string} name @param {string} unit
 * @param {string} where
 */
function showSource(sums, naming, group, name, unit, where) {
  const { profile } = sums;
  const { data } = profile;
  const frame = !group.by_label && naming.showsInlining && profile.group("line") ? frameOf(profile, group, name) : 0;
  const key = profile.added(data.groups[0].keys)[frame];
  const files = frame ? [...weighLines(sums, naming, key)].sort(([a], [b]) => (a < b ? -1 : 1)) : [];
  const panel = byId("source");
  panel.hidden = !files.some(([, lines]) => [...lines.keys()].some(Boolean));
  if (panel.hidden) return;
  const most = files.flatMap(([, lines]) => [...lines.values()]).reduce((a, { cum }) => Math.max(a, Math.abs(cum)), 0);
  const chosen = group.name === "line" ? profile.column(data.lines)[frame] : -1;
  const listing = files.flatMap(([file, weights]) => {
    const texts = new Map(
      /** @type {[number, string][]} */ (data.source?.find(([other]) => other === file)?.slice(1) ?? []),
    );
    const around = [...weights.keys()]
      .filter(Boolean)
      .flatMap((line) => Array.from({ length: 2 * CONTEXT_LINES + 1 }, (_, i) => line - CONTEXT_LINES + i));
    const numbers = [...new Set([...weights.keys(), ...around.filter((line) => texts.has(line))])].sort(
      (a, b) => a - b,
    );
    const rows = numbers.slice(0, MOST_LINES).map((number, i) => {
      const { self = 0, cum = 0 } = weights.get(number) ?? {};
      const figures = [self, cum].map((weight) =>
        Object.assign(make("span", "number", weight ? amount(weight, unit) : ""), { title: whole(weight) }),
      );
      const text = make("span", "code", (texts.get(number) ?? "").slice(0, 400).replaceAll("\t", "    "));
      const row = make("div", "source-line", ...figures, make("span", "number faint", String(number || "?")), text);
      row.classList.toggle("after-gap", texts.size > 0 && i > 0 && numbers[i - 1] + 1 < number);
      row.classList.toggle("hottest", number === chosen || (chosen < 0 && Math.abs(cum) === most));
      row.style.setProperty("--heat", String(Math.abs(cum) / most));
      return row;
    });
    const missing = data.source && !texts.size ? ": not found. --source-dir=DIR says where to look." : "";
    return [make("h3", "", file + missing), ...rows];
  });
  const hint = data.source ? "" : "Write the report with --source to see their text.";
  const head = make(
    "div",
    "source-line faint",
    ...["self", "cumulative", "line"].map((title) => make("span", "number", title)),
  );
  const list = make("div", "listing", ...listing);
  const title = make("h2", "name", `Lines of ${fitName(data.names[key], 80)}${where}`);
  panel.replaceChildren(make("div", "heading", title, make("span", "faint", hint)), head, list);
  const hottest = /** @type {HTMLElement | null} */ (list.querySelector(".hottest"));
  list.scrollTop = (hottest?.offsetTop ?? 0) - list.clientHeight / 2;
}
