"""The sampler never harms its host."""

import platform
import resource
import shutil
import subprocess

import pytest
from harness import BUILD, PROFKIT, PROGRAMS, ROOT, compile_program
from recording import PRELOAD, cum, notes, own, program, record, symbols

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the host program has x86-64 assembly")

# Wall ticks come from a precise timer, so they hit far more places than the kernel's CPU ticks can.
HARSH = ["--cpu=1000", "--wall=2000", "--heap=exact"]


def host():
    return program("sampler_host.c", "host")


def plugin(name):
    return program("sampler_plugin.c", f"lib{name}.so", "-shared", "-fPIC", f"-DNAME={name}")


def test_ticks_inside_the_loader(pk):
    record(pk, *HARSH, host(), "loader", plugin("plugin_a"))
    assert cum(pk, "wall")["call_plugin"] > 0


def test_a_plugin_whose_constructor_waits_for_a_thread(pk):
    waiting = program("sampler_plugin.c", "libwaiting.so", "-shared", "-fPIC", "-DWAITS_FOR_THREAD")
    record(pk, *HARSH, host(), "loader", waiting)
    assert own(pk, "allocs")["naps"] > 0


def test_ticks_inside_malloc(pk):
    record(pk, "--cpu=1000", "--wall=2000", "--heap=4096", host(), "allocator")
    found = cum(pk, "cpu")
    assert found["churn"] + found.get("[profkit]", 0) > 0.2e9
    assert not [name for name in found if name.startswith("pk_") or name.startswith("slow_")]


def test_ticks_inside_a_throw_and_exceptions_still_work(pk):
    record(pk, *HARSH, program("sampler_cxx.cpp", "cxx"), "exceptions")
    assert cum(pk, "wall")["__cxa_throw"] > 0


def test_a_c_program_with_a_cxx_plugin(pk):
    record(pk, *HARSH, host(), "cxx_plugin", program("sampler_cxx.cpp", "libcxx.so", "-shared", "-fPIC"))
    assert own(pk, "allocs")["by_new"] == 5


def test_a_library_loaded_where_another_was_keeps_its_own_names(pk):
    (pk.folder / "elsewhere").mkdir()
    shutil.copy(plugin("plugin_a"), pk.folder / "plugin.so")
    shutil.copy(plugin("plugin_b"), pk.folder / "elsewhere" / "plugin.so")
    # The sampler's own mappings may take the freed place, which makes the scenario give up.
    assert any(
        pk("record", "--heap=exact", host(), "same_address", "./plugin.so", "./plugin.so", status=None).returncode == 0
        for _ in range(3)
    )
    assert own(pk, "bytes", "--focus=^plugin_") == {"plugin_a": 4321, "plugin_b": 4321}


def test_fork_with_threads_running(pk):
    record(pk, *HARSH, host(), "forks")
    assert list(own(pk, "allocs", "--focus=^churn$", "--group=process").values()).count(50) == 40


def test_a_child_that_ran_no_fork_handlers_writes_nothing(pk):
    record(pk, "--heap=exact", host(), "raw_fork")
    assert own(pk, "allocs", "--focus=^raw_fork") == {"churn": 10}


def test_no_stray_signal_after_exec(pk):
    record(pk, *HARSH, host(), "execs")


def test_allocation_during_startup_and_thread_exit(pk):
    linked = program("sampler_host.c", "linked", "-Wl,--no-as-needed", str(plugin("plugin_a")))
    record(pk, *HARSH, linked, "thread_exit")
    found = own(pk, "bytes")
    assert (found["during_startup"], found["at_thread_exit"]) == (777, 10 * 3 * 111)
    assert "at_thread_exit" not in own(pk, "leaked")


@pytest.mark.parametrize(
    ("scenario", "function"),
    [("small_stack", "nearly_overflow"), ("coroutine", "in_coroutine"), ("bad_unwind_table", "wrong_tables")],
)
def test_unusual_stacks(pk, scenario, function):
    record(pk, *HARSH, host(), scenario)
    assert cum(pk, "cpu")[function] > 0.05e9


def test_deep_recursion_is_cut_and_marked(pk):
    record(pk, *HARSH, "--max-depth=100", host(), "deep")
    stacks = pk("export", "--format=folded", "--by=allocs", "--focus=^churn$").stdout
    assert stacks == ";".join(["[truncated]", *["descend"] * 99, "churn"]) + " 10\n"
    assert "deeper than 100 frames" in notes(pk)


def test_errno_is_preserved(pk):
    record(pk, *HARSH, host(), "keeps_errno")


def test_a_program_that_closes_descriptors_and_changes_directory(pk):
    record(pk, *HARSH, "-o", "relative.pkp", host(), "daemonizes")
    assert own(pk, "allocs", "relative.pkp")["churn"] == 50000


def test_a_low_limit_on_descriptors_does_not_bring_ours_down(pk):
    listing = pk("record", "--", "sh", "-c", "ulimit -Sn 29; exec ls /proc/self/fd").stdout
    assert [fd for fd in map(int, listing.split()) if 10 < fd < 1024] == []


