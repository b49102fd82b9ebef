"""How often `profkit compare` is right about real programs whose true change is known.

Meant for a noisy machine. docs/diff.md has the results of --trials=100, which takes about 20 minutes of CPU time.
Ctrl-C shows the results so far.
"""

import argparse
import contextlib
import json
import statistics
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from harness import PROFKIT, ROOT, print_table, scratch, verdict

BUILDS: dict[str, list[str]] = {"ledger": [], "ledger-slower": ["-DSLOWER"], "ledger-greedier": ["-DGREEDIER"]}


@dataclass(frozen=True)
class Trial:
    title: str
    new_build: str
    workload: str
    options: tuple[str, ...]
    culprit: str | None = None  # the function that was changed
    least_percent: int = 90  # of the trials that must be right


@dataclass(frozen=True)
class Outcome:
    status: int
    first_row: str
    cause: str | None
    row_flagged: bool
    repeats: int


SAME_CPU = ("--cpu", "--by=cpu", "--fail-over=10%")
SLOWER = ("--cpu", "--by=cpu", "--fail-over=5%")
TRIALS = [
    Trial("same binary, sampled heap", "ledger", "heap", ("--heap", "--by=bytes", "--fail-over=10%")),
    Trial(
        "+5% bytes at one site, sampled heap",
        "ledger-greedier",
        "heap",
        ("--heap", "--by=bytes", "--fail-over=2%"),
        "print_receipts",
        95,
    ),
    Trial("same binary, CPU", "ledger", "cpu", SAME_CPU),
    Trial("same binary, CPU, --together", "ledger", "cpu", (*SAME_CPU, "--together")),
    Trial("+20% CPU in one function", "ledger-slower", "cpu", SLOWER, "audit_totals"),
    Trial("+20% CPU in one function, --together", "ledger-slower", "cpu", (*SLOWER, "--together"), "audit_totals"),
]


def attempt(trial: Trial, folder: Path) -> Outcome:
    commands = [f"./ledger {trial.workload}", f"./{trial.new_build} {trial.workload}"]
    options = ["--db=trials.db", "--name=trial", "--replace", "--json", "--limit=0", *trial.options]
    done = subprocess.run([str(PROFKIT), "compare", *commands, *options], cwd=folder, capture_output=True, text=True)
    if done.returncode not in (0, 1, 3):
        sys.exit(f"{trial.title}: exit {done.returncode}\n{done.stderr}")
    diff = json.loads(done.stdout)
    flagged = any(row[key] in ("regressed", "improved") for row in diff["rows"] for key in ("verdict", "cum_verdict"))
    return Outcome(done.returncode, diff["rows"][0]["name"], diff["cause"], flagged, diff["base"]["profiles"])


def summarize(trial: Trial, outcomes: list[Outcome]) -> list[str]:
    exits = {status: sum(o.status == status for o in outcomes) for status in (0, 1, 3)}
    percent = 100 / len(outcomes)
    if trial.culprit:
        caught = sum(o.status == 1 and o.first_row == trial.culprit for o in outcomes)
        named = sum(o.cause == trial.culprit for o in outcomes)
        misnamed = sum(o.cause not in (None, trial.culprit) for o in outcomes)
        rows = f"exit 1 with the culprit first in {caught}; it is the cause in {named}, another in {misnamed}"
        met = caught * percent >= trial.least_percent
    else:
        flagged = sum(o.row_flagged for o in outcomes)
        rows = f"some row flagged in {flagged}"
        met = exits[0] * percent >= trial.least_percent and exits[1] * percent <= 1 and flagged * percent <= 9
    repeats = f"{statistics.mean(o.repeats for o in outcomes):.1f}"
    return [trial.title, *[str(count) for count in exits.values()], rows, repeats, verdict(met)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=10, help="for each row")
    parser.add_argument("--match", default="", help="only the rows whose title holds this text")
    args = parser.parse_args()
    outcomes: dict[Trial, list[Outcome]] = {trial: [] for trial in TRIALS if args.match in trial.title}
    with scratch() as name, contextlib.suppress(KeyboardInterrupt):
        folder = Path(name)
        for build, flags in BUILDS.items():
            source = ROOT / "bench" / "inputs" / "ledger.c"
            subprocess.run(["cc", "-O2", "-g", *flags, str(source), "-o", str(folder / build)], check=True)
        # Round by round, so that every row meets the same noise.
        for done in range(args.trials):
            for trial, results in outcomes.items():
                results.append(attempt(trial, folder))
            print(f"{done + 1} of {args.trials}", file=sys.stderr, flush=True)
    print_table(
        ["Trial", "Exit 0", "Exit 1", "Exit 3", "Rows", "Mean repeats", "Target"],
        [summarize(trial, results) for trial, results in outcomes.items() if results],
    )


if __name__ == "__main__":
    main()
