"""`profkit compare` with {profile}: the commands profile themselves."""

import os
import signal
import subprocess

import pytest
from harness import PROFKIT, PROGRAMS, compile_program


@pytest.fixture(autouse=True)
def scratch(pk):
    """Whatever happens, nothing is left in TMPDIR."""
    folder = pk.folder / "tmp"
    folder.mkdir()
    pk.env["TMPDIR"] = str(folder)
    yield
    assert list(folder.iterdir()) == []


def test_go(pk):
    subprocess.run(["go", "build", "-o", "spin", PROGRAMS / "compare_spin.go"], cwd=pk.folder, check=True)
    commands = [f"./spin -cpuprofile={{profile}} {ms}" for ms in (40, 200)]
    # On a busy machine, samples would land in the runtime's preemption.
    report = pk.json("compare", *commands, "--fail-over=5%", status=1, env={"GODEBUG": "asyncpreemptoff=1"})
    assert (report["measure"], report["paired"]) == ("cpu", True)
    assert next(row for row in report["rows"] if row["name"] == "main.spin")["cum_delta"] > 0.7 * report["delta"]
    assert report["delta"] == pytest.approx(160e6, rel=0.4)
    assert 5 <= report["new"]["profiles"] < 40


def test_node(pk):
    pk.write(
        "spin.js",
        "function spin(ms) { let n = 0; for (const end = Date.now() + ms; Date.now() < end;)"
        " for (let i = 0; i < 1e5; i++) n ^= i; return n; }\nspin(Number(process.argv[2]));",
    )
    commands = [f"node --cpu-prof --cpu-prof-dir={{profile}} spin.js {ms}" for ms in (0, 300)]
    report = pk.json("compare", *commands, "--focus=spin", "--fail-over=20ms", status=1)
    assert "spin" in report["rows"][0]["name"] and report["delta"] > 150e6 and report["paired"]


def test_callgrind_counts_exactly_so_one_run_a_side_decides(pk):
    source = """#include <stdlib.h>
        __attribute__((noinline)) void loop(long n) { __asm__ volatile("1: dec %0; jnz 1b" : "+r"(n)); }
        int main(int argc, char **argv) { loop(atol(argv[1])); }"""
    compile_program(pk.write("loop.c", source), pk.folder / "loop")
    commands = [f"valgrind -q --tool=callgrind --callgrind-out-file={{profile}} ./loop {n}" for n in (100000, 150000)]
    report = pk.json("compare", *commands, "--fail-over=5%", status=1)
    assert (report["measure"], report["new"]["profiles"]) == ("instructions", 1)
    assert (report["rows"][0]["name"], report["rows"][0]["self_delta"]) == ("loop", 2 * 50000)


@pytest.mark.parametrize("target", ["{profile}", "'{profile}'", '"{profile}.txt"'])
def test_the_commands_take_turns_and_stop_early(pk, target):
    commands = [f'echo {n} >>log.txt; echo "main;f $(({n} + $(wc -l <log.txt)))" >{target}' for n in (100, 200)]
    report = pk.json("compare", *commands, "--measure=cpu:ms", "--name=pr", "--tag=pr=7", "--fail-over=5%", status=1)
    assert (pk.folder / "log.txt").read_text().split() == (["100", "200", "200", "100"] * 3)[:10]
    assert report["delta"] == pytest.approx(100.2e6)
    assert report["paired"] and pk.json("diff", "pr-base", "pr-new")["paired"]
    assert [(run["name"], run["profiles"]) for run in pk.json("runs", "--tag=pr=7")["runs"]] == [
        ("pr-base", 5),
        ("pr-new", 5),
    ]


WRITES = "echo main 1 >{profile}"


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["true"], "only one command has {profile}"),
        (["true {profile}"], "'true {profile}', repeat 1: it wrote nothing"),
        (["touch {profile}"], "it wrote nothing"),
        (["echo main 1 | tee {profile} {profile}.1"], "several files"),
        (["mkdir -p {profile}/a/b; false"], "ended with status 1"),
        (["printf '\\1\\2' >{profile}"], ">{profile}', repeat 1: "),
        (["./absent {profile}"], "cannot run ./absent"),
        ([WRITES, "--heap"], "do not apply"),
        ([WRITES, "--locks"], "do not apply"),
    ],
)
def test_a_failure_names_its_cause_and_stores_nothing(pk, args, message):
    assert message in pk.refuses("compare", WRITES, *args)
    assert not pk.store.exists()


def test_a_tmpdir_that_a_shell_would_split_is_refused(pk):
    (pk.folder / "a b").mkdir()
    assert "TMPDIR" in pk.refuses("compare", WRITES, WRITES, env={"TMPDIR": str(pk.folder / "a b")})


def test_a_signal_ends_the_running_command(pk):
    os.mkfifo(pk.folder / "started")
    command = [PROFKIT, "compare", WRITES, f"{WRITES}; echo >started; exec sleep 100"]
    with subprocess.Popen(command, cwd=pk.folder, env=pk.env, stdin=subprocess.DEVNULL) as child:
        (pk.folder / "started").read_text()
        child.send_signal(signal.SIGTERM)
        assert child.wait(timeout=60) == 2
    assert not pk.store.exists()
