#!/usr/bin/env python3
"""import, top and flame on the large profile, beside flamegraph.pl and pprof, and on ten times as many stacks."""

import argparse
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

from harness import PROFKIT, Cost, alternate, print_table, run, scratch, synthetic_profile, verdict

MOST_MB = 120
MOST_GROWTH = 12


def find_flamegraph() -> str:
    for name in ("flamegraph.pl", "flamegraph", "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"):
        if path := shutil.which(name) or (name if Path(name).is_absolute() and Path(name).exists() else None):
            return path
    sys.exit("flamegraph.pl was not found: run scripts/install-packages bench")


def import_then(report: str, profile: Path, store: Path) -> Cost:
    store.unlink(missing_ok=True)
    return run([PROFKIT, "import", profile, "--db", store]) + run([PROFKIT, report, "--db", store])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--no-scaling", action="store_true", help="skip the profile with 2 million stacks (2.6 GB)")
    args = parser.parse_args()
    folded, pprof = synthetic_profile()
    # The tool itself, without the start-up of `go`.
    peer = subprocess.run(["go", "tool", "-n", "pprof"], capture_output=True, text=True, check=True).stdout.strip()
    with scratch() as folder:
        store = Path(folder) / "bench.db"

        def ours(folded: Path, pprof: Path) -> dict[str, partial[Cost]]:
            return {
                "`import` folded, then `flame`": partial(import_then, "flame", folded, store),
                "`import` pprof, then `top`": partial(import_then, "top", pprof, store),
                "`top` on the stored run": partial(run, [PROFKIT, "top", "--db", store]),
            }

        jobs = ours(folded, pprof)
        peers = {
            "flamegraph.pl": partial(run, ["perl", find_flamegraph(), folded]),
            "pprof -top": partial(run, [peer, "-top", pprof]),
        }
        costs = alternate({**jobs, **peers}, args.rounds)
        rows = []
        for name, peer_name, target in zip(
            jobs, ("flamegraph.pl", "pprof -top", "pprof -top"), (30, 20, 80), strict=True
        ):
            own, other = costs[name], costs[peer_name]
            ratio = other.wall_s / own.wall_s
            rows.append(
                [
                    name,
                    f"{own.wall_s:.3f} s, {own.peak_mb:.0f} MB",
                    f"`{peer_name}`: {other.wall_s:.2f} s, {other.peak_mb:.0f} MB",
                    f"{ratio:.0f}×",
                    f"{target}×, {MOST_MB} MB: {verdict(ratio >= target and own.peak_mb < MOST_MB)}",
                ]
            )
        print_table(["Work", "profkit", "Peer", "Faster by", "Target"], rows)
        if args.no_scaling:
            return
        larger = {f"10× {name}": job for name, job in ours(*synthetic_profile(2_000_000)).items()}
        costs = alternate({**jobs, **larger}, args.rounds)
        rows = []
        for name in jobs:
            one, ten = costs[name], costs[f"10× {name}"]
            time, memory = ten.wall_s / one.wall_s, ten.peak_mb / one.peak_mb
            rows.append(
                [
                    name,
                    f"{ten.wall_s:.2f} s, {ten.peak_mb:.0f} MB",
                    f"{time:.1f}×",
                    f"{memory:.1f}×",
                    f"{MOST_GROWTH}×: {verdict(max(time, memory) <= MOST_GROWTH)}",
                ]
            )
        print_table(["With ten times the stacks", "profkit", "Time", "Memory", "Target"], rows)


if __name__ == "__main__":
    main()
