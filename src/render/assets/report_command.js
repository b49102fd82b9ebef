// The command lines that give what the page shows.
/* exported showCommands */

/** For a POSIX shell. @param {string} word */
function quoted(word) {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

/** An expression that matches this name and no other. @param {string} name */
function onlyName(name) {
  return `^${name.replace(/[.[\]()*+?{}|^$\\]/g, "\\$&")}$`;
}

/** @param {Data} data @param {View} view @returns {CommandOption[]} */
function optionsOf({ filters, scale, store, time }, { state, measure, change, thread, process, from, to }) {
  if (change) return [["by", measure.measure], ...filters, ...scale, ...store];
  const { by = measure.measure, ...times } = to && time ? windowOptions(time, measure, from, to) : {};
  /** @type {CommandOption[]} */
  const own = Object.entries(times).map(([option, value]) => [option, value.replace(" ", "")]);
  if (thread) own.push(["thread", state.thread]);
  if (process) own.push(["process", state.process]);
  // What was chosen here lies within what the file was written with.
  const replaced = new Set([...own.map(([option]) => option), ...(to ? ["from", "to"] : [])]);
  for (const transform of TRANSFORMS)
    for (const value of listOf(state[transform]))
      own.push([transform, transform === "collapse" ? value : onlyName(value)]);
  return [["by", by], ...filters.filter(([option]) => !replaced.has(option)), ...own, ...store];
}

/** By command. @param {Data} data @param {View} view */
function commandLines(data, view) {
  const { state, group, change, selected } = view;
  const { run } = data.summary;
  /** @type {CommandOption[]} */
  const grouping = group.name === "function" ? [] : [["group", group.name]];
  /** @type {CommandOption[]} */
  const turning = state.inverted ? [["inverted"]] : [];
  /** @type {Map<string, string>} */
  const lines = new Map();
  /** @param {string} command @param {string[]} operands @param {CommandOption[]} extra */
  const add = (command, operands, extra, end = "") => {
    const options = [...optionsOf(data, view), ...extra].map(
      ([option, value]) => `--${option}${value === undefined ? "" : `=${quoted(value)}`}`,
    );
    lines.set(command, ["profkit", command, ...operands.map(quoted), ...options].join(" ") + end);
  };
  if (change) {
    add("diff", [change.base.run, run], grouping);
    add("flame", [run], [["base", change.base.run], ...grouping, ...turning], " -o flame.svg");
    return lines;
  }
  add("top", [run], grouping);
  // Under a group of labels, the flame graph shows functions, narrowed to the selected row. No filter names a range.
  const label = `${group.name.replace(/^label:/, "")}=${state.select}`;
  if (!group.by_label || !selected)
    add("flame", [run], group.by_label ? turning : [...grouping, ...turning], " -o flame.svg");
  else if (group.name !== "lifetime" && state.select !== "[none]")
    add("flame", [run], [["label", label], ...turning], " -o flame.svg");
  if (selected && !group.by_label) add("callers", [state.select, run], grouping);
  if (selected && !grouping.length && !byId("source").hidden) add("list", [state.select, run], []);
  return lines;
}

let chosenCommand = "";

/** @param {Data} data @param {View} view */
function showCommands(data, view) {
  const lines = commandLines(data, view);
  const shown = lines.has(chosenCommand) ? chosenCommand : [...lines.keys()][0];
  const buttons = [...lines.keys()].map((command) => {
    const choose = () => {
      chosenCommand = command;
      dispatchEvent(new Event("statechange"));
    };
    return pressed(button("", choose, command), command === shown);
  });
  const line = lines.get(shown) ?? "";
  byId("commands").replaceChildren(...buttons);
  byId("command-line").textContent = printable(line);
  byId("copy").onclick = () => copyText(line);
}
