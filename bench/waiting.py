"""What --wall costs with many idle threads, and what --locks costs and how right it is."""

import json
import os
import subprocess
from pathlib import Path

from harness import BUILD, PROFKIT, ROOT, Command, print_table, run, scratch, verdict

SECONDS = 10


def output(command: Command) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def idle_rows(program: Path, file: Path) -> list[list[str]]:
    command: Command = [program, "idle", "1000", str(SECONDS)]
    preload = f"LD_PRELOAD={BUILD / 'libprofkit-preload.so'}"
    ways: dict[str, Command] = {
        "`record --wall`": [PROFKIT, "record", "--wall", "-o", file, "--"],
        "`PROFKIT_WALL=100`": ["env", preload, f"PROFKIT_OUTPUT={file}", "PROFKIT_WALL=100"],
    }
    native = run(command).cpu_s
    added = {name: (run([*prefix, *command]).cpu_s - native) / SECONDS for name, prefix in ways.items()}
    return [
        [f"1,000 idle threads, {name}", f"{share:+.1%} of a core", f"under 5%: {verdict(share < 0.05)}"]
        for name, share in added.items()
    ]


def cost_row(program: Path, file: Path, kind: str, others: int) -> list[str]:
    record: Command = [PROFKIT, "record", "-o", file]
    prefixes: list[Command] = [[], record, [*record, "--locks"]]
    rounds = [[float(output([*each, program, "free", kind, str(others)])) for each in prefixes] for _ in range(3)]
    native, plain, watched = (min(times[i] for times in rounds) for i in range(3))
    return [
        f"uncontended {kind} ({native:.1f} ns), {'with' if others else 'no'} other threads",
        f"{watched - native:+.1f} ns with `--locks`, {plain - native:+.1f} ns without",
        f"at most 5 ns: {verdict(watched - native <= 5)}",
    ]


def accuracy_rows(program: Path, file: Path, threads: int) -> list[list[str]]:
    printed = output([PROFKIT, "record", "--locks", "-o", file, program, "fight", str(threads)])
    waited, share = map(float, printed.split())
    report = json.loads(output([PROFKIT, "top", "--json", "--by=lock-blame", file]))
    error = report["total"] / waited - 1
    points = 100 * (sum(row["cum"] for row in report["rows"] if row["name"] == "long_hold") / report["total"] - share)
    return [
        [f"{threads} threads on a mutex, total wait", f"{error:+.1%}", f"within 10%: {verdict(abs(error) <= 0.1)}"],
        [f"a holder's share, {share:.0%}", f"{points:+.1f} points", f"within 5: {verdict(abs(points) <= 5)}"],
    ]


def main() -> None:
    with scratch() as name:
        program, file = Path(name) / "threads", Path(name) / "out.pkp"
        run(["cc", "-O2", "-g", "-pthread", ROOT / "bench/inputs/threads.c", "-o", program])
        rows = idle_rows(program, file)
        for kind, others in [("mutex", 0), ("mutex", 1), ("read lock", 1), ("write lock", 1), ("spin lock", 1)]:
            rows.append(cost_row(program, file, kind, others))
        rows += accuracy_rows(program, file, 2) + accuracy_rows(program, file, 8)
        print_table(["Work", "Measured", "Target"], rows)
        print(f"load {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main()
