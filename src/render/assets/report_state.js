// What the reader chose. It lives in the URL's fragment, so back, forward and a copied link work.
/* exported readState, go, typeSearch, resolveView, listOf, withItem, withoutItem, TRANSFORMS */

const BLANK_STATE = {
  /** "run" for the new run alone, when there is a base. */
  view: "",
  by: "",
  group: "",
  thread: "",
  process: "",
  /** The first slice and the one after the last: "10-42". */
  window: "",
  search: "",
  select: "",
  inverted: "",
  /** The keys of the boxes from the root: "3.17.4". */
  zoom: "",
  /** A column, after "-" if its usual order is reversed. */
  sort: "",
  theme: "",
  /** Functions. These and `collapse` are lists: see listOf. */
  root: "",
  prune: "",
  hide: "",
  /** Values of --collapse. */
  collapse: "",
};

const TRANSFORMS = /** @type {const} */ (["root", "prune", "hide", "collapse"]);

/** A list is one string, which is easy to compare. No name holds a NUL. @param {string} list */
function listOf(list) {
  return list ? list.split("\0") : [];
}

/** @param {string} list @param {string} item */
function withItem(list, item) {
  return [...new Set([...listOf(list), item])].join("\0");
}

/** @param {string} list @param {string} item */
function withoutItem(list, item) {
  return listOf(list)
    .filter((other) => other !== item)
    .join("\0");
}

/**
 * @typedef {typeof BLANK_STATE} State
 * @typedef {object} View A state, checked against the data. What the data cannot answer falls back to the default.
 * @property {State} state
 * @property {Measure} measure
 * @property {Group} group
 * @property {Change | undefined} change If the comparison is shown.
 * @property {number} thread A key, or 0 for all; as is `process`.
 * @property {number} process
 * @property {Uint8Array | null} only By set of labels: whether it is of that thread and that process.
 * @property {number} from The window's first slice.
 * @property {number} to The slice after its last; 0 if there is no window.
 * @property {number} selected A key, or 0.
 * @property {Search | null} search
 */

/** A search waits for a pause in the typing before it enters the URL, which takes a browser several milliseconds. */
const TYPING_PAUSE_MS = 250;
/** @type {{search: string, timer: number} | undefined} */
let typed;

/** @returns {State} */
function readState() {
  const given = new URLSearchParams(location.hash.slice(1));
  const state = { ...BLANK_STATE };
  for (const key of /** @type {(keyof State)[]} */ (Object.keys(state))) state[key] = given.getAll(key).join("\0");
  if (typed) state.search = typed.search;
  return state;
}

/** Returns whether the URL changed. @param {Partial<State>} changes @param {boolean} replace */
function record(changes, replace) {
  const pairs = Object.entries({ ...readState(), ...changes }).flatMap(([key, list]) =>
    listOf(list).map((item) => [key, item]),
  );
  const fragment = String(new URLSearchParams(pairs));
  if (fragment === location.hash.slice(1)) return false;
  history[replace ? "replaceState" : "pushState"](null, "", `#${fragment}`);
  return true;
}

/** Returns the search that was waiting, if any. */
function forgetTyped() {
  const search = typed?.search;
  clearTimeout(typed?.timer);
  typed = undefined;
  return search;
}

/** One search is one step in the history, however many keys it took. */
function recordTyped() {
  const search = forgetTyped();
  if (search !== undefined) record({ search }, Boolean(search && readState().search));
}

addEventListener("popstate", forgetTyped);

/** Changes the state. `replace` makes no new step in the history. @param {Partial<State>} changes */
function go(changes, replace = false) {
  recordTyped();
  if (record(changes, replace)) dispatchEvent(new Event("statechange"));
}

/** As `go`, for a search that is being typed. @param {string} search */
function typeSearch(search) {
  forgetTyped();
  typed = { search, timer: setTimeout(recordTyped, TYPING_PAUSE_MS) };
  dispatchEvent(new Event("searchchange"));
}

const ownedBy = remember(
  (/** @type {Profile} */ profile, /** @type {number} */ thread, /** @type {number} */ process) => {
    const [threads, processes] = [profile.keysBy("thread"), profile.keysBy("process")];
    if (!thread && !process) return null;
    const isOwned = (/** @type {number} */ set) =>
      (!thread || threads?.[set] === thread) && (!process || processes?.[set] === process);
    return Uint8Array.from(threads ?? processes ?? [], (_, set) => Number(isOwned(set)));
  },
);

/** @param {Profile} profile @param {State} state @returns {View} */
function resolveView(profile, state) {
  const { data } = profile;
  const changes = state.view === "run" ? [] : data.changes;
  const change = changes.find(({ measure }) => measure === state.by) ?? changes.at(0);
  const measure = profile.measure(change?.measure ?? state.by) ?? data.measures[0];
  const groups = change ? data.groups : profile.groupsOf(measure);
  const named = (/** @type {string} */ wanted) => groups.find(({ name }) => name === wanted);
  const group = named(change ? data.group : state.group) ?? named(data.group) ?? groups[0];
  const [thread, process] = /** @type {const} */ (["thread", "process"]).map((owner) => {
    const key = change ? 0 : profile.keyOf(state[owner]);
    return key && profile.keysBy(owner)?.includes(key) ? key : 0;
  });
  const [from, to] = (/^(\d+)-(\d+)$/.exec(state.window) ?? []).slice(1).map(Number);
  const hasWindow = !change && measure.kind !== "timeless" && from < to && to <= profile.sliceCount;
  return {
    state,
    measure,
    group,
    change,
    thread,
    process,
    only: ownedBy(profile, thread, process),
    from: hasWindow ? from : 0,
    to: hasWindow ? to : 0,
    selected: profile.keyOf(state.select),
    search: searchFor(state.search),
  };
}
