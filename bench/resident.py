#!/usr/bin/env python3
"""How much of the kernel's resident memory `--by=resident` accounts for on real programs, and what `--leaks` and exact
recording cost. The servers listen on sockets in a temporary folder, and on nothing else."""

import argparse
import json
import os
import shutil
import signal
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from harness import PROFKIT, ROOT, Command, print_table, run, verdict

from sampler import ONE_CORE

INPUTS = ROOT / "bench" / "inputs"
MIB = 1 << 20
KINDS = ["heap", "allocator", "mapping", "stack", "static", "file", "shared"]

SOURCES = {
    "unit.cpp": """#include <bits/stdc++.h>
int main(int, char **argv) { return std::regex_match(argv[0], std::regex("a*")); }""",
    "job.js": """const rows = [];
for (let i = 0; i < 6e5; i++) rows.push(JSON.parse(`{"id": ${i}, "name": "item${i}", "tags": [${i % 7}]}`));
rows.push(Buffer.alloc(20 << 20, 1));""",
    "Job.java": """public class Job { public static void main(String[] args) {
    var rows = new java.util.HashMap<Integer, String>();
    for (int i = 0; i < 1000000; i++) rows.put(i, "item" + i);
} }""",
    "blocks.c": """#include <stdlib.h>
int main(void) { for (int i = 0; i < 2000000; i++) *(char *)malloc(24) = 1; }""",
}

# Runs a program behind the given start of a command line, and returns the bytes that the kernel counted.
Workload = Callable[[Path, Command], float]


def batch(command: Command, stdin: Path | None, folder: Path, prefix: Command) -> float:
    """The high-water mark of the largest process."""
    run([*prefix, "/usr/bin/time", "-f", "%M", "-o", folder / "peak", *command], stdin=stdin, cwd=folder)
    return int((folder / "peak").read_text()) * 1024


def family(pid: int) -> list[int]:
    children = [int(n) for task in Path(f"/proc/{pid}/task").iterdir() for n in (task / "children").read_text().split()]
    return [pid] + [member for child in children for member in family(child)]


def held_by(pids: list[int]) -> float:
    """Anonymous and shared pages by each process's share of them, and of each file the most that one process has."""
    private = 0
    files: dict[str, int] = defaultdict(int)
    for pid in pids:
        own: dict[str, int] = defaultdict(int)
        name, resident = "", 0
        for key, *rest in map(str.split, Path(f"/proc/{pid}/smaps").read_text().splitlines()):
            if not key.endswith(":"):
                name = rest[4] if len(rest) > 4 and not rest[4].startswith(("/dev/", "/SYSV")) else ""
            elif key == "Rss:":
                resident = int(rest[0])
            elif key == "Anonymous:" and name:
                own[name] += resident - int(rest[0])
        for name, kib in own.items():
            files[name] = max(files[name], kib)
        rollup = map(str.split, Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines())
        private += sum(int(words[1]) for words in rollup if words[0] in ("Pss_Anon:", "Pss_Shmem:"))
    return (private + sum(files.values())) * 1024


@contextmanager
def serving(command: Command, is_ready: Command, folder: Path) -> Iterator[None]:
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while subprocess.run(is_ready, capture_output=True, check=False).returncode:
                if server.poll() is not None:
                    raise subprocess.CalledProcessError(server.returncode, command)
                time.sleep(0.2)
            yield
        finally:
            server.send_signal(signal.SIGTERM)


def redis(folder: Path, prefix: Command) -> float:
    socket = folder / "redis.sock"
    server: Command = ["redis-server", "--port", "0", "--unixsocket", socket, "--save", "", "--pidfile", folder / "pid"]
    with serving([*prefix, *server], ["redis-cli", "-s", socket, "ping"], folder):
        run(["redis-benchmark", "-s", socket, *"-t set,hset,lpush -n 300000 -r 9999999 -d 100 -P 100 -c 4".split()])
        time.sleep(1)
        return held_by([int((folder / "pid").read_text())])


def postgresql(folder: Path, prefix: Command) -> float:
    """Eight sessions have each sorted a table, and keep the result in a cursor."""
    tools, data = max(Path("/usr/lib/postgresql").glob("*/bin")), folder / "data"
    user = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"] if os.geteuid() == 0 else []
    psql: Command = [tools / "psql", "-h", folder, "-U", "bench", "-Atq", "postgres"]
    shutil.rmtree(data, ignore_errors=True)
    run([*user, tools / "initdb", "-N", "-U", "bench", data], cwd=folder)
    server: Command = [
        tools / "postgres",
        "-D",
        data,
        "-k",
        folder,
        "-h",
        "",
        "-F",
        "--work_mem=64MB",
        "--autovacuum=off",
    ]
    with serving([*user, *prefix, *server], [*psql, "-c", "select 1"], folder):
        run([*psql, "-c", "create table t as select n, md5(n::text) from generate_series(1, 300000) n"])
        sessions = [subprocess.Popen(psql, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) for _ in range(8)]
        try:
            for session in sessions:
                assert session.stdin and session.stdout
                session.stdin.write(b"begin; declare c cursor for select * from t order by -n; fetch c;\n")
                session.stdout.readline()
            time.sleep(1)
            return held_by(family(int((data / "postmaster.pid").read_text().split()[0])))
        finally:
            for session in sessions:
                session.communicate()


