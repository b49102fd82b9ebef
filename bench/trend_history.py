"""`profkit trend` on a real history: 40 of this repository's commits, each built and recorded once, in their order.

The workload reads a pprof file. The reference for each commit is `compare --together` against its parent,
which cancels the machine's noise. A second history has the exact bytes that each commit allocates.
"""

import argparse
import json
import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

from harness import DATA, PROFKIT, ROOT, print_table, synthetic_profile

FOLDER = DATA / "history"
STORE = FOLDER / "history.db"
LEAST_PERCENT = 5
WORKLOADS = {"import": "import --replace --name=run", "stacks": "top --group=stack"}


def output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def build(commit: str) -> Path:
    """Without optimization, which builds in a fraction of the time. The programs are kept."""
    program, source, tree = FOLDER / commit / "profkit", FOLDER / "source", FOLDER / "tree"
    if program.exists():
        return program
    if not source.exists():
        output("git", "clone", "--shared", "--no-checkout", ROOT, source)
    output("git", "-C", source, "checkout", "--force", commit)
    if not tree.exists():
        output("cmake", "-GNinja", "-S", source, "-B", tree, "-DCMAKE_BUILD_TYPE=None", "-DCMAKE_C_FLAGS=-O0 -g1")
    output("ninja", "-C", tree, "-j1", "profkit")
    program.parent.mkdir()
    shutil.copy(tree / "profkit", program)
    return program


def workload(name: str, commit: str) -> str:
    return f"{build(commit)} {WORKLOADS[name]} --db={FOLDER / commit / 'work.db'} {synthetic_profile(10_000)[1]}"


def reference(name: str, parent: str, commit: str) -> Any:
    options = ["--by=cpu", "--cpu", "--together", "--repeat=4", "--json", "--replace", "--name=pair"]
    pair = workload(name, parent), workload(name, commit)
    return json.loads(output(PROFKIT, "compare", *pair, *options, f"--db={FOLDER / 'pair.db'}"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--last", default="283a2d4", help="the newest commit")
    parser.add_argument("--workload", choices=WORKLOADS, default="stacks")
    args = parser.parse_args()
    commits = output(
        "git", "-C", ROOT, "log", "--first-parent", "--reverse", "-40", "--format=%h", args.last, "--", "src"
    ).split()
    FOLDER.mkdir(parents=True, exist_ok=True)
    STORE.unlink(missing_ok=True)
    for commit in commits:
        command = workload(args.workload, commit).split()
        output(*command)  # so that every recorded import replaces a run
        output(
            PROFKIT,
            "record",
            "--cpu=1000",
            f"--db={STORE}",
            f"--name={commit}",
            f"--tag=commit={commit}",
            "--",
            *command,
        )
    print(
        output(PROFKIT, "trend", f"--db={STORE}", "--limit=0"),
        f"Load: {os.getloadavg()[2]:.0f}\n",
        sep="\n",
        flush=True,
    )

    changes = {
        change["run"]: change for change in json.loads(output(PROFKIT, "trend", f"--db={STORE}", "--json"))["changes"]
    }
    rows = []
    for parent, commit in zip(commits, commits[1:], strict=False):
        truth, change = reference(args.workload, parent, commit), changes.get(commit)
        if change or (truth["verdict"] in ("regressed", "improved") and abs(truth["percent"]) >= LEAST_PERCENT):
            found = (
                f"{100 * change['delta'] / change['before']:+.0f}%, {change['rows'][0]['name']}"
                if change
                else "nothing"
            )
            rows.append([commit, f"{truth['percent']:+.0f}%, {truth['rows'][0]['name']}", found])
    print_table(["Commit", "`compare --together`", "`trend`"], rows)

    STORE.unlink()
    for commit in commits:
        command = workload(args.workload, commit).split()
        output(PROFKIT, "record", "--heap=exact", f"--db={STORE}", f"--name={commit}", "--", *command)
    print(output(PROFKIT, "trend", f"--db={STORE}", "--by=bytes"))


if __name__ == "__main__":
    main()
