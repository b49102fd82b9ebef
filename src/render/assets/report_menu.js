// A frame's menu: the transforms, and its name to copy.
/* exported menuFor, transformInWords */

/** @typedef {(name: string, x: number, y: number) => void} OpenMenu */

/** @param {typeof TRANSFORMS[number]} transform @param {string} value */
function transformInWords(transform, value) {
  return `${transform} ${transform === "collapse" ? value.replace(/^(module|package):/, "") : fitName(value, 28)}`;
}

/**
 * The page transforms stacks that the command line may have transformed already, which must give what both together
 * would.
 * @param {Data} data @param {typeof TRANSFORMS[number]} transform
 */
function isAllowed({ filters }, transform) {
  const reorders = filters.some(
    ([option, value = ""]) => option === "collapse" && /recursion|module|package/.test(value),
  );
  return !reorders && (transform !== "root" || !filters.some(([option]) => option === "root" || option === "prune"));
}

/** @param {Profile} profile @param {View} view @param {string} name */
function menuItems(profile, { state, group }, name) {
  const { data } = profile;
  const frame = frameOf(profile, group, name);
  /** @type {[string, typeof TRANSFORMS[number], string][]} */
  const transforms = [];
  const nameBy = (/** @type {string} */ by) => data.names[profile.keysBy(by)?.[frame] ?? 0];
  if (frame > OUTSIDE_FRAME && !group.merges) {
    const own = nameBy("function");
    transforms.push(["Root here", "root", own], ["Prune: end stacks here", "prune", own], ["Hide", "hide", own]);
    transforms.push(["Collapse recursion", "collapse", "recursion"]);
    for (const by of ["package", "module"].filter((each) => /^[^[]/.test(nameBy(each))))
      transforms.push([`Collapse ${by} ${cutTo(nameBy(by), 40)}`, "collapse", `${by}:${nameBy(by)}`]);
  }
  const items = transforms.map(([label, transform, value]) => {
    const list = transform === "root" ? value : withItem(state[transform], value);
    const select = transform === "hide" && state.select === name ? "" : state.select;
    // A comparison is computed when the file is written, so a transform shows the new run.
    const item = button(
      "",
      () => go({ [transform]: list, select, zoom: "", view: data.changes.length ? "run" : "" }),
      label,
    );
    if (!isAllowed(data, transform))
      Object.assign(item, { disabled: true, title: "The file was written with a transform that this must precede." });
    return item;
  });
  return [
    ...items,
    button("", () => go({ search: name }), "Search for it"),
    button("", () => copyText(name), "Copy the name"),
  ];
}

/** @param {Profile} profile @returns {OpenMenu} */
function menuFor(profile) {
  const menu = byId("menu");
  /** @type {Element | null} */
  let opener = null;
  const close = () => {
    if (menu.hidden) return;
    menu.hidden = true;
    if (opener instanceof HTMLElement) opener.focus({ preventScroll: true });
  };
  menu.addEventListener("click", close);
  addEventListener("pointerdown", (event) => void (menu.contains(/** @type {Node} */ (event.target)) || close()));
  addEventListener("popstate", close);
  menu.addEventListener("keydown", (event) => {
    const items = /** @type {HTMLElement[]} */ ([...menu.querySelectorAll("button:enabled")]);
    const step = event.key === "ArrowDown" ? 1 : event.key === "ArrowUp" ? -1 : 0;
    if (!step && event.key !== "Escape" && event.key !== "Tab") return;
    event.preventDefault();
    event.stopPropagation();
    if (step) items.at((items.findIndex((item) => item === event.target) + step) % items.length)?.focus();
    else close();
  });
  return (name, x, y) => {
    const items = menuItems(profile, resolveView(profile, readState()), name);
    for (const item of items) item.setAttribute("role", "menuitem");
    hideTip();
    opener = document.activeElement;
    menu.replaceChildren(make("div", "name code faint", fitName(name, 40)), ...items);
    menu.hidden = false;
    menu.style.left = "0";
    const room = document.documentElement.clientWidth - menu.offsetWidth - 8;
    menu.style.left = `${scrollX + Math.max(0, Math.min(x, room))}px`;
    menu.style.top = `${scrollY + Math.max(0, Math.min(y, innerHeight - menu.offsetHeight - 8))}px`;
    /** @type {HTMLElement} */ (menu.querySelector("button:enabled")).focus({ preventScroll: true });
  };
}
