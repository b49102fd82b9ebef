"""libprofkit and its gperftools interface, through the examples and through programs built against them."""

import os
import shutil
import subprocess

import pytest
from harness import BUILD, ROOT, SANITIZED, compile_program
from recording import PRELOAD, cum, notes, own, program, symbols, truth

EXAMPLES = ROOT / "examples"
DEMO = EXAMPLES / "interpreter" / "demo.script"
GPERFTOOLS = BUILD / "libprofkit-gperftools.so"


def run(pk, *command, env=None):
    done = subprocess.run([*map(str, command)], cwd=pk.folder, env=pk.env | (env or {}), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def printed_counts(output):
    lines = (line.split(": ") for line in output.splitlines())
    return {name: {k: int(v) for k, v in (pair.split("=") for pair in pairs.split())} for name, pairs in lines}


def interpret(pk, *intervals):
    return printed_counts(run(pk, BUILD / "examples/interpreter", DEMO, "demo.pkp", *intervals).stdout)


def column(counts, measure):
    return {name: row[measure] for name, row in counts.items() if row.get(measure) and not name.startswith("(")}


def test_an_exact_profile_equals_the_interpreters_own_counts(pk):
    counts = interpret(pk, 1, 1)
    pk("import", "demo.pkp")
    for measure in ("allocs", "bytes", "promoted", "live", "ticks"):
        assert own(pk, measure) == column(counts, measure), measure

    sources = own(pk, "allocs", "--group=source")
    assert (sources["sequence"], sources["marshal"]) == (counts["append"]["allocs"], counts["load_table"]["allocs"])
    loaded = counts["load_table"]["bytes"]
    assert own(pk, "bytes", "--group=label:phase")["loading"] == loaded
    assert own(pk, "bytes", "--group=thread")["loader (2)"] == loaded
    assert own(pk, "cpu", "--group=state") == {state: ns for state, ns in counts["(cpu)"].items() if ns}
    assert set(own(pk, "cpu", "--label=state=foreign")) == {"compress"}
    assert "demo.script:5" in " ".join(own(pk, "bytes", "--group=line"))

    tracker = counts["(tracker)"]
    assert tracker["young"] + tracker["old"] == sum(column(counts, "allocs").values())
    assert tracker["young"] == tracker["promoted"] + tracker["died_young"]
    assert tracker["old"] + tracker["promoted"] - tracker["died_old"] == sum(own(pk, "live-objects").values())
    assert tracker["marks"] == counts["(collections)"]["major"] > 1
    summary = pk("info").stdout
    assert all(text in summary for text in ("minor collections", "live words", "major collection", "Survived"))
    assert "major collection" in pk("timeline").stdout


def test_a_sampled_profile_is_close_to_the_interpreters_own_counts(pk):
    interval = 1024
    counts = interpret(pk, interval)
    for measure in ("bytes", "promoted", "live"):
        found = own(pk, measure, "demo.pkp")
        for name, expected in column(counts, measure).items():
            # Five standard deviations, and room for a sample or two where few are expected.
            assert found.get(name, 0) == pytest.approx(expected, abs=5 * (expected * interval) ** 0.5 + 3 * interval)
        assert set(found) <= set(column(counts, measure))


@pytest.mark.parametrize("joined", [False, True])
def test_the_arenas_pools(pk, joined):
    if joined:
        pk("record", "--heap=exact", BUILD / "examples/arena", "unused.pkp")
        assert not (pk.folder / "unused.pkp").exists()
    else:
        run(pk, BUILD / "examples/arena")
        pk("import", "arena.pkp")
    pools = own(pk, "bytes", "--group=pool")
    assert bool(pools.pop("malloc", 0)) == joined
    assert pools == {"settings": 10000, "request": 640 * 5050, "tokens": 160 * 5050}
    assert own(pk, "live", "--label=source=custom") == {"arena_alloc": 10000}
    assert own(pk, "peak", "--label=source=custom") == {"arena_alloc": 74000, "handle_request": 16000}
    assert not notes(pk, "--by=bytes").count("ignored")


def test_a_runtime_linked_to_the_shared_library_joins_record(pk):
    counts = printed_counts(pk("record", "--heap=exact", "--cpu", BUILD / "examples/interpreter", DEMO, "x.pkp").stdout)
    assert own(pk, "bytes", "--label=pool=default") == column(counts, "bytes")
    assert counts["(tracker)"]["old"] == counts["load_table"]["allocs"]


def test_the_scope_guard_records_its_region_in_every_thread(pk):
    assert run(pk, BUILD / "examples/scope").stdout == "out of queries\n"
    found = {name.split("::")[-1].rstrip("()"): ns for name, ns in cum(pk, "cpu", "scope.pkp").items()}
    assert 0.15e9 < found["index_documents"] < 0.35e9 and 0.1e9 < found["answer_queries"] < 0.25e9
    assert "warm_up" not in found
    assert "queries" in own(pk, "cpu", "scope.pkp", "--group=label:phase")


@pytest.mark.parametrize(
    "sources", [["arena.c"], ["scope.cpp"], ["interpreter/main.c", "interpreter/vm.c", "interpreter/heap.c"]]
)
def test_the_examples_compile_out(pk, sources):
    flags = ["-O0", "-DPROFKIT_DISABLE", "-Wall", "-Wextra", "-Wpedantic", "-Werror", f"-I{ROOT / 'include'}"]
    built = compile_program(EXAMPLES / sources[0], pk.folder / "built", *(EXAMPLES / s for s in sources[1:]), *flags)
    assert "profkit_" not in run(pk, "nm", "-C", built).stdout.replace("profkit_options", "")
    run(pk, built, *([DEMO, "out.pkp"] if len(sources) > 1 else []))
    assert list(pk.folder.iterdir()) == [built]


API = """alloc counter depth discard epoch_ flush free grow grow_as mark move nest_enter nest_leave pool_discard
pool_get pop pop_to promote push safepoint samples_close samples_lost samples_next samples_open set_label set_line
set_stack_callback set_state set_thread source_get start stop sweep_young thread_ tick visit"""

WRAPPED = """__sysv_signal aligned_alloc calloc dlopen free getaddrinfo_a lio_listio malloc memalign mq_notify
posix_memalign profkit_preload_engine pthread_create pthread_sigmask pvalloc realloc reallocarray sigaction sigaltstack
signal signalfd sigprocmask sigtimedwait sigwait sigwaitinfo syscall thrd_create timer_create valloc"""
WRAPPED += " execl execle execlp execv execve execveat execvp execvpe fexecve popen posix_spawn posix_spawnp system"
WRAPPED += " aio_fsync aio_fsync64 aio_read aio_read64 aio_write aio_write64 lio_listio64"
WRAPPED += " brk madvise mmap mmap64 mremap munmap sbrk malloc_usable_size _exit _Exit prctl"

PROFILER = """ProfilerDisable ProfilerEnable ProfilerFlush ProfilerGetCurrentState ProfilerGetStackTrace
ProfilerRegisterThread ProfilerStart ProfilerStartWithOptions ProfilerStop ProfilingIsEnabledForAllThreads"""


def test_the_exported_symbols_are_pinned(pk):
    api = {f"profkit_{name}" for name in API.split()}
    assert symbols(BUILD / "libprofkit.so.0", "--defined-only") == api | {"PROFKIT_0.1"}
    archive = run(pk, "nm", "-gj", "--defined-only", BUILD / "libprofkit.a").stdout.split()
    assert {name for name in archive if not name.startswith("__odr_asan")} == api
    assert symbols(GPERFTOOLS, "--defined-only") == set(PROFILER.split())
    assert symbols(PRELOAD, "--defined-only") == set(WRAPPED.split())


@pytest.mark.skipif(SANITIZED, reason="the library is built with sanitizers")
def test_the_archive_works_in_a_static_program(pk):
    flags = [f"-I{ROOT / 'include'}", BUILD / "libprofkit.a", "-static-pie"]
    run(pk, compile_program(EXAMPLES / "arena.c", pk.folder / "arena", *flags))
    assert cum(pk, "live", "arena.pkp")["main"] == 10000


def for_gperftools():
    return program("sampler_gperftools.c", "profiled", str(GPERFTOOLS), f"-Wl,-rpath,{BUILD}")


def assert_only_inside(pk, path, seconds):
    found = cum(pk, "cpu", path)
    assert found["inside"] == pytest.approx(seconds * 1e9, rel=0.4) and found.get("outside", 0) == 0


def test_profiler_start_and_stop(pk):
    done = run(pk, for_gperftools(), "region", env={"CPUPROFILE_FREQUENCY": "1000"})
    assert_only_inside(pk, "region.prof", 0.4)
    assert f"= {pk.top('region.prof')['total'] // 1000000}/" in done.stderr


def test_go_pprof_reads_the_profile(pk):
    if not shutil.which("go"):
        pytest.skip("Go is not installed")
    run(pk, for_gperftools(), "region")
    report = run(pk, "go", "tool", "pprof", "-top", "-unit=ms", for_gperftools(), "region.prof").stdout
    assert f"of {pk.top('region.prof')['total'] // 1000000}ms total" in report


def test_the_filter_and_the_stop_at_exit(pk):
    run(pk, for_gperftools(), "filtered")
    assert_only_inside(pk, "filtered.prof", 0.2)


def test_a_signal_switches_the_profiler(pk):
    run(pk, for_gperftools(), "switched", env={"CPUPROFILE": "out", "CPUPROFILESIGNAL": "12"})
    assert os.listdir(pk.folder) == ["out.0"]
    assert_only_inside(pk, "out.0", 0.2)


def test_cpuprofile_realtime_counts_sleep(pk):
    run(pk, for_gperftools(), "asleep", env={"CPUPROFILE": "cpu"})
    run(pk, for_gperftools(), "asleep", env={"CPUPROFILE": "real", "CPUPROFILE_REALTIME": "1"})
    assert cum(pk, "cpu", "./real")["asleep"] > 0.15e9 > pk.top("./cpu")["total"]


def test_profiler_get_stack_trace(pk):
    assert run(pk, for_gperftools(), "stack_trace").stdout == "done\n"


def test_cpuprofile_by_preloading_gives_each_program_a_file(pk):
    run(pk, truth(), "tree", env={"LD_PRELOAD": str(GPERFTOOLS), "CPUPROFILE": "out", "CPUPROFILE_FREQUENCY": "1000"})
    parent, child = sorted(os.listdir(pk.folder))
    assert parent == "out" and child.startswith("out_")
    assert "second_image" in cum(pk, "cpu", child) and "second_image" not in cum(pk, "cpu", parent)
