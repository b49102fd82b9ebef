"""Each hard host gives the same output, `errno` values and exit status in every mode as it does alone."""

import signal
import subprocess

import pytest
from harness import PROFKIT
from recording import PRELOAD, program

# The status that each has alone, and a line that shows it to have met what it is about.
HOSTS = {
    "tiny_signal_stack": (0, "-1 ENOMEM"),
    "handler_on_a_tight_stack": (0, "handled: 2"),
    "deep_handler": (0, "handled > 1: 1"),
    "endless_handler": (128 + signal.SIGSEGV, ""),
    "raw_signal_reset": (0, "done"),
    "own_signal_63": (128 + 63, "SIGUSR2): 1"),
    "interrupted_read": (0, "-1 EINTR"),
    "long_transfers": (0, "sizeof buffer): 4194304"),
    "timed_waits": (0, "-1 EAGAIN"),
    "brief_waits": (0, "failures: 0"),
    "threads_of_libc": (0, "aio_return(&request): 1"),
    "thousand_threads_in_200_mb": (0, "done"),
    "children_with_own_environments": (0, "ONLY=this"),
    "main_thread_ends_first": (0, "exit handlers ran"),
    "lowest_descriptor": (0, "others: 0"),
    "all_descriptors": (0, "(_SC_OPEN_MAX): 512"),
    "cancelled_threads": (0, "PTHREAD_CANCELED: 1"),
    "lock_errors": (0, "pthread_mutex_lock(&mutex): 130"),
    "writers_go_first": (0, "soon(&until)): 110"),
}


def recorded(*options):
    return [PROFKIT, "record", "-o", "host.pkp", *options, "--"]


def preloaded(*settings):
    return ["env", f"LD_PRELOAD={PRELOAD}", "PROFKIT_OUTPUT=host.pkp", *(f"PROFKIT_{each}" for each in settings)]


MODES = {
    "default": recorded(),
    "wall": recorded("--wall=1000"),
    "exact": recorded("--leaks", "--faults"),
    "outside": recorded("--outside", "--cpu", "--wall"),
    "all": recorded("--cpu=1000", "--wall=1000", "--heap=exact", "--locks"),
    "preloaded": preloaded("CPU=1000", "WALL=1000", "HEAP=exact", "LOCKS=1"),
}


def outcome(pk, command):
    done = subprocess.run(
        command, cwd=pk.folder, env=pk.env, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=120
    )
    errors = [line for line in done.stderr.splitlines() if not line.startswith("profkit:") and "host.pkp" not in line]
    return 128 - done.returncode if done.returncode < 0 else done.returncode, done.stdout.splitlines(), errors


@pytest.mark.parametrize("host", HOSTS)
def test_a_host_behaves_as_it_does_alone(pk, host):
    command = [program("hard_hosts.c", "hard"), host]
    alone = outcome(pk, command)
    assert alone[0] == HOSTS[host][0] and HOSTS[host][1] in "\n".join(alone[1]), alone
    for mode, prefix in MODES.items():
        assert outcome(pk, [*prefix, *command]) == alone, mode
        assert b"PCHK" in (pk.folder / "host.pkp").read_bytes(), mode
        (pk.folder / "host.pkp").unlink()


def test_dd_reads_whole_records_under_wall(pk):
    done = pk(
        "record", "--wall=1000", "dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=100", env={"LC_ALL": "C"}
    )
    assert "100+0 records in" in done.stderr
