// What the reader chose. It lives in the URL's fragment, so back, forward and a copied link work.
/* exported readState, go, typeSearch, resolveView */

const BLANK_STATE = {
  /** "run" for the new run alone, when there is a base. */
  view: "",
  by: "",
  group: "",
  thread: "",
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
};

/**
 * @typedef {typeof BLANK_STATE} State
 * @typedef {object} View A state, checked against the data. What the data cannot answer falls back to the default.
 * @property {State} state
 * @property {Measure} measure
 * @property {Group} group
 * @property {Change | undefined} change If the comparison is shown.
 * @property {number} thread A key, or 0 for all.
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
  for (const key of /** @type {(keyof State)[]} */ (Object.keys(state))) state[key] = given.get(key) ?? "";
  if (typed) state.search = typed.search;
  return state;
}

/** Returns whether the URL changed. @param {Partial<State>} changes @param {boolean} replace */
function record(changes, replace) {
  const fragment = String(new URLSearchParams(Object.entries({ ...readState(), ...changes }).filter(([, v]) => v)));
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
  dispatchEvent(new Event("statechange"));
}

/** @param {Profile} profile @param {State} state @returns {View} */
function resolveView(profile, state) {
  const { data } = profile;
  const changes = state.view === "run" ? [] : data.changes;
  const change = changes.find(({ measure }) => measure === state.by) ?? changes.at(0);
  const measure = profile.measure(change?.measure ?? state.by) ?? data.measures[0];
  const group = profile.group(change ? data.group : state.group) ?? profile.group(data.group) ?? data.groups[0];
  const [from, to] = (/^(\d+)-(\d+)$/.exec(state.window) ?? []).slice(1).map(Number);
  const hasWindow = !change && measure.kind !== "timeless" && from < to && to <= profile.sliceCount;
  return {
    state,
    measure,
    group,
    change,
    thread: change || !profile.group("thread") ? 0 : profile.keyOf(state.thread),
    from: hasWindow ? from : 0,
    to: hasWindow ? to : 0,
    selected: profile.keyOf(state.select),
    search: searchFor(state.search),
  };
}
