// Which names a search matches.
/* exported Search, searchFor, matching */

class Search {
  /** What is no regular expression, such as "operator(", is looked for as it is. @param {string} text */
  constructor(text) {
    const flags = text === text.toLowerCase() ? "i" : "";
    try {
      this.pattern = new RegExp(text, flags);
    } catch {
      this.pattern = new RegExp(text.replace(/[^\w\s]/g, "\\$&"), flags);
    }
    /** @type {Map<string[], Uint8Array>} */
    this.known = new Map();
  }

  /** By key: 1 for a match. The views share this, so that each name is tested once. @param {string[]} names */
  matches(names) {
    let matches = this.known.get(names);
    if (matches) return matches;
    this.known.set(names, (matches = new Uint8Array(names.length)));
    const { pattern } = this;
    for (let key = 1; key < names.length; key++) if (pattern.test(names[key])) matches[key] = 1;
    return matches;
  }
}

/** @template {{key: number}} T @param {T[]} items @param {Uint8Array} matches By key. */
function matching(items, matches) {
  const found = [];
  for (let i = 0; i < items.length; i++) if (matches[items[i].key]) found.push(items[i]);
  return found;
}

const searchFor = remember((/** @type {string} */ text) => (text ? new Search(text) : null));
