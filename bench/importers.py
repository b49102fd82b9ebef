#!/usr/bin/env python3
"""JFR, callgrind and Chrome's traces: speed beside their own tools, memory, and growth with the input.

Usage: bench/importers.py [jfr] [callgrind] [trace]

Needs the Debian packages default-jdk-headless, valgrind, clang and chromium, which write the inputs.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from harness import DATA, PROFKIT, ROOT, Command, Cost, alternate, print_table, run, scratch, verdict

INPUTS = ROOT / "bench" / "inputs"
WORKLOADS = ROOT / "tests" / "fixtures" / "corpus" / "workloads"
LEAST_BYTES = 50_000_000
TRACE_MB_S = 100
MOST_GROWTH = 12
# The same events in twice the text may take this much more memory.
PADDED_MEMORY = 1.1


@dataclass
class Tables:
    speed: list[list[str]] = field(default_factory=list)
    growth: list[list[str]] = field(default_factory=list)
    memory: list[list[str]] = field(default_factory=list)


def cached(name: str, write: Callable[[Path], object]) -> Path:
    path = DATA / name
    if not path.exists():
        draft = path.with_name(f"draft-{name}")
        write(draft)
        draft.rename(path)
    return path


def size(path: Path) -> str:
    return f"{path.stat().st_size / 1e6:.0f} MB"


def describe(cost: Cost) -> str:
    return f"{cost.wall_s:.2f} s, {cost.cpu_s:.2f} s CPU, {cost.peak_mb:.0f} MB"


def top(path: Path, *options: str) -> Cost:
    return run([PROFKIT, "top", path, *options])


def total(path: Path, measure: str) -> int:
    return int(json.loads(subprocess.check_output([PROFKIT, "top", "--json", f"--by={measure}", path]))["total"])


def require(holds: bool, what: str) -> None:
    if not holds:
        sys.exit(f"It is not so that {what}")


def add_speedup(tables: Tables, job: str, path: Path, peer: Cost, ours: Cost, target: int) -> None:
    require(path.stat().st_size >= LEAST_BYTES, f"{path} is large enough")
    ratio = peer.cpu_s / ours.cpu_s
    result = f"{ratio:.0f}x in CPU time, {peer.wall_s / ours.wall_s:.0f}x elapsed"
    tables.speed.append(
        [f"{job}, {size(path)}", describe(ours), describe(peer), result, f"{target}x: {verdict(ratio >= target)}"]
    )


def add_growth(tables: Tables, name: str, job: Callable[[Path], Cost], small: Path, large: Path) -> Cost:
    """Gives the cost of the large input."""
    costs = alternate({"small": partial(job, small), "large": partial(job, large)})
    times = large.stat().st_size / small.stat().st_size
    ratio = costs["large"].cpu_s / costs["small"].cpu_s
    met = ratio <= MOST_GROWTH * times / 10
    figures = [f"{size(path)}: {describe(costs[key])}" for key, path in (("small", small), ("large", large))]
    tables.growth.append([name, *figures, f"{ratio:.1f}x for {times:.1f}x: {verdict(met)}"])
    return costs["large"]


def record_java(megabytes: int, path: Path) -> None:
    run(["java", "-XX:TLABSize=2k", "-XX:-ResizeTLAB", INPUTS / "Depot.java", path, str(megabytes)])


def measure_jfr(folder: Path, tables: Tables) -> None:
    small, large = (cached(f"depot-{mb}.jfr", partial(record_java, mb)) for mb in (6, 60))
    summary = subprocess.check_output(["jfr", "summary", large], text=True)
    counts = {name: int(count) for name, count in re.findall(r"^ (jdk\.\w+) +(\d+)", summary, re.MULTILINE)}
    require(total(large, "samples") == counts["jdk.ExecutionSample"], "the samples are those of `jfr summary`")
    ours = add_growth(tables, "`jfr`", lambda path: top(path, "--by=bytes"), small, large)
    # It prints five frames of each stack, which flatters it.
    peer = run(["jfr", "print", "--events", "jdk.ObjectAllocationInNewTLAB", large])
    add_speedup(tables, f"`jfr print`: {counts['jdk.ObjectAllocationInNewTLAB']:,} allocations", large, peer, ours, 10)


def record_calls(path: Path) -> None:
    options = ["--dump-instr=yes", "--separate-callers=6", "--cache-sim=yes", f"--callgrind-out-file={path}"]
    compiler: Command = ["clang++", "-fintegrated-cc1", "-O1", "-c", WORKLOADS / "loom.cpp", "-o", os.devnull]
    run(["valgrind", "--tool=callgrind", *options, *compiler])


def write_tenth(whole: Path, path: Path) -> None:
    """The functions in its first tenth. The line of totals only marks the end."""
    text = whole.read_bytes()
    path.write_bytes(text[: text.index(b"\n\n", len(text) // 10)] + b"\ntotals: 0\n")


def measure_callgrind(folder: Path, tables: Tables) -> None:
    large = cached("clang.callgrind", record_calls)
    ours = add_growth(tables, "`callgrind`", top, cached("clang-tenth.callgrind", partial(write_tenth, large)), large)
    peer = run(["callgrind_annotate", "--auto=no", large], stdout=folder / "annotated")
    stated = re.findall(r"^totals: (\d+)", large.read_text(), re.MULTILINE)
    require([str(total(large, "instructions"))] == stated, "the total is the file's")
    add_speedup(tables, "`callgrind_annotate`: clang at work", large, peer, ours, 20)


def record_browser(path: Path) -> None:
    home = DATA / "chromium-home"
    categories = "toplevel,blink,blink.user_timing,devtools.timeline,v8,disabled-by-default-v8.cpu_profiler"
    quiet = ["--disable-background-networking", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"]
    tracing = [f"--trace-startup={categories}", "--trace-startup-format=json", "--trace-startup-duration=0"]
    browser = ["chromium", "--headless", "--no-sandbox", "--disable-gpu", f"--user-data-dir={home}", *quiet, *tracing]
    run([*browser, f"--trace-startup-file={path}", "--dump-dom", (INPUTS / "reflow.html").as_uri()])
    shutil.rmtree(home)


def write_repeats(trace: Path, copies: int, padded: bool, path: Path) -> None:
    """Each copy is other processes. Padding doubles the text, with arguments that say nothing."""
    events = json.loads(trace.read_bytes())["traceEvents"]
    padding = {"padding": "x" * (trace.stat().st_size // len(events))} if padded else {}
    with path.open("w") as out:
        out.write('{"traceEvents":[{"ph":"M"}')
        for copy in range(copies):
            for event in events:
                moved = event | padding | {"pid": event["pid"] + copy * 10_000_000}
                out.write(",\n" + json.dumps(moved, separators=(",", ":")))
        out.write("]}")


def import_anew(folder: Path, path: Path) -> Cost:
    for old in folder.glob("store.db*"):
        old.unlink()
    return run([PROFKIT, "import", "--db", folder / "store.db", path])


def measure_trace(folder: Path, tables: Tables) -> None:
    trace = cached("reflow.trace.json", record_browser)
    copies = -(-LEAST_BYTES // 9 // trace.stat().st_size)
    small, large, padded = (
        cached(f"reflow-{name}.json", partial(write_repeats, trace, copies * times, name == "padded"))
        for name, times in (("small", 1), ("large", 10), ("padded", 10))
    )
    require(total(large, "wall") == 10 * total(small, "wall"), "ten copies have ten times the time")
    ours = add_growth(tables, "`chrome-trace`", partial(import_anew, folder), small, large)
    megabytes = large.stat().st_size / 1e6
    result = f"{megabytes / ours.cpu_s:.0f} MB/s in CPU time, {megabytes / ours.wall_s:.0f} elapsed"
    met = verdict(megabytes / ours.cpu_s >= TRACE_MB_S)
    tables.speed.append(
        [f"import of Chromium's trace, {size(large)}", describe(ours), "", result, f"{TRACE_MB_S} MB/s: {met}"]
    )
    peak = import_anew(folder, padded).peak_mb
    tables.memory.append([size(large), f"{ours.peak_mb:.0f} MB", ""])
    tables.memory.append([size(padded), f"{peak:.0f} MB", verdict(peak <= ours.peak_mb * PADDED_MEMORY)])


def main() -> None:
    jobs = {"jfr": measure_jfr, "callgrind": measure_callgrind, "trace": measure_trace}
    if not set(sys.argv[1:]) <= set(jobs):
        sys.exit(__doc__)
    tables = Tables()
    with scratch() as folder:
        for name in sys.argv[1:] or jobs:
            jobs[name](Path(folder), tables)
    print_table(["Peer and input", "profkit", "Peer", "Result", "Target"], tables.speed)
    print_table(["Format", "Small", "Large", f"CPU time; target {MOST_GROWTH}x for 10x"], tables.growth)
    print_table(["Text of the same trace events", "Peak memory", "Target: no growth"], tables.memory)
    print(f"Load: {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main()
