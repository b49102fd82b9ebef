#!/usr/bin/python3
"""The HTML report of the large profile: its size, writing it beside `flame`, using it beside flamegraph.pl's SVG."""

import argparse
import runpy
import statistics
import sys
import time
from functools import partial
from pathlib import Path
from typing import Any

from harness import PROFKIT, ROOT, alternate, print_table, run, scratch, synthetic_profile, verdict
from reports import find_flamegraph

PATTERN = "emit_1"
WAIT_FOR_REPORT = """
const done = arguments[0];
(function poll() { document.getElementById('loading')?.hidden === false ? setTimeout(poll, 5) : done(); })();
"""
# Runs PREPARE, then times ACTION up to the end of the frame that shows its result.
TIMED = """
const done = arguments[0], drawn = () => new Promise(resolve => requestAnimationFrame(() => setTimeout(resolve)));
PREPARE;
drawn().then(drawn).then(async () => {
  const start = performance.now();
  ACTION;
  await drawn();
  done((performance.now() - start) / 1000);
});
"""
# Both search the page as it opened, and then zoom to the widest box two calls from main.
# Each entry has what to prepare, what to time, and what then holds.
OURS = {
    # The least that any search could take: a frame that shows one more character in the box.
    "floor": ("const box = document.getElementById('search')", "box.value = 'e'", "true"),
    "search": (
        "const box = document.getElementById('search')",
        f"box.value = '{PATTERN}'; box.dispatchEvent(new Event('input'))",
        "document.getElementById('matched').textContent.includes('%')",
    ),
    "zoom": (
        """go({search: ''});
           const flame = document.getElementById('flame');
           const press = key => flame.dispatchEvent(new KeyboardEvent('keydown', {key}));
           for (let i = 0; i < 3; i++) press('ArrowDown')""",
        "press('Enter')",
        "readState().zoom.split('.').length === 3",
    ),
}
# The peer's zoom lays the whole picture out for each label. Cut short, it gives a lower bound.
PATIENCE_S = 20
THEIRS = {
    "search": ("", f"search('{PATTERN}')", "searching === 1"),
    "zoom": (
        """const rects = [...document.querySelectorAll('g > rect')], y = rect => Number(rect.getAttribute('y'));
            const row = [...new Set(rects.map(y))].sort((a, b) => b - a)[3];
            const [widest] = rects.filter(rect => y(rect) === row)
                                  .sort((a, b) => b.getAttribute('width') - a.getAttribute('width'));
            const fit = update_text""",
        f"""update_text = box => performance.now() - start < {PATIENCE_S * 1000} && fit(box);
            zoom(widest.parentNode)""",
        "document.getElementById('unzoom').style.opacity === '1'",
    ),
}


def use(driver: Any, page: Path, actions: dict[str, tuple[str, str, str]]) -> dict[str, float]:
    """Opens a page and does each action once. Gives seconds."""
    driver.get("about:blank")
    start = time.perf_counter()
    driver.get(page.as_uri())
    driver.execute_async_script(WAIT_FOR_REPORT)
    driver.execute_async_script("requestAnimationFrame(() => setTimeout(arguments[0]))")
    times = {"open": time.perf_counter() - start}
    for name, (prepare, action, outcome) in actions.items():
        times[name] = driver.execute_async_script(TIMED.replace("PREPARE", prepare).replace("ACTION", action))
        if not driver.execute_script(f"return {outcome}"):
            raise SystemExit(f"{page.name}: the {name} had no effect")
    return times


def browser_rows(folder: Path, report: Path, svg: Path, rounds: int) -> list[list[str]]:
    sys.path.append(str(ROOT / "tests" / "e2e"))  # for what browser.py imports
    driver = runpy.run_path(str(ROOT / "tests" / "e2e" / "browser.py"))["Chromium"](folder / "chromium")
    try:
        driver.set_script_timeout(300)
        times = [use(driver, report, OURS) for _ in range(rounds)]
        peer_times = use(driver, svg, THEIRS)  # Once, since it is so slow.
    finally:
        driver.quit()
    rows = []
    for name, most in (("open", 1.0), ("zoom", 0.1), ("search", None)):
        ours, theirs = statistics.median(one[name] for one in times), peer_times[name]
        bound = "over " if name == "zoom" and theirs > PATIENCE_S else ""
        peer = f"flamegraph.pl's SVG: {bound}{theirs:.2f} s"
        target = f"under {most:g}: {verdict(ours < most * theirs)}" if most else ""
        rows.append([name, f"{ours:.3f} s", peer, f"{ours / theirs:.3f}", target])
    floor = statistics.median(one["floor"] for one in times)
    return [*rows, ["one frame", f"{floor:.3f} s", "the search's", f"{floor / peer_times['search']:.3f}", "its floor"]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    folded, _ = synthetic_profile()
    with scratch() as name:
        folder = Path(name)
        store, report, svg = folder / "bench.db", folder / "report.html", folder / "peer.svg"
        run([PROFKIT, "import", folded, "--db", store])
        run(["perl", find_flamegraph(), folded], stdout=svg)
        outputs = {"flame": folder / "flame.svg", "report": report}
        jobs = {command: partial(run, [PROFKIT, command, "--db", store], path) for command, path in outputs.items()}
        costs = alternate(dict(jobs), 3 * args.rounds)
        size, ours, flame = report.stat().st_size / 1e6, costs["report"].wall_s, costs["flame"].wall_s
        is_quick = verdict(ours <= 3 * flame)
        rows = [
            ["size", f"{size:.2f} MB", "", "", f"under 4 MB: {verdict(size < 4)}"],
            ["write", f"{ours:.3f} s", f"`flame`: {flame:.3f} s", f"{ours / flame:.2f}", f"at most 3: {is_quick}"],
            *browser_rows(folder, report, svg, args.rounds),
        ]
    print_table(["", "`report`", "peer", "ratio", "target"], rows)


if __name__ == "__main__":
    main()
