"""Recordings of workloads whose figures are known."""

import ctypes.util
import math

import pytest
from harness import ROOT
from recording import cum, notes, own, program, record, truth

ALLOCATORS = ["c", "jemalloc", "tcmalloc_minimal", "mimalloc"]


def with_allocator(name):
    library = ctypes.util.find_library(name)
    if not library:
        pytest.skip(f"lib{name} is not installed")
    return {} if name == "c" else {"LD_PRELOAD": library}


def launched(allocator, *command):
    """Puts the allocator after the sampler, in the command alone: a sanitized profkit could not take it."""
    library = with_allocator(allocator).get("LD_PRELOAD", "")
    return ["sh", "-c", f'LD_PRELOAD="$LD_PRELOAD {library}" exec "$@"', "sh", *command]


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_each_call_of_the_malloc_family_counts_once_and_on_its_caller(pk, allocator):
    record(pk, "--heap=exact", *launched(allocator, truth(), "family"))
    assert own(pk, "bytes", "--focus=^(by_|leak)") == {
        "by_malloc": 10010,
        "by_calloc": 10020,
        "by_realloc": 10030,
        "by_reallocarray": 10040,
        "aligned_by_posix": 10050,
        "by_aligned_alloc": 10240,
        "by_memalign": 10070,
        "by_valloc": 10080,
        "leak": 7000,
    }
    assert cum(pk, "allocs")["family"] == 91
    assert own(pk, "leaked", "--focus=^family$") == {"leak": 7000}


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_each_new_counts_once(pk, allocator):
    record(pk, "--heap=exact", *launched(allocator, program("sampler_cxx.cpp", "cxx"), "operators"))
    assert own(pk, "bytes", "--focus=by_new") == {"by_new": 8 + 100 + 4 + 512 + 1024}
    assert own(pk, "allocs", "--focus=by_new") == {"by_new": 5}
    assert "by_new" not in cum(pk, "live")


def test_the_cxx_librarys_reserve_for_exceptions_is_no_leak(pk):
    record(pk, "--heap=exact", program("sampler_cxx.cpp", "cxx"), "operators")
    assert pk.top("--by=bytes", "--min-size=50000")["total"] > 0
    assert pk.top("--by=leaked", "--min-size=50000")["total"] == 0


def test_exact_mode_equals_what_churn_prints(pk):
    printed = pk("record", "--heap=exact", program(ROOT / "bench/inputs/churn.c", "churn"), 3, 0.05).stdout.split()
    assert (cum(pk, "allocs")["work"], cum(pk, "bytes")["work"]) == (int(printed[1]), int(printed[3]))
    assert "work" not in cum(pk, "live")


@pytest.mark.parametrize("interval", [4096, 524288])
def test_sampled_figures_are_unbiased(pk, interval):
    record(pk, f"--heap={interval}", truth(), "sizes")
    found_bytes, found_allocs, temporaries = own(pk, "bytes"), own(pk, "allocs"), own(pk, "temporary")
    for name, count, size in [
        ("small", 2000000, 32),
        ("large", 500, 300000),
        ("mixed_small", 200000, 100),
        ("mixed_large", 2000, 20001),
    ]:
        # Five standard deviations of the binomial count of sampled blocks.
        chance = -math.expm1(-size / interval)
        tolerance = 5 * math.sqrt((1 - chance) / (count * chance)) + 1e-9
        assert found_bytes[name] == pytest.approx(count * size, rel=tolerance), name
        assert found_allocs[name] == pytest.approx(count, rel=tolerance), name
    assert temporaries["temporary"] == pytest.approx(found_allocs["temporary"], abs=1)  # each is rounded
    assert "mixed_large" not in temporaries


@pytest.mark.parametrize("threads", [1, 8])
@pytest.mark.parametrize("hz", [100, 1000])
def test_cpu_total_is_within_5_percent_of_getrusage(pk, hz, threads):
    used = int(record(pk, f"--cpu={hz}", truth(), "cpu", threads, 1.2).stdout.split()[0])
    assert pk.top("--by=cpu")["total"] == pytest.approx(used, rel=0.05)
    assert threads > 1 or "no tick saw" not in notes(pk, "--by=cpu")
    found = cum(pk, "cpu")
    assert found["heavy"] > found.get("light", 0)
    names = {name.split()[0] for name in own(pk, "cpu", "--group=thread")}
    assert names - {"truth"} == {f"worker-{i}" for i in range(threads)}


def test_thousands_of_threads_shorter_than_a_tick_add_up(pk):
    used = int(record(pk, "--cpu=10000", "--heap=exact", "-o", "a.pkp", truth(), "short_threads").stdout.split()[0])
    # The kernel's work of ending a thread comes after the sampler's last look.
    assert 0.6 * 0.95e9 <= pk.top("--by=cpu", "a.pkp")["total"] <= used * 1.05
    assert own(pk, "allocs", "a.pkp")["by_malloc"] == 2000
    assert "no tick saw" in notes(pk, "--by=cpu", "a.pkp")
    assert (pk.folder / "a.pkp").stat().st_size < 2_000_000


def test_c11_threads_are_timed(pk):
    record(pk, "--cpu=1000", truth(), "c11_thread")
    assert cum(pk, "cpu")["c11_worker"] == pytest.approx(0.1e9, rel=0.2)


def test_wall_sees_a_blocked_thread(pk):
    slept = int(record(pk, "--wall", "--cpu", truth(), "blocked").stdout.split()[0])
    assert slept >= 0.4e9
    assert cum(pk, "wall")["sleeper"] == pytest.approx(slept, rel=0.25)
    assert cum(pk, "cpu").get("sleeper", 0) < 0.05e9


def test_a_process_tree_is_one_profile(pk):
    record(pk, "--heap=exact", "--cpu=1000", truth(), "tree")
    ours = "--focus=^(in_parent|in_child|before_exec|after_exec)$"
    assert own(pk, "bytes", ours) == {"in_parent": 100000, "in_child": 20000, "before_exec": 3000, "after_exec": 400}
    assert own(pk, "leaked", ours) == {"in_parent": 100000, "in_child": 20000, "after_exec": 400}
    assert sorted(own(pk, "bytes", ours, "--group=process").values()) == [400, 3000, 20000, 100000]
    assert cum(pk, "cpu")["second_image"] == pytest.approx(0.05e9, rel=0.3)


@pytest.mark.parametrize(("how", "status"), [("kill", 137), ("crash", 139), ("_exit", 3)])
def test_a_program_that_dies_keeps_its_last_event_and_has_no_leaks(pk, how, status):
    pk("record", "--heap=exact", truth(), "dies", how, status=status)
    assert own(pk, "live")["leak"] == 7000
    assert "did not exit cleanly" in notes(pk, "--by=live")
    assert ("status 3 but ran no exit handlers" in notes(pk, "--by=live")) == (how == "_exit")


def test_resident_size_is_recorded(pk):
    record(pk, truth(), "resident")
    peak = pk.json("sql", "select max(weight) as peak from events where name = 'rss'")
    assert 64 << 20 < peak["rows"][0]["peak"] < 80 << 20
