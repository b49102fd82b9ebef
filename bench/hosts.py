"""Real programs, with their own checks, alone and recorded: hosts.py [python] [redis] [postgres].

The servers listen only on sockets in a scratch folder. The exit status is 1 if a program behaved differently.
"""

import json
import os
import re
import resource
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from harness import PROFKIT, Command, print_table

MODES: dict[str, list[str]] = {
    "default": [],
    "`--wall --heap=exact`": ["--cpu", "--wall", "--heap=exact"],
    "`--locks`": ["--locks"],
}
PYTHON_TESTS = ["test_signal", "test_threading", "test_subprocess", "test_select", "test_poll", "test_epoll"]
# PostgreSQL refuses to run as root.
AS_USER = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"] if os.geteuid() == 0 else []


def output(command: Command, folder: Path, check: bool = True) -> str:
    done = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if check and done.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stderr}")
    return done.stdout


@contextmanager
def server(command: Command, is_up: Command, folder: Path) -> Iterator[None]:
    with open(folder / "log", "w") as log, subprocess.Popen(command, cwd=folder, stdout=log, stderr=log) as process:
        try:
            while subprocess.run(is_up, cwd=folder, capture_output=True).returncode and process.poll() is None:
                time.sleep(0.1)
            yield
        finally:
            process.send_signal(signal.SIGINT)
    if process.returncode:
        sys.exit(f"the server ended with status {process.returncode}:\n{(folder / 'log').read_text()}")


def python(prefix: Command, folder: Path) -> str:
    text = output([*prefix, "/usr/bin/python3", "-m", "test", "-v", *PYTHON_TESTS], folder, check=False)
    failed = sorted(set(re.findall(r"^(?:FAIL|ERROR): (\w+)", text, re.M)))
    count = sum(map(int, re.findall(r"^Ran (\d+) tests?", text, re.M)))
    return f"{count} tests, failed: {', '.join(failed) or 'none'}"


def redis(prefix: Command, folder: Path) -> str:
    client = ["redis-cli", "-s", "socket"]
    command = [*prefix, "redis-server", "--port", "0", "--unixsocket", "socket", "--io-threads", "2"]
    with server(command, [*client, "ping"], folder):
        output(["redis-benchmark", "-s", "socket", "-n", "20000", "-q", "-t", "set,get,incr,lpush,zadd"], folder)
        output([*client, "bgsave"], folder)
        counter, length = (
            output([*client, "get", "counter:__rand_int__"], folder),
            output([*client, "llen", "mylist"], folder),
        )
    output(["redis-check-rdb", "dump.rdb"], folder)
    return f"counter {counter.strip()}, list {length.strip()}, dump sound"


def postgres(prefix: Command, folder: Path) -> str:
    tools = max(Path("/usr/lib/postgresql").glob("*/bin"))
    login = ["-h", str(folder), "-U", "bench"]
    output([*AS_USER, tools / "initdb", "--no-sync", "-U", "bench", "data"], folder)
    command = [*prefix, *AS_USER, tools / "postgres", "-D", "data", "-k", folder, "-h", "", "-F"]
    sums = ["abalance) from pgbench_accounts", "delta) from pgbench_history", "bbalance) from pgbench_branches"]
    question = f"select count(distinct s) from ({' union all '.join(f'select sum({each}' for each in sums)}) t(s)"
    with server(command, [tools / "pg_isready", *login], folder):
        output([tools / "pgbench", *login, "-i", "postgres"], folder)
        text = output([tools / "pgbench", *login, "-c", "4", "-t", "500", "postgres"], folder)
        balanced = output([tools / "psql", *login, "-Atc", question, "postgres"], folder) == "1\n"
    return f"{re.findall(r'processed: (.*)', text)[0]} transactions, books {'balance' if balanced else 'DIFFER'}"


def outcome(job: Callable[[Command, Path], str], options: list[str] | None) -> tuple[str, str]:
    """The program's own verdict, and the share of its CPU time that is [unseen]."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if AS_USER:
            os.chown(folder, 65534, 65534)
        if options is None:
            return job([], folder), ""
        verdict = job([PROFKIT, "record", *options, "-o", folder / "host.pkp", "--"], folder)
        report = json.loads(output([PROFKIT, "top", "--json", "--limit=0", "--by=cpu", "host.pkp"], folder))
        unseen = sum(row["self"] for row in report["rows"] if row["name"] == "[unseen]")
        return verdict, f"{unseen / report['total']:.1%}"


def main() -> int:
    # As in a login shell. With no room past the limit, a test that lists its descriptors would find the sampler's.
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    # A shell starts a background job with this ignored, and some tests need it.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    jobs = {job.__name__: job for job in (python, redis, postgres)}
    rows = []
    for name in sys.argv[1:] or jobs:
        alone, _ = outcome(jobs[name], None)
        rows.append([name, "alone", alone, ""])
        for mode, options in MODES.items():
            verdict, unseen = outcome(jobs[name], options)
            rows.append([name, mode, "the same" if verdict == alone else f"DIFFERS: {verdict}", unseen])
    print_table(["Program", "Recording", "Its own checks", "`[unseen]` CPU time"], rows)
    return any("DIFFER" in row[2] for row in rows)


if __name__ == "__main__":
    sys.exit(main())
