"""What recording costs a Python program, and whether it harms one: cpython.py [cost] [peak] [soak [PYTHON...]].

The soak runs CPython's own tests, by default on Debian's Python and on each of pyenv's that is supported. Its exit
status is 1 if a test fails only when it is recorded.
"""

import json
import os
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import Any

from harness import PROFKIT, ROOT, Command, print_table, run, scratch, verdict

from sampler import recorded, together

ROUNDS = 21
SYSTEM = "/usr/bin/python3"
JOB = ROOT / "bench" / "inputs" / "job.py"

# The job's heap is largest as `index` returns.
TRACED = """
import json, sys, tracemalloc
def look(frame, event, _):
    if event == "return" and frame.f_code.co_name == "index":
        peak, lines = tracemalloc.get_traced_memory()[1], tracemalloc.take_snapshot().statistics("lineno")
        print(json.dumps([peak, {str(line.traceback): line.size for line in lines if line.size > peak / 100}]))
        sys.exit()
tracemalloc.start()
sys.setprofile(look)
exec(compile(open(sys.argv[1]).read(), sys.argv[1], "exec"))
"""

# Those that make, switch, inspect and free frames, threads and allocators.
SOAKED = """generators coroutines asyncgen yield_from contextlib frame code exceptions scope sys_settrace sys_setprofile
    gc weakref thread threading_local fork1 tracemalloc""".split()
HIGHEST_RATES = {
    "sampled": ["--cpu=10000", "--wall=10000", "--heap=1K"],
    "exact": ["--cpu=10000", "--wall=10000", "--heap=exact"],
    "from outside": ["--outside", "--cpu=10000", "--wall=1000"],
}


def output(command: Command, folder: Path, check: bool = True) -> str:
    return subprocess.run(
        command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace", check=check
    ).stdout


def top(folder: Path, *options: str) -> Any:
    return json.loads(output([PROFKIT, "top", "out.pkp", "--json", "--limit=0", *options], folder))


def cost(folder: Path) -> None:
    job: Command = [SYSTEM, JOB]
    wrappers = folder / "wrappers.so"
    run(["cc", "-O2", "-shared", "-fPIC", "-D_GNU_SOURCE", JOB.with_name("python_wrappers.c"), "-o", wrappers])
    default, cpu, counting, gperftools = (
        together(job, command, None, ROUNDS)[0]
        for command in (
            recorded(folder, job),
            recorded(folder, job, "--cpu"),
            ["env", f"LD_PRELOAD={wrappers}", *job],
            ["env", "LD_PRELOAD=libprofiler.so.0", f"CPUPROFILE={folder / 'out.prof'}", *job],
        )
    )
    exact, megabytes = together(job, recorded(folder, job, "--heap=exact"), None, ROUNDS)
    traced, _ = together(job, [SYSTEM, "-X", "tracemalloc", JOB], None, 1)
    rows = [
        ["profkit, CPU and heap", f"{default:+.1%}", f"at most 5%: {verdict(default <= 0.05)}"],
        ["profkit `--cpu`", f"{cpu:+.1%}", ""],
        ["wrappers that only count objects", f"{counting:+.1%}", ""],
        ["gperftools, CPU only, native frames", f"{gperftools:+.1%}", ""],
        ["profkit `--heap=exact`", f"{exact + 1:.2f}×, {megabytes:+.0f} MB", f"under 2.5×: {verdict(exact < 1.5)}"],
        ["`tracemalloc`, one frame a block", f"{traced + 1:.2f}×", ""],
    ]
    print_table([f"Recorder, at a load of {os.getloadavg()[0]:.1f}", "CPU time of job.py", "Target"], rows)


def peak(folder: Path) -> None:
    total, lines = json.loads(output([SYSTEM, "-c", TRACED, JOB], folder))
    output(recorded(folder, [SYSTEM, JOB], "--heap=exact"), folder)
    report = top(folder, "--by=peak", "--group=line")
    ours: Counter[str] = Counter()
    for row in report["rows"]:
        ours[row["name"].split()[-1]] += row["self"]
    pairs = [("all", report["total"], total), *((Path(at).name, ours[at], size) for at, size in lines.items())]
    rows = [[at, f"{a:,}", f"{b:,}", f"{a / b - 1:+.1%}: {verdict(abs(a / b - 1) <= 0.05)}"] for at, a, b in pairs]
    print_table(["Bytes at the peak", "profkit", "`tracemalloc`", "Within 5%"], rows)


def run_tests(prefix: Command, python: str, folder: Path) -> tuple[int, set[str]]:
    """How many ran, and those that failed. After a crash fewer have run."""
    text = output([*prefix, python, "-m", "test", "-v", *(f"test_{name}" for name in SOAKED)], folder, check=False)
    failed = set(re.findall(r"^(?:FAIL|ERROR): (\w+)", text, re.M))
    return sum(map(int, re.findall(r"^Ran (\d+) tests?", text, re.M))), failed


def soak(folder: Path, pythons: list[str]) -> bool:
    rows, is_harmless = [], True
    for python in pythons:
        count, failed = run_tests([], python, folder)
        if not count:
            sys.exit(f"{python} does not have CPython's tests. Debian's are in libpython3-testsuite.")
        version = output([python, "--version"], folder).strip()
        for mode, options in HIGHEST_RATES.items():
            count_now, failed_now = run_tests(recorded(folder, [], *options), python, folder)
            report = top(folder, "--by=cpu", "--group=language")
            share = sum(row["cum"] for row in report["rows"] if row["name"] == "python") / report["total"]
            harmed = ", ".join(sorted(failed_now - failed))
            is_harmless &= count_now == count and not harmed
            rows.append([version, mode, f"{count_now} of {count}", harmed or "none", f"{share:.0%}"])
    print_table(["Interpreter", "Recording", "Tests run", "Fail only when recorded", "CPU under Python frames"], rows)
    return is_harmless


def main() -> None:
    parts = sys.argv[1:] or ["cost", "peak", "soak"]
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv")) / "versions"
    usual = [SYSTEM, *(str(path) for minor in range(9, 15) for path in pyenv.glob(f"3.{minor}.*[0-9]/bin/python"))]
    with scratch() as name:
        if "cost" in parts:
            cost(Path(name))
        if "peak" in parts:
            peak(Path(name))
        if "soak" in parts and not soak(Path(name), parts[parts.index("soak") + 1 :] or usual):
            sys.exit(1)


if __name__ == "__main__":
    main()
