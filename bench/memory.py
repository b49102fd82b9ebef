#!/usr/bin/env python3
"""Import and time queries on a heaptrack file of 20 million allocations, beside heaptrack_print, and every command on
ten times as many."""

import argparse
import re
import shlex
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path

from harness import DATA, PROFKIT, ROOT, Cost, alternate, print_table, run, scratch, verdict

MOST_MB = 150

# The times are in the middle of the run, off the checkpoints' grid. A {moment} is as long at either size.
TARGETED = [
    "top --by=peak",
    "top --by=peak {window}",
    "top --by=growth {window}",
    "top --by=bytes {window}",
    "timeline",
    "timeline --by=bytes",
    "info",
]
OTHERS = [
    "top --by=live",
    "top --by=bytes",
    "top --by=growth",
    "top --by=live {at}",
    "top --by=live --at=peak",
    "top --by=temporary {window}",
    "top --group=lifetime",
    "top --group=size {window}",
    "tree --by=peak {window}",
    "flame",
    "flame --by=growth {window}",
    "timeline {window}",
    "timeline --group=size",
    "timeline --group=lifetime --by=allocs",
    "timeline --by=live-objects",
    "timeline --min-size=1024",
    "hist",
    "hist --group=lifetime {window}",
    "diff run run",
    "diff run run --by=peak {window}",
    "report",
    "export --format=pprof",
    "export --format=pprof {window}",
    "export --format=folded --by=peak",
    "sql 'SELECT kind, sum(weight) FROM events WHERE {moment} GROUP BY 1'",
    "runs",
]


def recording() -> Path:
    path = DATA / "churn-2-10.heaptrack.zst"
    if not path.exists():
        with scratch() as folder:
            churn = Path(folder) / "churn"
            run(["cc", "-O2", "-g", "-pthread", ROOT / "bench" / "inputs" / "churn.c", "-o", churn])
            run(["heaptrack", "-o", Path(folder) / "out", churn, "2", "10"])
            (Path(folder) / "out.zst").rename(path)
    return path


def tenfold_recording() -> Path:
    """The recording, and then its events nine more times while its clock goes on."""
    path = DATA / "churn-2-10-tenfold.heaptrack.zst"
    if path.exists():
        return path
    whole = subprocess.run(["zstd", "-dc", recording()], check=True, capture_output=True).stdout
    pieces = re.split(rb"\nc ([0-9a-f]+)", re.sub(rb"\n[^-+cR\n][^\n]*", b"", whole[whole.index(b"\n") :]))
    times = [int(time, 16) for time in pieces[1::2]]
    with scratch() as folder:
        draft = Path(folder) / "draft"
        with subprocess.Popen(["zstd", "-q", "-1", "-o", draft], stdin=subprocess.PIPE) as zstd:
            assert zstd.stdin
            zstd.stdin.write(whole)
            for turn in range(1, 10):
                zstd.stdin.write(pieces[0])
                for time, events in zip(times, pieces[2::2], strict=True):
                    zstd.stdin.writelines([b"\nc %x" % (time + turn * times[-1]), events])
        if zstd.returncode:
            raise subprocess.CalledProcessError(zstd.returncode, "zstd")
        draft.rename(path)
    return path


def import_afresh(store: Path, source: Path) -> Cost:
    store.unlink(missing_ok=True)
    return run([PROFKIT, "import", "--name=run", f"--db={store}", source])


def queries(store: Path, commands: list[str]) -> dict[str, Callable[[], Cost]]:
    sql = [str(PROFKIT), "sql", f"--db={store}", "--format=csv", "SELECT duration_ns FROM profiles"]
    duration = int(subprocess.run(sql, check=True, capture_output=True, text=True).stdout.split()[-1])
    start, end = duration * 137 // 1000, duration * 871 // 1000
    times = {
        "window": f"--from={start}ns --to={end}ns",
        "at": f"--at={end}ns",
        "moment": f"time_ns >= {end} AND time_ns < {end + 100_000_000}",
    }
    return {c: partial(run, [PROFKIT, *shlex.split(c.format(**times)), f"--db={store}"]) for c in commands}


def beside_the_peer(store: Path, rounds: int) -> None:
    source = recording()
    import_afresh(store, source)
    jobs: dict[str, Callable[[], Cost]] = {
        "heaptrack_print": partial(run, ["heaptrack_print", source]),
        "import": partial(import_afresh, store, source),
    }
    costs = alternate(jobs | queries(store, TARGETED), rounds)
    peer = costs.pop("heaptrack_print")
    rows = [["`heaptrack_print`", f"{peer.wall_s:.2f} s", f"{peer.cpu_s:.2f} s", f"{peer.peak_mb:.0f} MB", "", ""]]
    for job, cost in costs.items():
        ratio, target = peer.wall_s / cost.wall_s, 2 if job == "import" else 20
        figures = [f"{cost.wall_s:.2f} s", f"{cost.cpu_s:.2f} s", f"{cost.peak_mb:.0f} MB", f"{ratio:.1f}×"]
        rows.append([f"`{job}`", *figures, f"{target}×: {verdict(ratio >= target and cost.peak_mb < MOST_MB)}"])
    print_table(["Work", "Time", "CPU time", "Memory", "Speed-up", "Target"], rows)
    share = store.stat().st_size / source.stat().st_size
    row = ["store, as a multiple of the compressed input", f"{share:.2f}", f"2: {verdict(share <= 2)}"]
    print_table(["Size", "Measured", "At most"], [row])


def at_both_sizes(stores: list[Path], rounds: int) -> None:
    """`import` and `rm` are timed once."""
    sources = [recording(), tenfold_recording()]
    costs = {"import": [import_afresh(store, source) for store, source in zip(stores, sources, strict=True)]}
    usual, tenfold = (queries(store, TARGETED + OTHERS) for store in stores)
    for command in usual:
        costs[command] = list(alternate({"usual": usual[command], "tenfold": tenfold[command]}, rounds).values())
    costs["rm"] = [run([PROFKIT, "rm", "run", f"--db={store}"]) for store in stores]
    rows = []
    for command, (one, ten) in costs.items():
        cells = [f"{cost.wall_s:.3f} s, {cost.peak_mb:.0f} MB" for cost in (one, ten)]
        rows.append([f"`{command}`", *cells, f"{ten.wall_s / one.wall_s:.1f}×", f"{ten.peak_mb / one.peak_mb:.1f}×"])
    print_table(["Command", "20 million allocations", "200 million", "Time", "Memory"], rows)
    peak_mb = costs["import"][1].peak_mb
    goal = f"{MOST_MB} MB: {verdict(peak_mb < MOST_MB)}"
    print_table(
        ["Size", "Measured", "At most"], [["memory of `import` at ten times the events", f"{peak_mb:.0f} MB", goal]]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--skip-tenfold", action="store_true", help="it needs 5 GB of disk")
    args = parser.parse_args()
    with scratch() as name:
        stores = [Path(name) / "usual.db", Path(name) / "tenfold.db"]
        beside_the_peer(stores[0], args.rounds)
        if not args.skip_tenfold:
            at_both_sizes(stores, args.rounds)


if __name__ == "__main__":
    main()
