"""Attaches to running programs and detaches again, many times, and checks after each time that they work on.

The rounds go through every mix of perf events or ptrace, with or without --heap, and SIGINT or SIGKILL for `record`.
"""

import argparse
import contextlib
import itertools
import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from harness import PROFKIT, ROOT, Command, print_table, run, scratch, verdict

PROGRAMS = ROOT / "tests" / "programs"
PATIENCE_S = 60
WAYS = list(
    itertools.product(
        ["nothing", "perf"], ["--heap", "--faults", "--heap=exact"], [signal.SIGINT] * 3 + [signal.SIGKILL]
    )
)


def compile_helper(folder: Path, name: str) -> Path:
    run(["cc", "-O2", "-g", "-D_GNU_SOURCE", "-pthread", PROGRAMS / f"{name}.c", "-o", folder / name])
    return folder / name


@contextlib.contextmanager
def started(command: Command) -> Iterator["subprocess.Popen[str]"]:
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def hear(process: "subprocess.Popen[str]") -> str:
    assert process.stdout
    if not select.select([process.stdout], [], [], PATIENCE_S)[0]:
        sys.exit(f"{process.args!r} hangs")
    return process.stdout.readline() or sys.exit(f"{process.args!r} has died, with status {process.wait()}")


def ask(process: "subprocess.Popen[str]") -> str:
    assert process.stdin
    print(file=process.stdin, flush=True)
    return hear(process)


def await_detachment(pid: int, output: Path) -> None:
    deadline = time.monotonic() + PATIENCE_S
    while str(output) in Path(f"/proc/{pid}/maps").read_text():
        if time.monotonic() > deadline:
            sys.exit(f"the sampler stays on in process {pid}")
        time.sleep(0.002)


def soak(pid: int, check: Callable[[], object], rounds: int, folder: Path) -> int:
    """Returns how often `record` refused or warned, which it may when no thread comes to a safe point."""
    refusals = 0
    output = folder / "soak.pkp"
    for denied, mode, ending in itertools.islice(itertools.cycle(WAYS), rounds):
        command: Command = [folder / "outside_confine", denied, PROFKIT, "record", f"--pid={pid}", "--cpu=1000", mode]
        with subprocess.Popen([*command, "-o", output], stderr=subprocess.PIPE, text=True) as recorder:
            assert recorder.stderr
            said = recorder.stderr.readline()
            check()
            time.sleep(0.02)
            recorder.send_signal(ending)
            said += recorder.stderr.read()
        if not said.startswith("recording ") or "warning" in said or recorder.returncode not in (0, -ending):
            refusals += 1
            print(said, file=sys.stderr)
        await_detachment(pid, output)
        check()
    return refusals


def soak_checking_program(command: Command, clean_end: str, rounds: int, folder: Path) -> tuple[int, str, bool]:
    with started(command) as program:
        hear(program)
        refusals = soak(program.pid, lambda: ask(program), rounds, folder)
        end = program.communicate(timeout=PATIENCE_S)[0].strip()
        return refusals, end, end == clean_end and program.returncode == 0


def soak_redis(rounds: int, folder: Path) -> tuple[int, str, bool]:
    place = folder / "redis.socket"
    answers = itertools.count(1)

    def send(*words: str) -> str:
        return subprocess.check_output(["redis-cli", "-s", place, *words], text=True, timeout=PATIENCE_S).strip()

    def check() -> None:
        if send("incr", "checks") != str(next(answers)):
            sys.exit("Redis has miscounted")

    quiet = ["--port", "0", "--save", "", "--logfile", os.devnull]
    with started(["redis-server", "--unixsocket", place, "--dir", folder, *quiet]) as server:
        while not place.exists():
            time.sleep(0.01)
        load: Command = ["redis-benchmark", "-s", place, "-l", "--csv", "-n", "1000000", "-r", "100000"]
        with started([*load, "-c", "8", "-P", "8", "-t", "set,get"]) as clients:
            refusals = soak(server.pid, check, rounds, folder)
            is_whole = clients.poll() is None and server.poll() is None
        return refusals, "every answer right" if is_whole else "the load has failed", is_whole


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=1000, help="for the threaded program; a tenth for the others")
    rounds = parser.parse_args().rounds
    with scratch() as name:
        folder = Path(name)
        compile_helper(folder, "outside_confine")
        host = compile_helper(folder, "outside_host")
        worker: Command = [sys.executable, ROOT / "bench" / "inputs" / "worker.py"]
        results = [
            ("Redis", rounds // 10, soak_redis(rounds // 10, folder)),
            ("Python", rounds // 10, soak_checking_program(worker, "0 lost", rounds // 10, folder)),
            (host.name, rounds, soak_checking_program([host], "0 interrupted, 0 lost", rounds, folder)),
        ]
    print_table(
        ["Program", "Attachments", "Refused or late", "Calls and signals", "No harm"],
        [[title, str(count), str(refused), end, verdict(ok)] for title, count, (refused, end, ok) in results],
    )


if __name__ == "__main__":
    main()
