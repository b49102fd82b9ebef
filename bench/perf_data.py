"""Importing a perf.data with DWARF stacks, beside `perf script --no-inline` printing the same file."""

import json
import subprocess
import sys
from pathlib import Path

from harness import DATA, PROFKIT, ROOT, Cost, alternate, print_table, run, scratch, verdict

SPEEDUP = 3
WHOLE_PERCENT = 95


def recording(name: str, options: list[str]) -> Path:
    path = DATA / f"{name}.perf.data"
    if not path.exists():
        draft = path.with_suffix(".draft")
        command = ["perf", "record", "-N", "-e", "cpu-clock", "--call-graph", "dwarf", *options]
        run([*command, "-o", draft, "--", "sqlite3", ":memory:"], stdin=ROOT / "bench" / "inputs" / "workload.sql")
        draft.rename(path)
    return path


def row(folder: Path, job: str, data: Path) -> list[str]:
    store, text = folder / "profkit.db", folder / "out.perf"

    def import_anew() -> Cost:
        store.unlink(missing_ok=True)
        return run([PROFKIT, "import", f"--db={store}", data])

    peer: list[str | Path] = ["perf", "script", "--no-inline", "-i", data]
    costs = alternate({"profkit": import_anew, "peer": lambda: run(peer)})
    run(peer, stdout=text)
    samples = text.read_bytes().count(b" cpu-clock")
    top = json.loads(subprocess.check_output([PROFKIT, "top", "--json", "--limit=0", "--by=samples", f"--db={store}"]))
    if top["total"] != samples:
        sys.exit(f"{data} has {samples} samples, and {top['total']} were imported")
    percent = 100 * next(r["cum"] for r in top["rows"] if r["name"] == "sqlite3_step") / samples
    ratio = costs["peer"].wall_s / costs["profkit"].wall_s
    return [
        f"{job}: {samples:,} samples, {data.stat().st_size / 1e6:.0f} MB",
        *(f"{cost.wall_s:.2f} s, {cost.peak_mb:.0f} MB" for cost in costs.values()),
        f"{ratio:.1f}x, against {SPEEDUP}x: {verdict(ratio >= SPEEDUP)}",
        f"{percent:.1f}%, against {WHOLE_PERCENT}%: {verdict(percent > WHOLE_PERCENT)}",
    ]


def main() -> None:
    with scratch() as folder:
        rows = [
            row(Path(folder), "`--call-graph dwarf`", recording("dwarf", [])),
            row(Path(folder), "the same with `-z`", recording("dwarf-packed", ["-z"])),
        ]
    print_table(["`workload.sql`", "profkit", "`perf script`", "Speed", "Stacks that reach `sqlite3_step`"], rows)


if __name__ == "__main__":
    main()
