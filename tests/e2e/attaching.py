"""Shared by the tests that record from outside."""

import contextlib
import functools
import re
import subprocess
from pathlib import Path

import pytest
from harness import PROFKIT
from recording import program

# How profkit is confined: as it is, as a user who may not sample the kernel, and without perf events.
WAYS = {"own": "nothing", "user": "capabilities", "ptrace": "perf"}


def truth(*flags):
    return program("outside_truth.c", "truth" + "".join(flags).replace("/", ""), *flags)


def confined(how, *command):
    return [program("outside_confine.c", "confine"), how, *map(str, command)]


@functools.cache
def has_perf_events(how):
    return subprocess.run(confined(how, program("outside_confine.c", "confine"))).returncode == 0


def need_perf_events(how="nothing"):
    if not has_perf_events(how):
        pytest.skip("perf events are denied here")


def may_trace_others():
    sys_ptrace = 1 << 19
    return int(re.search(r"CapEff:\s*(\w+)", Path("/proc/self/status").read_text())[1], 16) & sys_ptrace


def run(pk, how, *args, status=0):
    command = confined(how, PROFKIT, "record", *args)
    done = subprocess.run(command, cwd=pk.folder, env=pk.env, capture_output=True, text=True, timeout=120)
    assert done.returncode == status, done.stderr
    return done


@contextlib.contextmanager
def started(*command, **options):
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def serving(*command, **options):
    with started(*command, **options) as server:
        assert server.stdout.readline() == "ready\n"
        yield server


def ask(server):
    """Has it do one round of its work, and returns its answer."""
    server.stdin.write("\n")
    server.stdin.flush()
    answer = server.stdout.readline()
    assert answer, "the program has died"
    return answer


@contextlib.contextmanager
def attached(pk, how, pid, *args):
    """Records while the block runs. Unless the block has ended the recorder, it does as Ctrl-C does."""
    command = confined(how, PROFKIT, "record", f"--pid={pid}", *args)
    with started(*command, cwd=pk.folder, env=pk.env, stderr=subprocess.PIPE) as recorder:
        said = recorder.stderr.readline()
        assert said.startswith("recording "), said
        yield recorder
        if recorder.poll() is None:
            recorder.send_signal(2)
            said = recorder.communicate(timeout=60)[1]
            assert recorder.returncode == 0 and "warning" not in said, said