def test_a_program_with_its_own_sigprof(pk):
    record(pk, "--cpu=1000", host(), "own_sigprof")
    assert cum(pk, "cpu")["own_sigprof"] == pytest.approx(0.35e9, rel=0.15)
    assert cum(pk, "cpu", "--focus=^in_handler$")["main"] > 0


def test_a_program_that_resets_handles_and_blocks_every_signal(pk):
    record(pk, *HARSH, host(), "takes_every_signal")
    assert cum(pk, "cpu")["takes_every_signal"] > 0.27e9


def test_wall_ticks_do_not_end_waits(pk):
    record(pk, "--wall=500", host(), "waits")
    assert cum(pk, "wall")["waits"] > 0.2e9


def assert_stopped_early(pk, cause):
    assert 0 < own(pk, "allocs", "full.pkp")["churn"] < 300000
    assert f"stopped early, while the program went on: {cause}" in notes(pk, "full.pkp")


def test_a_file_size_limit_stops_the_recording_and_not_the_program(pk):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200000, 200000))

    record(pk, *HARSH, "-o", "full.pkp", host(), "fills_disk", preexec_fn=limit)
    assert_stopped_early(pk, "File too large")


def test_a_full_disk_stops_the_recording_and_not_the_program(pk):
    (pk.folder / "disk").mkdir()
    mount = "mount -t tmpfs -o size=200k none disk"
    if subprocess.run(["unshare", "-rm", "sh", "-c", mount], cwd=pk.folder, capture_output=True).returncode:
        pytest.skip("this user cannot mount a small file system")
    script = f'{mount} && "$@" && cp disk/full.pkp .'
    command = [PROFKIT, "record", *HARSH, "-o", "disk/full.pkp", host(), "fills_disk"]
    assert subprocess.check_output(["unshare", "-rm", "sh", "-c", script, "sh", *command], cwd=pk.folder) == b"done\n"
    assert_stopped_early(pk, "No space left on device")


def test_a_sanitized_program_still_runs(pk):
    record(pk, program("sampler_truth.c", "sanitized", "-fsanitize=address"), "cpu", 2, 0.1)
    assert cum(pk, "cpu")["worker"] > 0


def test_so_does_a_plain_program_with_a_sanitized_library(pk):
    source = pk.write("empty.c", "int nothing(void) { return 0; }")
    library = compile_program(source, pk.folder / "libempty.so", "-shared", "-fPIC", "-fsanitize=address")
    record(pk, program("sampler_truth.c", "half-sanitized", "-Wl,--no-as-needed", str(library)), "cpu", 1, 0.05)


@pytest.mark.parametrize("library", [PRELOAD, BUILD / "libprofkit-gperftools.so"])
def test_the_unwinder_is_private_and_takes_no_loader_lock(library):
    imported = symbols(library, "--undefined-only")
    # The preloaded library has the same unwinder, and lists the modules only to rebind an allocator's functions.
    assert "_dl_find_object" in imported and ("dl_iterate_phdr" not in imported or "preload" in str(library))
    assert not [name for name in symbols(library) if name.startswith(("_Unwind", "pk_"))]


MAKEFILE = "all: a b c d\n\t@cat $^\na b c d:\n\t@echo $@ | tr a-z A-Z > $@\n"
REAL_PROGRAMS = {
    "sqlite3": "sqlite3 :memory: 'with recursive n(i) as (select 1 union all select i + 1 from n limit 20000) "
    "select sum(i), count(distinct hex(i)) from n'",
    "python3": "python3 -c 'import subprocess, sys, threading, time; t = threading.Thread(target=time.sleep, "
    'args=[0.05]); t.start(); t.join(); print(subprocess.check_output(["echo", "x"])); sys.exit(4)\'',
    "node": "node -e 'let n = 0; for (let i = 0; i < 1e7; i++) n += i % 7; setTimeout(() => console.log(n), 20)'",
    "git": "rm -rf r; git init -q r && cd r && seq 1000 > f && git add f && git write-tree && git grep -c 7",
    "g++": f"g++ -S -o - {PROGRAMS / 'sampler_plugin.c'} -I {ROOT}",
    "make": "make -B -j4 --no-print-directory",
}


@pytest.mark.parametrize("name", REAL_PROGRAMS)
@pytest.mark.parametrize("modes", [[], ["--wall=500", "--heap=exact"]], ids=["default", "harsh"])
def test_real_programs_behave_the_same(pk, name, modes):
    if not shutil.which(name):
        pytest.skip(f"{name} is not installed")
    pk.write("Makefile", MAKEFILE)
    command = ["bash", "-c", REAL_PROGRAMS[name]]
    native = subprocess.run(command, cwd=pk.folder, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    recorded = pk("record", *modes, "-o", "real.pkp", *command, status=native.returncode)
    assert native.stdout and recorded.stdout == native.stdout
    assert recorded.stderr.splitlines()[:-1] == native.stderr.splitlines()
