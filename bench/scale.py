#!/usr/bin/env python3
"""Every report on ten times the stacks, and on a store that holds a thousand other runs."""

import argparse
import shlex
from functools import partial
from pathlib import Path

from harness import PROFKIT, ROOT, Cost, alternate, print_table, run, scratch, synthetic_profile

REPORTS = [
    "top --focus=parse --hide=emit",
    "top --group=line",
    "top --group=stack",
    "tree",
    "tree --inverted",
    "callers main",
    "list main",
    "info",
    "flame",
    "flame --inverted",
    "flame --format=png",
    "flame --base=base",
    "diff base new",
    "report",
    "export --format=folded",
    "export --format=pprof",
    "export --format=speedscope",
    "sql 'SELECT max(cum) FROM functions'",
]
SMALL = ROOT / "tests" / "fixtures" / "corpus" / "pprof" / "postroom-heap.after.pb.gz"


def profkit(store: Path, command: str) -> Cost:
    return run([PROFKIT, *shlex.split(command), "--db", store], cwd=store.parent)


def compare(header: list[str], commands: list[str], first: Path, second: Path, rounds: int) -> None:
    rows = []
    for command in commands:
        costs = alternate({str(store): partial(profkit, store, command) for store in (first, second)}, rounds)
        one, other = costs.values()
        cells = [f"{cost.wall_s:.3f} s, {cost.peak_mb:.0f} MB" for cost in (one, other)]
        rows.append(
            [f"`{command}`", *cells, f"{other.wall_s / one.wall_s:.1f}×", f"{other.peak_mb / one.peak_mb:.1f}×"]
        )
    print_table(["Command", *header, "Time", "Memory"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    with scratch() as name:
        usual, tenfold, alone, crowded = (Path(name) / f"{n}.db" for n in range(4))
        for store, stacks in ((usual, 200_000), (tenfold, 2_000_000)):
            for side in ("base", "new"):
                run([PROFKIT, "import", f"--name={side}", synthetic_profile(stacks)[1], "--db", store])
        compare(["200,000 stacks", "2 million stacks"], REPORTS, usual, tenfold, rounds)
        run([PROFKIT, "import", *[SMALL] * 1000, "--db", crowded])
        for store in (alone, crowded):
            run([PROFKIT, "import", "--name=one", SMALL, "--db", store])
        (Path(name) / "small.pb.gz").symlink_to(SMALL)
        commands = ["top one", "flame one", "import --name=one --replace small.pb.gz", "runs"]
        compare(["1 run", "1,001 runs"], commands, alone, crowded, 5 * rounds)


if __name__ == "__main__":
    main()
