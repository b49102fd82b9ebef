"""`record --pid`, on processes that the tests have started."""

import os
import select
import signal
import subprocess
import time
from pathlib import Path

import pytest
from attaching import WAYS, ask, attached, confined, may_trace_others, need_perf_events, run, serving, truth
from harness import BUILD, PROFKIT
from recording import cum, notes, program

ways = pytest.mark.parametrize("how", WAYS.values(), ids=WAYS)


def mappings(process):
    return Path(f"/proc/{process.pid}/maps").read_text()


@ways
def test_old_threads_new_threads_and_new_children_are_sampled(pk, how):
    with serving(*confined(how, truth(), "serve_family")) as server:
        with attached(pk, how, server.pid, "--cpu=500"):
            ask(server)
        assert "profkit" not in mappings(server) and server.poll() is None
    spent = cum(pk, "cpu")
    truths = {"in_main": 0.4, "in_old_thread": 0.2, "in_new_thread": 0.3, "in_child": 0.35, "after_exec": 0.25}
    for name, seconds in truths.items():
        assert spent[name] == pytest.approx(seconds * 1e9, abs=0.15e9), name
    assert pk.top("--by=cpu")["total"] == pytest.approx(1.5e9, rel=0.1)
    assert any(name.startswith("veteran (") for name in cum(pk, "cpu", "--group=thread"))


@pytest.mark.parametrize("how", ["nothing", "capabilities"])
def test_a_slow_leak_is_found_to_the_page_without_touching_the_program(pk, how):
    need_perf_events(how)
    with serving(*confined(how, truth("-static"), "serve_drips")) as server, attached(pk, how, server.pid):
        ask(server)
    touched = cum(pk, "touched")
    assert 50 * 4096 - touched.get("[unseen]", 0) <= touched["drip"] <= 50 * 4096
    assert "ptrace" not in notes(pk)


@ways
def test_the_duration_ends_it(pk, how):
    with serving(*confined(how, truth(), "serve_drips")) as server:
        run(pk, how, f"--pid={server.pid}", "--duration=100ms")
        assert ask(server) == "again\n"
    assert "killed" not in notes(pk) and "first" not in notes(pk)


@ways
def test_elapsed_time_is_on_the_stacks_that_wait_and_that_run(pk, how):
    with serving(*confined(how, truth(), "serve_naps")) as server, attached(pk, how, server.pid, "--wall"):
        began = time.monotonic()
        ask(server)
        elapsed = time.monotonic() - began
    wall = cum(pk, "wall")
    assert wall["naps"] == pytest.approx(elapsed * 1e9, rel=0.3)
    assert wall["usleep"] > 0.3e9 and wall["in_main"] > 0.25e9


@pytest.mark.parametrize("mode", ["--cpu", "--heap=exact"])
def test_resident_memory_is_split_by_kind_and_has_none_of_the_samplers(pk, mode):
    with serving(truth(), "serve_pages") as server, attached(pk, "nothing", server.pid, mode):
        ask(server)
        kernels = 1024 * int(Path(f"/proc/{server.pid}/smaps_rollup").read_text().split("Rss:")[1].split()[0])
    kinds = cum(pk, "resident", "--group=memory")
    assert kinds["mapping"] == pytest.approx(32 << 20, rel=0.01) and kinds["heap"] == pytest.approx(96e5, rel=0.03)
    assert "[file: libc.so.6]" in cum(pk, "resident") and not any("profkit" in name for name in cum(pk, "resident"))
    assert not any("profkit" in name for name in cum(pk, "touched", "--group=module"))
    assert mode != "--cpu" or sum(kinds.values()) == pytest.approx(kernels, rel=0.01)


def test_a_process_whose_first_thread_has_ended(pk):
    with serving(truth(), "serve_headless") as server, attached(pk, "nothing", server.pid, "--cpu", "--heap"):
        ask(server)
    assert cum(pk, "cpu")["in_main"] == pytest.approx(0.4e9, abs=0.15e9)


@pytest.mark.parametrize("mode", ["--cpu", "--heap"])
@ways
def test_the_programs_exit_ends_it(pk, how, mode):
    with serving(*confined(how, truth(), "serve_heap")) as server, attached(pk, how, server.pid, mode) as recorder:
        assert server.communicate("\n")[0].endswith("done\n") and server.returncode == 0
        assert "has ended" in recorder.communicate(timeout=60)[1] and recorder.returncode == 0
    assert len(pk.json("runs")["runs"]) == 1


