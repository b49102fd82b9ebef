// Text as profkit's C code words it, for the page and the flame graph's SVG alike. tests/e2e/test_report_words.py holds
// both languages to one table. It may sit in a CDATA section, so it must not hold that section's end mark.
/* exported printable, columnsOf, cutTo, fitLabel, tellApart, labelRow, fixed, nameTest */

/**
 * @typedef {{name: string, forms: string[], columns: number, text: string, caller?: Slot}} Slot
 *   `forms` are ever shorter forms of the name, from pk_label_forms.
 */

const UNPRINTABLE = /[\p{Cc}\u2028-\u202e\u2066-\u2069\ufffe\uffff]/gu;
const WIDE =
  /[\u1100-\u115f\u2e80-\ua4cf\uac00-\ud7a3\uf900-\ufaff\uff00-\uff60\u{1f300}-\u{1faff}\u{20000}-\u{10ffff}]/u;
// eslint-disable-next-line no-misleading-character-class -- These marks are matched alone.
const NARROW = /[\u0300-\u036f\u200b-\u200f\ufe00-\ufe0f]/;
const [HINT_COLUMNS, WIDEST_HINT, NUMBER_COLUMNS] = [18, 24, 7];

/** Spells out control characters, and those that change the direction of text. @param {string} text */
function printable(text) {
  return text.replace(UNPRINTABLE, (character) => {
    const code = character.charCodeAt(0);
    return code < 0x80 ? `\\x${code.toString(16).padStart(2, "0")}` : `\\u${code.toString(16).padStart(4, "0")}`;
  });
}

/** Its width in a monospaced font, once printable. @param {string} text */
function columnsOf(text) {
  if (!/[^ -~…]/.test(text)) return text.length;
  let columns = 0;
  for (const character of printable(text)) columns += WIDE.test(character) ? 2 : NARROW.test(character) ? 0 : 1;
  return columns;
}

/** With an ellipsis if any is lost. @param {string} text @param {number} columns */
function cutTo(text, columns) {
  if (columnsOf(text) <= columns) return text;
  let kept = "";
  for (const character of text) {
    columns -= columnsOf(character);
    if (columns < 1) break;
    kept += character;
  }
  return `${kept}…`;
}

/** As pk_label_fit. @param {string} name @param {string[]} forms @param {number} columns */
function fitLabel(name, forms, columns) {
  if (columnsOf(name) <= columns) return name;
  return forms.find((form) => columnsOf(form) <= columns) ?? cutTo(forms.at(-1) ?? name, columns);
}

/**
 * The word at which a name leaves its twin, or the end of the path there. If the two part too far into a word for that to
 * show, it starts shortly before.
 * @param {string} name @param {string} twin @param {number} room
 */
function findHint(name, twin, room) {
  const words = /[\w$\u0080-\uffff]+/g;
  let at = 0;
  while (at < name.length && name[at] === twin[at]) at++;
  for (const { 0: word, index } of name.matchAll(words)) {
    const end = index + word.length;
    if (end < at || (name.startsWith("::", end) && name.lastIndexOf("<", end) >= 0)) continue;
    const isLate = at - index >= room - 1 && word.length > room && !/[^ -~]/.test(word);
    return isLate ? `…${cutTo(name.slice(at - (room >> 1), end), room - 1)}` : cutTo(word, room);
  }
  return "";
}

/** @param {Slot} slot @param {string} suffix */
function withSuffix({ name, forms, columns }, suffix) {
  return fitLabel(name, forms, Math.max(1, columns - columnsOf(suffix))) + suffix;
}

/** @param {Slot} slot @param {string} twin */
function withHint(slot, twin) {
  const room = Math.min(WIDEST_HINT, Math.floor(slot.columns / 3));
  const hint = slot.columns >= HINT_COLUMNS && findHint(slot.name, twin, room);
  return hint ? withSuffix(slot, ` ‹${hint}›`) : slot.text;
}

/** As pk_labels_tell_apart. @param {Slot[]} slots */
function tellApart(slots) {
  /** By text: the first two names that have it. @type {Map<string, string[]>} */
  const bearers = new Map();
  for (const { name, text } of slots) {
    const names = bearers.get(text);
    if (!names) bearers.set(text, [name]);
    else if (names.length === 1 && names[0] !== name) names.push(name);
  }
  /** By text: the name that has it. @type {Map<string, string>} */
  const taken = new Map();
  let number = 1;
  for (const slot of slots.filter(({ text }) => text)) {
    const twin = bearers.get(slot.text)?.find((name) => name !== slot.name);
    if (twin !== undefined) slot.text = withHint(slot, twin);
    if ((taken.get(slot.text) ?? slot.name) !== slot.name) {
      number++;
      slot.text = slot.columns < NUMBER_COLUMNS ? "" : withSuffix(slot, ` #${number}`);
    }
    taken.set(slot.text, slot.name);
  }
}

/** Sets the texts of a row of boxes, from left to right, so that no neighbours read the same. @param {Slot[]} slots */
function labelRow(slots) {
  for (const slot of slots) {
    const { name, caller } = slot;
    slot.text = fitLabel(name, slot.forms, slot.columns);
    if (caller && caller.name !== name && fitLabel(caller.name, caller.forms, caller.columns) === slot.text)
      slot.text = withHint(slot, caller.name);
  }
  for (let start = 0, end = 0; start < slots.length; start = end) {
    while (end < slots.length && slots[end].text === slots[start].text) end++;
    if (end > start + 1) tellApart(slots.slice(start, end));
  }
}

/** As printf's "%.*f", which rounds an exact half to the even digit. @param {number} value @param {number} decimals */
function fixed(value, decimals) {
  const isHalf = Math.abs(value * 2 ** (decimals + 1)) % 2 === 1;
  const scale = 10 ** decimals;
  return (isHalf ? (2 * Math.round((value * scale) / 2)) / scale : value).toFixed(decimals);
}

/**
 * Tells the names that a search finds, as pk_pattern_init does for --focus.
 * @param {string} text @param {string[]} names All that there are. @returns {(name: string) => boolean}
 */
function nameTest(text, names) {
  const classes = {
    alpha: "A-Za-z",
    digit: "\\d",
    alnum: "A-Za-z\\d",
    upper: "A-Z",
    lower: "a-z",
    space: "\\s",
    xdigit: "\\dA-Fa-f",
  };
  const holds = (/** @type {string} */ name) => name.includes(text);
  if (/[[\]()*+?{}|^$\\]/.test(text) ? names.includes(text) : !text.includes(".")) return holds;
  try {
    const pattern = new RegExp(
      text.replace(/\[:(\w+):\]/g, (all, /** @type {keyof classes} */ name) => classes[name] ?? all),
    );
    return (name) => pattern.test(name) || holds(name);
  } catch {
    return holds;
  }
}
