"""How often `profkit trend` is right about seeded histories whose truth is known, and what it costs over 1,000 runs."""

import argparse
import json
import random
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import PROFKIT, alternate, print_table, run, scratch, synthetic_profile, verdict

SHARES = {"read": 0.3, "parse": 0.2, "check": 0.15, "sort": 0.15, "hash": 0.1, "write": 0.1}
Report = dict[str, Any]


@dataclass(frozen=True)
class History:
    title: str
    runs: int = 40
    noise: float = 0.03  # of the total
    is_shared: bool = True  # by all functions, as a busy machine's is; otherwise each has its own
    correlation: float = 0
    outliers: float = 0.05  # the share of runs that are 15% to 50% slower
    step: float = 0
    is_spread: bool = False  # the step is in all functions
    drift: float = 0
    target: int | None = None  # in percent: at most for alarms, and at least for steps


HISTORIES = [
    History("steady", target=2),
    History("steady, each function's own noise", is_shared=False, target=2),
    History("steady, 15% outliers", outliers=0.15),
    History("steady, neighbours correlated by 0.5", correlation=0.5),
    History("steady, 8 runs", runs=8),
    History("8% step", step=0.08, target=90),
    History("8% step, each function's own noise", is_shared=False, step=0.08, target=90),
    History("8% step, 10% outliers", step=0.08, outliers=0.1),
    History("8% step in all functions", step=0.08, is_spread=True),
    History("5% step", step=0.05),
    History("15% drift", drift=0.15),
]


def write_history(history: History, rng: random.Random, folder: Path) -> tuple[list[Path], int, str]:
    """The files, the index of the first one after the step, and the function that has it."""
    at, culprit = rng.randint(history.runs // 5, history.runs * 4 // 5), rng.choice(list(SHARES))
    own_noise = 0.02 if history.is_shared else history.noise / sum(share**2 for share in SHARES.values()) ** 0.5
    files, load = [], rng.gauss(0, 1)
    for index in range(history.runs):
        load = history.correlation * load + (1 - history.correlation**2) ** 0.5 * rng.gauss(0, 1)
        factor = 1 + history.noise * load * history.is_shared
        factor *= rng.uniform(1.15, 1.5) if rng.random() < history.outliers else 1
        added = history.step * (index >= at) + history.drift * index / (history.runs - 1)
        lines = []
        for name, share in SHARES.items():
            weight = share * rng.gauss(1, own_noise) + added * (share if history.is_spread else name == culprit)
            lines.append(f"main;{name} {round(1e9 * weight * factor)}\n")
        files.append(folder / f"r{index}.folded")
        files[-1].write_text("".join(lines))
    return files, at, culprit


def profkit(store: Path, *args: str | Path) -> str:
    return subprocess.run([PROFKIT, *args, f"--db={store}"], check=True, capture_output=True, text=True).stdout


def index_of(name: str) -> int:
    return int(name.removeprefix("r"))


def try_history(history: History, trials: int, folder: Path) -> list[str]:
    right = in_range = covered = 0
    for seed in range(trials):
        files, at, culprit = write_history(history, random.Random(f"{history.title} {seed}"), folder)
        store = folder / "trial.db"
        store.unlink(missing_ok=True)
        profkit(store, "import", "--measure=cpu:ns", *files)
        report: Report = json.loads(profkit(store, "trend", "--json"))
        changes, drifts = report["changes"], report["drifts"]
        if history.drift:
            right += bool(drifts) and not changes
        elif not history.step:
            right += bool(changes or drifts)
        elif len(changes) == 1:
            change = changes[0]
            is_named = change["uniform"] if history.is_spread else change["rows"][0]["name"] == culprit
            right += abs(index_of(change["run"]) - at) <= 1 and is_named
            in_range += index_of(change["earliest"]) <= at <= index_of(change["latest"])
            covered += change["low"] <= history.step * 1e9 <= change["high"]
    what = "called drift" if history.drift else "placed and named" if history.step else "false alarms"
    target = ""
    if history.target is not None:
        met = right * 100 >= history.target * trials if history.step else right * 100 <= history.target * trials
        target = f"{'at least' if history.step else 'at most'} {history.target}%: {verdict(met)}"
    extras = [f"{100 * count / trials:.1f}%" if history.step else "" for count in (in_range, covered)]
    return [history.title, f"{100 * right / trials:.1f}% {what}", *extras, target]


def time_history(stacks: int, folder: Path) -> list[str]:
    """1,000 runs of one generated profile, with 3% noise and one step."""
    rng, store = random.Random(1), folder / f"cost-{stacks}.db"
    text = synthetic_profile(stacks)[0].read_text()
    total = sum(int(line.rsplit(" ", 1)[1]) for line in text.splitlines())
    for first in range(0, 1000, 50):
        files = [folder / f"c{index}.folded" for index in range(50)]
        for file in files:
            file.write_text(f"{text}main;step {round(total * (rng.gauss(0.3, 0.03) + 0.1 * (first >= 600)))}\n")
        profkit(store, "import", *files)

    def job(command: str) -> Callable[[], Any]:
        return lambda: run([PROFKIT, command, f"--db={store}"])

    costs = alternate({"top": job("top"), "trend": job("trend")})
    ratio = costs["trend"].cpu_s / costs["top"].cpu_s
    times = [f"{cost.cpu_s * 1000:.1f} ms" for cost in costs.values()]
    return [f"{stacks:,}", *times, f"{ratio:.0f}", f"at most 100: {verdict(ratio <= 100)}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--only", choices=["trials", "cost"])
    args = parser.parse_args()
    with scratch() as name:
        if args.only != "cost":
            rows = [try_history(history, args.trials, Path(name)) for history in HISTORIES]
            print_table(["History", "Result", "Range holds the run", "Interval holds the size", "Target"], rows)
        if args.only != "trials":
            rows = [time_history(stacks, Path(name)) for stacks in (100, 5000)]
            print_table(["Stacks in each of 1,000 runs", "`top`, CPU", "`trend`, CPU", "Ratio", "Target"], rows)


if __name__ == "__main__":
    main()
