#!/usr/bin/env python3
"""Import and time queries on a heaptrack file of 20 million allocations, beside heaptrack_print."""

import argparse
import functools
import subprocess
from collections.abc import Callable
from pathlib import Path

from harness import DATA, PROFKIT, ROOT, Cost, alternate, print_table, run, scratch, verdict

MOST_MB = 150


def recording() -> Path:
    path = DATA / "churn-2-10.heaptrack.zst"
    if not path.exists():
        with scratch() as folder:
            churn = Path(folder) / "churn"
            run(["cc", "-O2", "-g", "-pthread", ROOT / "bench" / "inputs" / "churn.c", "-o", churn])
            run(["heaptrack", "-o", Path(folder) / "out", churn, "2", "10"])
            (Path(folder) / "out.zst").rename(path)
    return path


def import_afresh(store: Path, source: Path) -> Cost:
    store.unlink(missing_ok=True)
    return run([PROFKIT, "import", f"--db={store}", source])


def queries(store: Path, folder: Path) -> dict[str, Callable[[], Cost]]:
    """The window is the middle of the run, off the checkpoints' grid."""
    sql = [str(PROFKIT), "sql", f"--db={store}", "--format=csv", "SELECT duration_ns FROM profiles"]
    duration = int(subprocess.run(sql, check=True, capture_output=True, text=True).stdout.split()[-1])
    window = [f"--from={duration * 137 // 1000}ns", f"--to={duration * 871 // 1000}ns"]
    chart = ["-o", str(folder / "chart.svg")]
    commands = {
        "top --by=peak": ["top", "--by=peak"],
        "top --by=peak, in a window": ["top", "--by=peak", *window],
        "top --by=growth, in a window": ["top", "--by=growth", *window],
        "top --by=bytes, in a window": ["top", "--by=bytes", *window],
        "timeline": ["timeline", *chart],
        "timeline --by=bytes": ["timeline", "--by=bytes", *chart],
        "info": ["info"],
    }
    return {name: functools.partial(run, [PROFKIT, *words, f"--db={store}"]) for name, words in commands.items()}


def tenfold(source: Path, target: Path) -> None:
    """The recording, and then its events nine more times."""
    script = """zstd -dc "$1" | grep '^[-+] ' | zstd -q -1 > "$2.events"
        cat "$1" > "$2"; for _ in 1 2 3 4 5 6 7 8 9; do cat "$2.events" >> "$2"; done; rm "$2.events" """
    run(["sh", "-ec", script, "sh", source, target])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--skip-tenfold", action="store_true", help="it needs 4 GB of disk")
    args = parser.parse_args()
    source = recording()
    with scratch() as name:
        folder = Path(name)
        store = folder / "profkit.db"
        import_afresh(store, source)
        jobs: dict[str, Callable[[], Cost]] = {
            "heaptrack_print": lambda: run(["heaptrack_print", source]),
            "import": lambda: import_afresh(store, source),
        }
        costs = alternate(jobs | queries(store, folder), args.rounds)
        peer = costs.pop("heaptrack_print")
        rows = [["`heaptrack_print`", f"{peer.wall_s:.2f} s", f"{peer.cpu_s:.2f} s", f"{peer.peak_mb:.0f} MB", "", ""]]
        for job, cost in costs.items():
            ratio, target = peer.wall_s / cost.wall_s, 2 if job == "import" else 20
            figures = [f"{cost.wall_s:.2f} s", f"{cost.cpu_s:.2f} s", f"{cost.peak_mb:.0f} MB", f"{ratio:.1f}x"]
            rows.append([f"`{job}`", *figures, f"{target}x: {verdict(ratio >= target and cost.peak_mb < MOST_MB)}"])
        print_table(["Work", "Time", "CPU time", "Memory", "Speed-up", "Target"], rows)

        share = store.stat().st_size / source.stat().st_size
        rows = [["store, as a multiple of the compressed input", f"{share:.2f}", f"2: {verdict(share <= 2)}"]]
        if not args.skip_tenfold:
            tenfold(source, folder / "tenfold.zst")
            peak_mb = import_afresh(store, folder / "tenfold.zst").peak_mb
            goal = f"{MOST_MB} MB: {verdict(peak_mb < MOST_MB)}"
            rows.append(["memory of `import` at ten times the events", f"{peak_mb:.0f} MB", goal])
        print_table(["Size", "Measured", "At most"], rows)


if __name__ == "__main__":
    main()
