// Amounts, times and names as the page words them, which is as profkit's text does.
/* exported amount, signedAmount, percent, moment, exactTime, roundStep, whole, runName, learnForms, slotOf, fitName,
   fitNames */

/** @type {Map<string, [number, string[]]>} */
const SCALES = new Map([
  ["ns", [1000, ["ns", "µs", "ms", "s"]]],
  ["bytes", [1024, ["B", "KiB", "MiB", "GiB", "TiB", "PiB"]]],
]);

/** The nearest integer, halves away from zero. @param {number} value */
function whole(value) {
  return Math.sign(value) * Math.round(Math.abs(value));
}

/** "1.33 s", "4.16 MiB", "15,006". `brief` drops trailing zeros. @param {number} value @param {string} unit */
function amount(value, unit, brief = false) {
  let size = Math.abs(value);
  if (size < 1e-6) return "0";
  const [base, suffixes] = SCALES.get(unit) ?? [1, [""]];
  let step = 0;
  for (; step + 1 < suffixes.length && size >= 0.9995 * base; step++) size /= base;
  const isWhole = !step && (Math.abs(size - Math.round(size)) < 1e-6 || size >= 1000);
  const usual = size < 9.995 ? 2 : size < 99.95 || !step ? 1 : 0;
  const decimals = isWhole ? 0 : size < 0.9995 ? 1 - Math.floor(Math.log10(size)) : usual;
  const rounded = isWhole ? whole(size).toFixed(0) : fixed(size, decimals);
  const [digits, fraction] = String(brief ? Number(rounded) : rounded).split(".");
  const number = digits.replace(/\B(?=(\d{3})+$)/g, ",") + (fraction ? `.${fraction}` : "");
  return `${value < 0 ? "-" : ""}${number} ${suffixes[step]}`.trim();
}

/** @param {number} value @param {string} unit */
function signedAmount(value, unit) {
  return (value >= 1e-6 ? "+" : "") + amount(value, unit);
}

/** With the sign of `part`. @param {number} part @param {number} total */
function percent(part, total) {
  return total ? `${fixed((100 * part) / Math.abs(total), 1)}%` : "";
}

/** @param {number} time @param {string} unit */
function moment(time, unit) {
  if (unit === "dump") return `dump ${time}`;
  return amount(time, unit, true);
}

/** With every digit, so that --from and --to read it as the same time. @param {number} time @param {string} unit */
function exactTime(time, unit) {
  if (unit !== "ns") return unit === "bytes" ? `${time} B` : String(time);
  const step = [3, 2, 1].find((power) => time >= 1000 ** power) ?? (time ? 0 : 3);
  return `${time / 1000 ** step} ${["ns", "us", "ms", "s"][step]}`;
}

/** A run that was read from a file goes by the file's name, without its folder. @param {string} run */
function runName(run) {
  return run.slice(run.lastIndexOf("/") + 1);
}

/** By name: its shorter forms. @type {Map<string, string[]>} */
const FORMS = new Map();

/** @param {{names: string[], forms: Forms}} holder */
function learnForms({ names, forms }) {
  for (const [key, ...steps] of forms) {
    const name = typeof key === "number" ? names[key] : key;
    let last = name;
    const shorter = steps.map((step) => (last = typeof step === "number" ? last.slice(step) : step));
    FORMS.set(name, shorter);
  }
}

/** @param {string} name @param {number} columns @returns {Slot} */
function slotOf(name, columns) {
  const forms = FORMS.get(name) ?? [];
  return { name, forms, columns, text: fitLabel(name, forms, columns) };
}

/** @param {string} name @param {number} columns */
function fitName(name, columns) {
  return slotOf(name, columns).text;
}

/** For a list, in which no two may read the same. @param {string[]} names @param {number} columns */
function fitNames(names, columns) {
  const slots = names.map((name) => slotOf(name, Math.max(8, columns)));
  tellApart(slots);
  return slots.map(({ text }) => text);
}

/** The least step of an axis, from `least` on, that is round in `unit`. @param {number} least @param {string} unit */
function roundStep(least, unit) {
  const scale = unit === "bytes" && least > 1 ? 1024 ** Math.floor(Math.log2(least) / 10) : 1;
  const power = 10 ** Math.floor(Math.log10(least / scale));
  const step = ([1, 2, 5].find((factor) => factor * power * scale >= least) ?? 10) * power;
  return scale * (unit === "bytes" && step >= 100 ? 2 ** Math.ceil(Math.log2(least / scale)) : step);
}