@pytest.mark.parametrize("allocator", ["libc.so.6", "libjemalloc.so.2"])
def test_the_heap_of_an_idle_process_is_exact_each_time_and_the_hooks_come_off(pk, allocator):
    with serving(truth(), "serve_heap", env=os.environ | {"LD_PRELOAD": allocator}) as server:
        for _ in range(3):
            with attached(pk, "nothing", server.pid, "--heap=exact"):
                assert ask(server).startswith("1 libprofkit-attach")
            assert ask(server) == f"1 {allocator} again\n"
            assert "recording.pkp" not in mappings(server)
            assert (cum(pk, "live")["leak"], cum(pk, "allocs")["churn"]) == (1000 * 1000, 500)
            assert "churn" not in cum(pk, "live")
            said = notes(pk, "--by=live")
            assert "before the recording began are not seen" in said and "unknown blocks" not in said
            with attached(pk, "nothing", server.pid, "--heap"):
                ask(server)


@pytest.mark.parametrize(
    "wait, kind",
    [("time.sleep(99)", "sleep"), ("poller.poll(99000)", "io"), ("lock.acquire(timeout=99)", "lock")],
    ids=["sleep", "poll", "futex"],
)
def test_a_timed_wait_is_still_a_safe_point_after_a_stop(pk, wait, kind):
    code = "import select, threading, time; poller, lock = select.poll(), threading.Lock(); poller.register(0); "
    with serving("/usr/bin/python3", "-c", f"{code} lock.acquire(); print('ready', flush=True); {wait}") as server:
        for _ in range(2):
            said = pk("record", f"--pid={server.pid}", "--heap", "--wall", "--duration=200ms", "-o", "a.pkp").stderr
            assert "warning" not in said and "a.pkp" not in mappings(server)
        assert server.poll() is None
    assert next(iter(pk.top("a.pkp", "--by=wall", "--group=wait")["rows"])) == kind


def test_if_record_is_killed_the_hooks_come_off_too(pk):
    with serving(truth(), "serve_heap") as server:
        with attached(pk, "nothing", server.pid, "--heap", "-o", "a.pkp") as recorder:
            assert "another `profkit record`" in pk.refuses("record", f"--pid={server.pid}", "--heap")
            recorder.kill()
            recorder.wait()
        deadline = time.monotonic() + 30
        while "a.pkp" in mappings(server) and time.monotonic() < deadline:
            time.sleep(0.01)
        assert ask(server) == "1 libc.so.6 again\n"


@ways
def test_if_record_is_killed_its_file_is_finished_and_the_program_runs_on(pk, how):
    with serving(*confined(how, truth(), "serve_naps")) as server:
        with attached(pk, how, server.pid, "-o", "a.pkp") as recorder:
            deputy = os.pidfd_open(int(Path(f"/proc/{recorder.pid}/task/{recorder.pid}/children").read_text()))
            ask(server)
            recorder.kill()
            recorder.wait()
        assert select.select([deputy], [], [], 60)[0]
        os.close(deputy)
        assert "TracerPid:\t0\n" in Path(f"/proc/{server.pid}/status").read_text() and ask(server) == "again\n"
    assert pk.top("a.pkp", "--by=cpu")["total"] == pytest.approx(0.4e9, rel=0.15)


def test_a_process_that_is_killed_has_not_leaked(pk):
    with serving(truth(), "serve_heap") as server, attached(pk, "nothing", server.pid, "--heap=exact") as recorder:
        ask(server)
        server.kill()
        assert recorder.wait() == 0
    assert "did not exit cleanly" in notes(pk, "--by=leaked")


def test_a_container_has_its_own_binaries_and_none_of_our_files(pk):
    inside = pk.folder / "inside"
    inside.mkdir()
    hide = f"mount -t tmpfs none {inside} && cp {truth()} {inside}/app && mount -t tmpfs none {BUILD}"
    if subprocess.run(["unshare", "-rm", "sh", "-c", hide], capture_output=True).returncode:
        pytest.skip("no mount namespaces here")
    with serving("unshare", "-rm", "sh", "-c", f"{hide} && exec {inside}/app serve_heap") as server:
        descriptors = os.listdir(f"/proc/{server.pid}/fd")
        with attached(pk, "nothing", server.pid, "--heap=exact", "-o", inside / "a.pkp"):
            ask(server)
        assert os.listdir(f"/proc/{server.pid}/fd") == descriptors
    assert cum(pk, "live", inside / "a.pkp")["leak"] == 1000 * 1000


