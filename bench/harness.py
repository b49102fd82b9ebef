"""Shared by the benchmarks: timing commands beside their peers, and printing the table."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = Path(os.environ.get("PROFKIT_BUILD", ROOT / "build" / "release")).resolve()
PROFKIT = BUILD / "profkit"
# Generated inputs are kept here between runs.
DATA = Path(os.environ.get("PROFKIT_BENCH_DATA", ROOT / "build" / "bench")).resolve()

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Cost:
    wall_s: float
    cpu_s: float
    peak_mb: float

    def __add__(self, later: "Cost") -> "Cost":
        """The cost of one command after another."""
        return Cost(self.wall_s + later.wall_s, self.cpu_s + later.cpu_s, max(self.peak_mb, later.peak_mb))


def run(command: Command, stdout: Path | None = None, stdin: Path | None = None, cwd: Path | None = None) -> Cost:
    """Runs a command that must succeed. GNU time reads the peak: a child of this process would inherit ours."""
    with (
        open(stdin or os.devnull, "rb") as source,
        open(stdout or os.devnull, "wb") as sink,
        tempfile.TemporaryFile() as errors,
        tempfile.NamedTemporaryFile("r") as peak,
    ):
        timed: Command = ["/usr/bin/time", "-f", "%M", "-o", peak.name, *command]
        start = time.perf_counter()
        child = subprocess.Popen(timed, stdin=source, stdout=sink, stderr=errors, cwd=cwd)
        _, status, usage = os.wait4(child.pid, 0)
        wall_s = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode:
            errors.seek(0)
            sys.exit(f"{' '.join(map(str, command))} failed:\n{errors.read().decode(errors='replace')}")
        return Cost(wall_s, usage.ru_utime + usage.ru_stime, int(peak.read()) * 1024 / 1e6)


def alternate(jobs: Mapping[str, Callable[[], Cost]], rounds: int = 5) -> dict[str, Cost]:
    """Runs the jobs in turn, so that drift hits all alike. Gives median times and the highest peak."""
    costs: dict[str, list[Cost]] = {name: [] for name in jobs}
    for _ in range(rounds):
        for name, job in jobs.items():
            costs[name].append(job())
    return {
        name: Cost(
            statistics.median(c.wall_s for c in runs),
            statistics.median(c.cpu_s for c in runs),
            max(c.peak_mb for c in runs),
        )
        for name, runs in costs.items()
    }


def scratch() -> tempfile.TemporaryDirectory[str]:
    DATA.mkdir(parents=True, exist_ok=True)
    return tempfile.TemporaryDirectory(dir=DATA)


def synthetic_profile(stacks: int = 200_000) -> tuple[Path, Path]:
    """The folded and the pprof form of one generated profile. The default is "the large profile"."""
    stem = DATA / ("large" if stacks == 200_000 else f"stacks-{stacks}")
    folded, pprof = stem.with_suffix(".folded"), stem.with_suffix(".pb.gz")
    if not folded.exists():
        DATA.mkdir(parents=True, exist_ok=True)
        run([sys.executable, ROOT / "bench" / "inputs" / "make_profile.py", stem, f"--stacks={stacks}"])
    return folded, pprof


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """As Markdown, ready for docs/performance.md."""
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(row) + " |")
    print(flush=True)
