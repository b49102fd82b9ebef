"""No CPU time and no process vanishes: each is recorded, or shown as missing with its cause."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import PROFKIT
from recording import PRELOAD, cum, notes, own, program, record


def host():
    return program("census_host.c", "census")


@pytest.mark.parametrize("scenario", ["blocks_ticks", "raw_thread"])
def test_time_that_no_tick_sees_is_a_row_with_a_note(pk, scenario):
    used = int(record(pk, "--cpu=250", host(), scenario).stdout.split()[0])
    found = cum(pk, "cpu")
    assert pk.top("--by=cpu")["total"] == pytest.approx(used, rel=0.1)
    assert found["in_plain_sight"] == pytest.approx(0.2e9, rel=0.3)
    assert found["[unseen]"] == pytest.approx(used - 0.2e9, rel=0.25)
    assert "raw system call" in notes(pk, "--by=cpu")


def test_threads_that_libc_starts_are_sampled(pk):
    record(pk, "--cpu=250", program("hard_hosts.c", "hard"), "threads_of_libc", 150)
    assert cum(pk, "cpu")["on_notice"] == pytest.approx(5 * 0.15e9, rel=0.15)
    assert "[unseen]" not in notes(pk, "--by=cpu")


def test_the_samplers_own_time_is_on_no_function_of_the_program(pk):
    record(pk, "--cpu=1000", "--heap=exact", program("sampler_host.c", "host"), "allocator")
    assert cum(pk, "cpu")["[profkit]"] > 0
    assert "[profkit]" not in cum(pk, "cpu", "--focus=^main$")


@pytest.mark.parametrize("launcher", [["env", "-i"], ["env", "-u", "LD_PRELOAD"], ["env", "LD_PRELOAD=libm.so.6"]])
def test_a_child_is_followed_whatever_its_environment(pk, launcher):
    record(pk, "--heap=exact", *launcher, "sh", "-c", f"{host()} errand")
    assert own(pk, "bytes")["errand"] == 4242


@pytest.fixture
def public():
    """A folder that every user can enter."""
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        os.chmod(name, 0o755)
        yield Path(name)


@pytest.mark.parametrize("library_mode", [0o755, 0o700], ids=["readable", "unreadable"])
def test_a_child_of_another_user_is_recorded_or_named(pk, public, library_mode):
    if os.geteuid() != 0:
        pytest.skip("only root can change user")
    for folder in ("bin", "lib"):
        (public / folder).mkdir(mode=0o700)
    os.chmod(shutil.copy(PRELOAD, public / "lib/libprofkit-preload.so.0"), library_mode)
    command = [shutil.copy(PROFKIT, public / "bin"), "record", "--heap=exact", "--"]
    command += ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", shutil.copy(host(), public), "errand"]
    done = subprocess.run(command, cwd=pk.folder, env=pk.env, capture_output=True, text=True, check=True)
    assert done.stdout == "done\n" and "ld.so" not in done.stderr
    if library_mode == 0o755:
        assert own(pk, "bytes")["errand"] == 4242
    else:
        assert "census was not recorded, in 1 run: its user cannot read" in notes(pk, "--by=bytes")


def test_a_static_child_is_named_and_its_time_is_unseen(pk):
    static = program("sampler_truth.c", "static", "-static")
    used = int(record(pk, "--cpu", "bash", "-c", f"{static} cpu 1 0.3; exit").stdout.split()[0])
    assert own(pk, "cpu")["[unseen]"] == pytest.approx(used, rel=0.25)
    assert "static was not recorded, in 1 run: it is statically linked" in notes(pk, "--by=cpu")


def test_a_process_goes_by_its_title(pk):
    record(pk, "--heap=exact", host(), "titles", "x" * 40)
    rows = own(pk, "bytes", "--focus=^errand$", "--group=process")
    assert sorted(name.rsplit(" ", 1)[0] for name in rows) == ["shop: checkpointer", "shop: wal writer"]


def test_a_daemon_that_outlives_the_command_is_said_to_run(pk):
    reading, writing = os.pipe()
    try:
        record(pk, "--heap=exact", host(), "leaves_a_daemon", stdin=reading)
    finally:
        os.close(reading)
        os.close(writing)
    assert own(pk, "live")["errand"] == 4242
    assert "left 1 of its processes still running" in notes(pk, "--by=live")
    assert "exited cleanly" not in pk("info").stdout


def test_no_tick_comes_before_the_record_by_which_a_process_is_found(pk):
    first_record, image = 4096 + 24, 1
    for _ in range(150):
        pk("record", "--cpu=10000", "-o", "run.pkp", "true")
        assert (pk.folder / "run.pkp").read_bytes()[first_record] == image
