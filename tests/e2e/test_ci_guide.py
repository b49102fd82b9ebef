"""The scripts of docs/ci.md, run as printed on a small git repository."""

import os
import re
import shutil
import subprocess

import pytest
from harness import BUILD, ROOT
from pictures import chart_words

BLOCKS = re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / "ci.md").read_text(), re.DOTALL)
GATE, COMMENT, MERGE, MEMORY, EXPORT = BLOCKS

# It spins by the CPU clock, so that the truth is the same on a busy machine.
BENCH = """
#include <stdlib.h>
#include <time.h>
static volatile unsigned counter;
static void *volatile kept;
#define SPIN(ms) for (clock_t end = clock() + (ms) * (CLOCKS_PER_SEC / 1000); clock() < end;) \\
    for (int i = 0; i < 100000; i++) counter++
void read_input(void) { SPIN(30); }
void parse(void) { SPIN(PARSE_MS); }
void fill_cache(void) { kept = malloc(CACHE_BYTES); }
int main(void) { read_input(); parse(); fill_cache(); }
"""


class Project:
    """A repository, and a CI service that builds each commit in a fresh checkout and keeps history.db."""

    def __init__(self, pk):
        self.pk, self.checkout = pk, pk.folder / "checkout"
        (pk.folder / "bin").mkdir()
        # These two would talk to a server, so they only note their arguments.
        for client in "gh", "profilecli":
            pk.write(f"bin/{client}", f'#!/bin/sh\necho "$@" >{client}.txt\n').chmod(0o755)
        path = f"{pk.folder / 'bin'}:{BUILD}:{os.environ['PATH']}"
        env = {name: value for name, value in pk.env.items() if not name.startswith("GIT_")}
        self.env = env | {"PATH": path, "PR": "7", "GIT_CONFIG_GLOBAL": os.devnull}
        self.git("init", "-q")
        pk.write("Makefile", "bench: bench.c\n\tcc -g -o bench bench.c\n")
        self.commit()

    def git(self, *args):
        command = ["git", "-c", "user.name=ci", "-c", "user.email=ci@localhost", *args]
        return subprocess.check_output(command, cwd=self.pk.folder, env=self.env, text=True).strip()

    def commit(self, parse_ms=30, cache_bytes=100_000):
        self.pk.write("bench.c", f"#define PARSE_MS {parse_ms}\n#define CACHE_BYTES {cache_bytes}\n{BENCH}")
        self.git("add", "Makefile", "bench.c")
        self.git("commit", "-q", "--allow-empty", "-m", "Change")
        return self.git("rev-parse", "HEAD")

    def run(self, script):
        command = ["sh", "-eu", "-c", script]
        return subprocess.run(command, cwd=self.checkout, env=self.env, stdin=subprocess.DEVNULL).returncode

    def build(self, script, is_main=True):
        shutil.rmtree(self.checkout, ignore_errors=True)
        self.git("clone", "-q", ".", self.checkout)
        cache = self.pk.folder / "history.db"
        if cache.exists():
            shutil.copy(cache, self.checkout)
        status = self.run(script)
        if is_main:
            shutil.copy(self.checkout / "history.db", cache)
        return status

    def read(self, name):
        return (self.checkout / name).read_text()


@pytest.fixture
def project(pk):
    return Project(pk)


def test_the_job_keeps_a_history_and_stops_a_slow_pull_request(pk, project):
    commits = []
    for parse_ms in 90, 60, 30:  # each is faster than the last, so that no noise can fail it
        project.commit(2 * parse_ms)
        commits.append(project.commit(parse_ms))
        assert project.build(GATE) == 0
    assert [run["tags"]["commit"] for run in pk.json("runs", "--db=history.db")["runs"]] == commits

    slow = project.commit(parse_ms=200)
    assert project.build(GATE, is_main=False) == 1
    verdict, history = project.read("profile.md").split("### History")
    assert verdict.startswith("**Regressed") and "parse" in verdict
    assert slow[:10] in history.split("**")[1]
    assert commits[0][:10] in chart_words(project.read("trend.svg"))
    assert project.run(COMMENT) == 0 and "comment 7 --body-file profile.md" in project.read("gh.txt")

    assert project.run(EXPORT) == 0 and project.read("profilecli.txt").endswith("latest.pb.gz\n")
    assert pk.top("checkout/latest.pb.gz")["rows"]["parse"]["cum"] == pytest.approx(200e6, rel=0.3)


def test_the_memory_gate_decides_on_one_run(project):
    assert project.build(MEMORY) == 3
    project.commit(cache_bytes=100_500)
    assert project.build(MEMORY) == 0
    commit = project.commit(cache_bytes=103_000)
    assert project.build(MEMORY) == 1
    assert project.read("profile.md").startswith(f"**Failed: {commit[:10]}")
    assert r"fill\_cache" in project.read("profile.md")


def test_the_stores_of_parallel_jobs_are_merged(pk, project):
    (project.checkout / "jobs").mkdir(parents=True)
    for bench in "parse", "retired", "sort":
        pk("import", f"--db=checkout/jobs/{bench}.db", f"--tag=bench={bench}", pk.write("a.folded", "main 1\n"))
    assert project.run(MERGE) == project.run(MERGE) == 0
    assert [run["tags"]["bench"] for run in pk.json("runs", "--db=checkout/history.db")["runs"]] == ["parse", "sort"]
