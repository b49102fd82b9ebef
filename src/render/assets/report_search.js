// Which names a search matches.
/* exported Search, searchFor, matching */

class Search {
  /** @param {string} text */
  constructor(text) {
    this.text = text;
    /** @type {Map<string[], Uint8Array>} */
    this.known = new Map();
  }

  /**
   * By key: 1 for a match, as --focus has it. If that finds nothing, case is ignored. The views share the result, so
   * that
   * each name is tested once.
   * @param {string[]} names
   */
  matches(names) {
    let matches = this.known.get(names);
    if (matches) return matches;
    const { text } = this;
    matches = testNames(names, nameTest(text, names));
    if (!matches.includes(1) && text === text.toLowerCase()) {
      const finds = nameTest(text, []);
      matches = testNames(names, (name) => finds(name.toLowerCase()));
    }
    this.known.set(names, matches);
    return matches;
  }
}

/** @param {string[]} names @param {(name: string) => boolean} finds */
function testNames(names, finds) {
  const matches = new Uint8Array(names.length);
  for (let key = 1; key < names.length; key++) if (finds(names[key])) matches[key] = 1;
  return matches;
}

/** @template {{key: number}} T @param {T[]} items @param {Uint8Array} matches By key. */
function matching(items, matches) {
  const found = [];
  for (let i = 0; i < items.length; i++) if (matches[items[i].key]) found.push(items[i]);
  return found;
}

const searchFor = remember((/** @type {string} */ text) => (text ? new Search(text) : null));
