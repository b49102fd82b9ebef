"""What recording costs, beside the native run, heaptrack, gperftools and jemalloc's profiler.

Small overheads are measured with both commands running at once on one core, where noise hits them alike.
"""

import os
import statistics
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from harness import PROFKIT, ROOT, Command, Cost, alternate, print_table, run, scratch, verdict

ROUNDS = 3
# One round is only good to about 1%, which is most of the smallest target.
CLOSE_ROUNDS = 11
INPUTS = ROOT / "bench" / "inputs"
ONE_CORE = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]


def together(base: Command, other: Command, stdin: Path | None, rounds: int = ROUNDS) -> tuple[float, float]:
    """The CPU time that `other` adds, as a share of `base`, and the megabytes that it adds to the peak."""
    pairs: list[tuple[Cost, Cost]] = []
    with ThreadPoolExecutor(2) as pool:
        for _ in range(rounds):
            if "-o" in other:  # or the recorder would pay for deleting the file of the round before
                Path(other[other.index("-o") + 1]).unlink(missing_ok=True)
            first, second = (pool.submit(run, [*ONE_CORE, *command], stdin=stdin) for command in (base, other))
            pairs.append((first.result(), second.result()))
    return (
        statistics.median(b.cpu_s / a.cpu_s - 1 for a, b in pairs),
        statistics.median(b.peak_mb - a.peak_mb for a, b in pairs),
    )


def recorded(folder: Path, command: Command, *options: str) -> Command:
    return [PROFKIT, "record", *options, "-o", folder / "out.pkp", "--", *command]


def sampling_rows(name: str, command: Command, stdin: Path | None, target: float, folder: Path) -> list[list[str]]:
    added, megabytes = together(command, recorded(folder, command), stdin, CLOSE_ROUNDS)
    gperftools = ["env", "LD_PRELOAD=libprofiler.so.0", f"CPUPROFILE={folder / 'out.prof'}", *command]
    jemalloc = ["env", "LD_PRELOAD=libjemalloc.so.2"]
    jemalloc_added, _ = together([*jemalloc, *command], [*jemalloc, "MALLOC_CONF=prof:true", *command], stdin)
    return [
        [name, "profkit, CPU and heap", f"{added:+.1%}", f"at most {target:.1%}: {verdict(added <= target)}"],
        [name, "profkit, peak memory", f"{megabytes:+.1f} MB", f"under 16 MB: {verdict(megabytes < 16)}"],
        [name, "gperftools, CPU only", f"{together(command, gperftools, stdin)[0]:+.1%}", ""],
        [name, "jemalloc's profiler, heap only, over jemalloc", f"{jemalloc_added:+.1%}", ""],
    ]


def exact_rows(name: str, command: Command, stdin: Path | None, folder: Path) -> list[list[str]]:
    """On one core for a steady figure, then unpinned, so that contention between threads counts."""
    recorders: list[Command] = [
        recorded(folder, command, "--heap=exact"),
        ["heaptrack", "-o", folder / "heaptrack", *command],
    ]
    jobs = {str(n): partial(run, c, stdin=stdin) for n, c in enumerate([command, *recorders])}
    costs = alternate(jobs, CLOSE_ROUNDS)
    native, *recording = (cost.cpu_s for cost in costs.values())
    methods = {
        "on one core": [together(command, recorder, stdin)[0] for recorder in recorders],
        "unpinned": [seconds / native - 1 for seconds in recording],
    }
    memory = [name, "profkit `--heap=exact`, peak memory", f"{costs['1'].peak_mb - costs['0'].peak_mb:+.1f} MB", ""]
    return [memory] + [
        [
            name,
            f"profkit `--heap=exact`, {method}",
            f"{ours:+.0%} to heaptrack's {theirs:+.0%}: {ours / theirs:.2f}",
            f"at most 0.33: {verdict(ours <= theirs / 3)}",
        ]
        for method, (ours, theirs) in methods.items()
    ]


def main() -> None:
    with scratch() as name:
        folder = Path(name)
        churn = folder / "churn"
        run(["cc", "-O2", "-g", "-pthread", INPUTS / "churn.c", "-o", churn])
        workloads: list[tuple[str, Command, Path | None, float]] = [
            ("workload.sql", ["sqlite3", ":memory:"], INPUTS / "workload.sql", 0.015),
            ("churn 2 10", [churn, "2", "10"], None, 0.12),
        ]
        rows = []
        for title, command, stdin, target in workloads:
            rows += sampling_rows(title, command, stdin, target, folder)
            rows += exact_rows(title, command, stdin, folder)
        print_table(["Work", "Recorder", "Added CPU time or memory", "Target"], rows)


if __name__ == "__main__":
    main()
