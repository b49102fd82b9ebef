#!/usr/bin/env python3
"""Import speed: the text of `perf script` beside perf writing it, and 1,000 pprof files beside `go tool pprof`.

Needs the Debian packages linux-perf, sqlite3 and golang-go, and permission to run `perf record`.
"""

import json
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

from harness import DATA, PROFKIT, ROOT, Command, Cost, alternate, print_table, run, scratch, verdict

INPUTS = ROOT / "bench" / "inputs"
LEAST_SAMPLES = 50_000
FILES = 1000
SPEEDUP = 5
# Ten times the files may take this much more memory, and still count as not growing.
GROWTH = 1.25

Row = list[str]


def import_anew(folder: Path, *files: Path) -> Cost:
    for path in folder.glob("store.db*"):
        path.unlink()
    return run([PROFKIT, "import", "--db", folder / "store.db", "--name=run", *files])


def total(folder: Path, *arguments: str | Path) -> int:
    command: Command = [PROFKIT, "top", "--json", "--db", folder / "store.db", *arguments]
    return int(json.loads(subprocess.check_output(command))["total"])


def speed_row(job: str, costs: dict[str, Cost]) -> Row:
    ours, peer = costs["profkit"], costs["peer"]
    ratio = peer.wall_s / ours.wall_s
    figures = [f"{cost.wall_s:.3f} s, {cost.cpu_s:.3f} s CPU, {cost.peak_mb:.0f} MB" for cost in (ours, peer)]
    return [job, *figures, f"{ratio:.1f}x", f"{SPEEDUP}x: {verdict(ratio >= SPEEDUP)}"]


def recording(name: str, options: list[str], workload: list[str]) -> Path:
    path = DATA / f"{name}.perf.data"
    if not path.exists():
        draft = path.with_suffix(".draft")
        run(["perf", "record", "-N", "-e", "cpu-clock", "-c", "50000", *options, "-o", draft, "--", *workload])
        draft.rename(path)
    return path


def perf_row(folder: Path, job: str, data: Path) -> Row:
    text = folder / "out.perf"

    def write_text() -> Cost:
        # ext4 flushes a file that was overwritten, and the next sync, which is the import's, would wait for that.
        text.unlink(missing_ok=True)
        return run(["perf", "script", "-i", data], stdout=text)

    costs = alternate({"peer": write_text, "profkit": partial(import_anew, folder, text)})
    samples = text.read_bytes().count(b" cpu-clock")
    if samples < LEAST_SAMPLES or total(folder, "--by=samples") != samples:
        sys.exit(f"{data} has {samples} samples: too few, or not what was imported")
    return speed_row(f"`perf script`, {job}: {samples:,} samples, {text.stat().st_size / 1e6:.0f} MB", costs)


def perf_rows(folder: Path) -> list[Row]:
    service = [str(fleet_program()), "spin", "4s"]
    database = ["sh", "-c", 'for _ in 1 2 3; do sqlite3 :memory: < "$0"; done', str(INPUTS / "workload.sql")]
    return [
        perf_row(folder, "call graphs", recording("graphs", ["-g"], service)),
        perf_row(folder, "no call graphs", recording("flat", [], service)),
        perf_row(folder, "stripped binary", recording("stripped", ["-g"], database)),
    ]


def fleet_program() -> Path:
    program = DATA / "fleet"
    if not program.exists():
        run(["go", "build", "-o", program, INPUTS / "fleet.go"])
    return program


def fleet_files() -> list[Path]:
    folder = DATA / "fleet-profiles"
    if not folder.exists():
        draft = folder.with_suffix(".draft")
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir()
        run([fleet_program(), "profiles", draft, str(FILES)])
        draft.rename(folder)
    return sorted(folder.iterdir())


def merge_rows(folder: Path) -> tuple[Row, list[Row]]:
    files, merged = fleet_files(), folder / "merged.pb.gz"
    peer = partial(run, ["go", "tool", "pprof", "-proto", "-symbolize=none", "-output", merged, *files])
    costs = alternate({"peer": peer, "profkit": partial(import_anew, folder, *files)}, rounds=3)
    if total(folder, "--by=bytes") != total(folder, "--by=bytes", merged):
        sys.exit("the merged totals differ")
    megabytes = sum(file.stat().st_size for file in files) / 1e6
    # The profiles are cumulative, so the last ones hold every stack, and only the number of files differs.
    tenth = files[-FILES // 10 :]
    few, peak = import_anew(folder, *tenth).peak_mb, costs["profkit"].peak_mb
    memory = [
        [f"the last {len(tenth)}", f"{few:.1f} MB", ""],
        [f"all {FILES:,}", f"{peak:.1f} MB", f"{peak / few:.2f}x: {verdict(peak / few <= GROWTH)}"],
    ]
    return speed_row(f"`go tool pprof -proto`: {FILES:,} files, {megabytes:.0f} MB", costs), memory


def main() -> None:
    with scratch() as name:
        rows = perf_rows(Path(name))
        merge, memory = merge_rows(Path(name))
    print_table(["Peer and input", "profkit import", "Peer", "Faster by", "Target"], [*rows, merge])
    print_table(["pprof files merged", "Peak memory", "Target: no growth"], memory)


if __name__ == "__main__":
    main()
