"""What recording from outside costs and finds, beside the native run and perf."""

import json
import statistics
import subprocess
from pathlib import Path

from attach import ask, compile_helper, hear, started
from harness import PROFKIT, Command, print_table, run, scratch, verdict

from sampler import CLOSE_ROUNDS, INPUTS, ONE_CORE, recorded, together

SQLITE = ["sqlite3", ":memory:"]
WORKLOAD = INPUTS / "workload.sql"
WAYS = {"perf events": "nothing", "perf events, unprivileged": "capabilities", "ptrace": "perf"}


def share_reaching(recording: Path, function: str) -> float:
    """Of the time that has a stack."""
    listing = subprocess.check_output([PROFKIT, "top", recording, "--by=cpu", "--limit=0", "--format=json"])
    report = json.loads(listing)
    rows = {row["name"]: row for row in report["rows"]}
    stackless = sum(rows[name]["self"] for name in ("[kernel]", "[unseen]") if name in rows)
    return float(rows[function]["cum"] / (report["total"] - stackless))


def sampling_rows(way: str, confine: Command, perf_bytes: int, folder: Path) -> list[list[str]]:
    added, _ = together([*confine, *SQLITE], [*confine, *recorded(folder, SQLITE, "--outside")], WORKLOAD, CLOSE_ROUNDS)
    size = (folder / "out.pkp").stat().st_size
    share = share_reaching(folder / "out.pkp", "sqlite3_step")
    return [
        [way, "added CPU time, with profkit's own", f"{added:+.1%}", f"at most 3%: {verdict(added <= 0.03)}"],
        [way, "stacks that reach `sqlite3_step`", f"{share:.1%}", f"over 95%: {verdict(share > 0.95)}"],
        [
            way,
            "file, beside `perf record --call-graph dwarf`",
            f"{size / 1e3:.0f} kB to {perf_bytes / 1e3:.0f} kB: 1/{perf_bytes / size:.0f}",
            f"under 1/20: {verdict(size < perf_bytes / 20)}",
        ],
    ]


def aftermath_row(folder: Path) -> list[str]:
    """Three copies of a loop share one core. One has had the sampler, and the two others show the noise."""
    run(["cc", "-O2", INPUTS / "allocator.c", "-o", folder / "allocator"])
    loop: Command = [*ONE_CORE, folder / "allocator"]
    with started(loop) as visited, started(loop) as untouched, started(loop) as twin:
        copies = [visited, untouched, twin]
        for copy in copies:
            hear(copy)
            ask(copy)
        run([PROFKIT, "record", f"--pid={visited.pid}", "--heap", "--duration=100ms", "-o", folder / "out.pkp"])
        rounds = []
        for _ in range(CLOSE_ROUNDS):
            for copy in copies:
                print(file=copy.stdin, flush=True)
            rounds.append([float(hear(copy)) for copy in copies])
    added, noise = (statistics.median(times[i] / times[1] - 1 for times in rounds) for i in (0, 2))
    return [
        "`--heap`, once it has ended",
        "added CPU time of `malloc` and `free`",
        f"{added:+.1%}",
        f"twin: {noise:+.1%}",
    ]


def main() -> None:
    with scratch() as name:
        folder = Path(name)
        confine = compile_helper(folder, "outside_confine")
        perf: Command = ["perf", "record", "-N", "-F", "100", "--call-graph", "dwarf", "-o", folder / "perf.data"]
        run([*perf, *SQLITE], stdin=WORKLOAD)
        perf_bytes = (folder / "perf.data").stat().st_size
        rows = [row for way, how in WAYS.items() for row in sampling_rows(way, [confine, how], perf_bytes, folder)]
        print_table(["Way", "What", "Measured", "Target"], [*rows, aftermath_row(folder)])


if __name__ == "__main__":
    main()