def test_another_users_process_is_open_only_to_root(pk):
    if os.geteuid() != 0 or not may_trace_others():
        pytest.skip("only root can start and trace another user's process")
    with serving(*confined("nobody", truth(), "serve_heap")) as server:
        assert "another user (65534)" in run(pk, "capabilities", f"--pid={server.pid}", status=2).stderr
        with attached(pk, "nothing", server.pid, "--heap=exact"):
            ask(server)
    assert cum(pk, "live")["leak"] == 1000 * 1000


@pytest.mark.parametrize("how", ["nothing", "perf"])
def test_a_busy_server_does_not_notice(pk, how):
    with serving(program("outside_host.c", "host")) as server:
        for number in range(12):
            with attached(pk, how, server.pid, "--cpu=1000", "--heap", "-o", "a.pkp") as recorder:
                ask(server)
                if number % 4 == 3:
                    recorder.send_signal(signal.SIGTERM)
                    assert recorder.wait() == 0
        assert server.communicate()[0] == "0 interrupted, 0 lost\n"


@pytest.mark.parametrize(
    "flags, scenario, confinement, cause",
    [
        ((), "never_safe", "nothing", "safe point"),
        (("-static",), "serve_drips", "nothing", "statically linked"),
        ((), "be_traced", "nothing", f"already traced, by process {os.getpid()}"),
        ((), "serve_drips", "perf", "seccomp filter"),
    ],
    ids=["unsafe", "static", "traced", "filtered"],
)
def test_without_a_safe_way_the_sampler_is_refused_and_nothing_changes(pk, flags, scenario, confinement, cause):
    pk.write("a.pkp", "older")
    with serving(*confined(confinement, truth(*flags), scenario)) as server:
        before = mappings(server)
        said = pk.refuses("record", f"--pid={server.pid}", "--heap", "-o", "a.pkp")
        assert cause in said and "`touched`" in said
        assert mappings(server) == before and ask(server) == "again\n"
    assert (pk.folder / "a.pkp").read_text() == "older"


@pytest.mark.parametrize("scope, remedy", [(1, "kernel.yama.ptrace_scope=0"), (3, "until the next boot")])
def test_a_refusal_by_yama_is_explained(pk, scope, remedy):
    """A filter denies the call, and a private mount shows the setting."""
    folder = "/proc/sys/kernel"
    mock = f"mount -t tmpfs none {folder} && mkdir {folder}/yama && echo {scope} > {folder}/yama/ptrace_scope"
    if subprocess.run(["unshare", "-rm", "sh", "-c", mock], capture_output=True).returncode:
        pytest.skip("no mount namespaces here")
    record = " ".join(map(str, confined("perf,trace", PROFKIT, "record", "--pid=$!")))
    script = f"{mock}; sleep 60 & {record}; status=$?; kill $!; exit $status"
    env = pk.env | {"ASAN_OPTIONS": "exitcode=99:detect_leaks=0"}  # the search for leaks needs ptrace
    done = subprocess.run(
        ["unshare", "-rm", "sh", "-c", script], cwd=pk.folder, env=env, capture_output=True, text=True
    )
    assert done.returncode == 2 and f"ptrace_scope is {scope}" in done.stderr and remedy in done.stderr


def test_refusals_name_the_cause_and_the_remedy(pk):
    with serving(truth(), "serve_family") as server:
        thread = next(tid for tid in os.listdir(f"/proc/{server.pid}/task") if int(tid) != server.pid)
        assert f"--pid={server.pid} records its process" in pk.refuses("record", f"--pid={thread}")
        assert "takes no command" in pk.refuses("record", f"--pid={server.pid}", "--", "true")
    assert "no such process" in pk.refuses("record", "--pid=2147483647")
    with serving(truth(), "be_closed") as server:
        assert "with sudo" in run(pk, "capabilities", f"--pid={server.pid}", status=2).stderr
    with serving(truth(), "be_traced") as server:
        assert "already traced" in run(pk, "perf", f"--pid={server.pid}", status=2).stderr
    assert not pk.store.exists()