WORKLOADS: dict[str, Workload] = {
    "Python": partial(batch, ["/usr/bin/python3", INPUTS / "job.py"], None),
    "g++": partial(batch, ["g++", "-c", "unit.cpp"], None),
    "Node": partial(batch, ["node", "job.js"], None),
    "Java": partial(batch, ["java", "Job.java"], None),
    "sqlite3": partial(batch, ["sqlite3", ":memory:"], INPUTS / "workload.sql"),
    "Redis": redis,
    "PostgreSQL": postgresql,
}


def accounting_row(name: str, folder: Path) -> list[str]:
    recording = folder / f"{name}.pkp"
    alone = WORKLOADS[name](folder, [])
    recorded = WORKLOADS[name](folder, [PROFKIT, "record", "-o", recording, "--"])
    run([PROFKIT, "top", recording, "--by=resident", "--group=memory", "--json"], stdout=folder / "top.json")
    report = json.loads((folder / "top.json").read_text())
    total, kinds = report["total"], {row["name"]: row["self"] for row in report["rows"]}
    off, unexplained = total / alone - 1, kinds.get("unexplained", 0) / total
    return [
        name,
        *(f"{amount / MIB:.0f}" for amount in (alone, recorded, total)),
        f"{off:+.1%}",
        *(f"{kinds.get(kind, 0) / total:.0%}" for kind in KINDS),
        f"{unexplained:.1%}",
        verdict(abs(off) <= 0.1 and unexplained <= 0.05),
    ]


def leak_check_costs(folder: Path) -> tuple[float, float, float]:
    """CPU seconds of the program, of profkit and of Valgrind. The first two take turns on one core with the third."""
    store = folder / "leaks.db"

    def cost(*start: str | Path) -> float:
        return run([*ONE_CORE, *start, "sqlite3", ":memory:"], stdin=INPUTS / "workload.sql").cpu_s

    native, ours = [], []
    with ThreadPoolExecutor(1) as pool:
        theirs = pool.submit(cost, "valgrind", "--leak-check=full")
        while not theirs.done():
            store.unlink(missing_ok=True)
            native.append(cost())
            ours.append(cost(PROFKIT, "record", "--leaks", f"--db={store}", "--"))
    return statistics.mean(native), statistics.mean(ours), theirs.result()


def cost_rows(folder: Path) -> list[list[str]]:
    native, ours, theirs = leak_check_costs(folder)
    run(["cc", "-O1", "-fno-builtin", "blocks.c", "-o", "blocks"], cwd=folder)
    exact: Command = [PROFKIT, "record", "--heap=exact", "-o", "blocks.pkp", "--"]
    per_block = (batch(["./blocks"], None, folder, exact) - batch(["./blocks"], None, folder, [])) / 2_000_000
    return [
        [
            "`record --leaks` with its import, on workload.sql",
            f"{ours:.1f} s of CPU time to Valgrind's {theirs:.1f} s: {theirs / ours:.1f}×; alone {native:.1f} s",
            f"15×: {verdict(theirs / ours >= 15)}",
        ],
        ["`--heap=exact`, for each live block", f"{per_block:.1f} bytes", f"under 24: {verdict(per_block < 24)}"],
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(WORKLOADS)} and cost; by default all")
    parser.add_argument("--keep", type=Path, help="a folder for the recordings")
    args = parser.parse_args()
    parts = args.parts or [*WORKLOADS, "cost"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if os.geteuid() == 0:
            shutil.chown(folder, "nobody")  # PostgreSQL refuses to run as root
        for file, text in SOURCES.items():
            (folder / file).write_text(text + "\n")
        header = ["Program", "Kernel, alone (MiB)", "Kernel, recorded", "`resident`", "Off by", *KINDS, "unexplained"]
        print_table([*header, "10% and 5%"], [accounting_row(part, folder) for part in parts if part != "cost"])
        if "cost" in parts:
            print_table(["Work", "Measured", "Target"], cost_rows(folder))
        for recording in folder.glob("*.pkp") if args.keep else []:
            shutil.copy(recording, args.keep)


if __name__ == "__main__":
    main()
