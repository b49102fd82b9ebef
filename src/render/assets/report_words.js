// Amounts, times and names as the page words them, which is as profkit's text does.
/* exported amount, signedAmount, percent, moment, printable, roundStep, whole, runName */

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
  const [digits, fraction] = String(brief ? Number(size.toFixed(decimals)) : size.toFixed(decimals)).split(".");
  const number = digits.replace(/\B(?=(\d{3})+$)/g, ",") + (fraction ? `.${fraction}` : "");
  return `${value < 0 ? "-" : ""}${number} ${suffixes[step]}`.trim();
}

/** @param {number} value @param {string} unit */
function signedAmount(value, unit) {
  return (value >= 1e-6 ? "+" : "") + amount(value, unit);
}

/** With the sign of `part`. @param {number} part @param {number} total */
function percent(part, total) {
  return total ? `${((100 * part) / Math.abs(total)).toFixed(1)}%` : "";
}

/** @param {number} time @param {string} unit */
function moment(time, unit) {
  if (unit === "dump") return `dump ${time}`;
  return amount(time, unit, true) + (SCALES.has(unit) ? "" : ` ${unit}`);
}

/** A run that was read from a file goes by the file's name, without its folder. @param {string} run */
function runName(run) {
  return run.slice(run.lastIndexOf("/") + 1);
}

/** Spells out control characters, and those that change the direction of text. @param {string} name */
function printable(name) {
  return name.replace(/[\p{Cc}\p{Bidi_Control}]/gu, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** The least step of an axis, from `least` on, that is round in `unit`. @param {number} least @param {string} unit */
function roundStep(least, unit) {
  const scale = unit === "bytes" && least > 1 ? 1024 ** Math.floor(Math.log2(least) / 10) : 1;
  const power = 10 ** Math.floor(Math.log10(least / scale));
  const step = ([1, 2, 5].find((factor) => factor * power * scale >= least) ?? 10) * power;
  return scale * (unit === "bytes" && step === 1000 ? 1024 : step);
}
