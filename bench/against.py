#!/usr/bin/env python3
"""The imports and reports of this build beside those of another, such as the last release's."""

import argparse
import shlex
from functools import partial
from pathlib import Path

from harness import PROFKIT, Cost, alternate, print_table, run, scratch, synthetic_profile, verdict
from scale import REPORTS

SLOWER_AT_MOST = 1.1


def profkit(program: Path, store: Path, command: str) -> Cost:
    if command.startswith("import"):
        store = store.with_name("new.db")
        store.unlink(missing_ok=True)
    return run([program, *shlex.split(command), "--db", store], cwd=store.parent)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, help="the other build's profkit")
    parser.add_argument("commands", nargs="*", help="only these")
    parser.add_argument("--rounds", type=int, default=9)
    args = parser.parse_args()
    folded, pprof = synthetic_profile()
    commands = args.commands or [f"import {folded.name}", f"import {pprof.name}", "top", *REPORTS, "diff unlike new"]
    rows = []
    with scratch() as name:
        for profile in (folded, pprof):
            (Path(name) / profile.name).symlink_to(profile)
        stores = {args.other.resolve(): Path(name) / "other.db", PROFKIT: Path(name) / "this.db"}
        for program, store in stores.items():
            for side, profile in (("unlike", synthetic_profile(150_000)[1]), ("base", pprof), ("new", pprof)):
                run([program, "import", f"--name={side}", profile, "--db", store])
        for command in commands:
            jobs = {str(program): partial(profkit, program, store, command) for program, store in stores.items()}
            other, this = alternate(dict(jobs), args.rounds).values()
            ratio = this.wall_s / other.wall_s
            cells = [f"{cost.wall_s:.3f} s, {cost.cpu_s:.3f} s" for cost in (other, this)]
            rows.append([f"`{command}`", *cells, f"{ratio:.2f}×", verdict(ratio <= SLOWER_AT_MOST)])
    print_table(["Command", "Other: elapsed, CPU", "This", "Elapsed", "Target"], rows)


if __name__ == "__main__":
    main()
