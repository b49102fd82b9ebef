"""`resident` and `mapped`, on programs whose memory is known by construction and against the kernel's figure."""

import re
import struct
import subprocess
import time
from pathlib import Path

import pytest
from harness import FIXTURES, compile_program
from recording import cum, looks_asked, notes, own, program, record

MIB = 1 << 20
THREE = ["jemalloc", "tcmalloc_minimal", "mimalloc"]


def host(*libraries):
    return program("resident.c", "resident" + "".join(libraries), "-fno-builtin", "-Wl,--no-as-needed", *libraries)


def numbers(done):
    return [int(word) for word in done.stdout.split() if word.isdigit()]


def unrecorded(pk, *command):
    return numbers(subprocess.run(command, cwd=pk.folder, capture_output=True, text=True, check=True))[0]


def resident_pages(task):
    return int((task / "statm").read_text().split()[1])


def mib(amount, tolerance=0.1):
    return pytest.approx(amount * MIB, rel=tolerance)


def total(pk, *args):
    return pk.top("--by=resident", *args)["total"]


def rss(pk):
    return next(counter for counter in pk.json("info")["counters"] if counter["name"] == "rss")


def record_with_times(pk, scenario):
    """The ends of the scenario's rests, as values for --at."""
    done = record(pk, "-o", "run.pkp", host(), scenario)
    pk("import", "run.pkp")
    (start,) = struct.unpack_from("<Q", (pk.folder / "run.pkp").read_bytes(), 24)
    return [f"{moment - start}ns" for moment in numbers(done)]


@pytest.mark.parametrize("modes", [[], ["--heap=exact"]])
def test_every_kind_of_memory_is_on_its_site(pk, modes):
    record(pk, *modes, host(), "kinds")
    assert total(pk) == pytest.approx(unrecorded(pk, host(), "kinds"), rel=0.02)
    rows = own(pk, "resident")
    for name, size in {
        "large_block": 40,
        "half_touched_mapping": 24,
        "cut_mapping": 20,
        "advised_mapping": 10,
        "grown_mapping": 12,
        "moved_break": 8,
        "shared_mapping": 18,
        "file_mapping": 6,
        "[static data: resident]": 16,
        "[thread stacks]": 4,
    }.items():
        assert rows[name] == mib(size), name
    assert rows["small_blocks"] == mib(32, 0.15)
    assert rows.get("untouched_block", 0) < 3 * MIB and rows.get("[unexplained]", 0) < MIB
    assert not [name for name in rows if "profkit" in name or ".pkp" in name]
    kinds = own(pk, "resident", "--group=memory")
    assert kinds["mapping"] == mib(74) and kinds["shared"] == mib(18) and kinds["heap"] == mib(72)
    assert own(pk, "mapped") == {
        "half_touched_mapping": 48 * MIB,
        "advised_mapping": 30 * MIB,
        "cut_mapping": 20 * MIB,
        "shared_mapping": 18 * MIB,
        "grown_mapping": 12 * MIB,
        "moved_break": 8 * MIB,
        "file_mapping": 6 * MIB,
    }
    assert own(pk, "live")["untouched_block"] == 200 * MIB
    sections = [section["id"] for section in pk.json("info")["sections"] if section["measure"] != "cpu"]
    assert sections[:2] == ["memory", "resident"]


@pytest.mark.parametrize("allocator", THREE)
def test_an_allocators_mappings_do_not_count_on_top_of_its_blocks(pk, allocator):
    done = record(pk, host(f"-l{allocator}"), "blocks")
    assert total(pk) == pytest.approx(numbers(done)[0], rel=0.03)
    kinds, rows = own(pk, "resident", "--group=memory"), cum(pk, "resident")
    assert rows["large_block"] == mib(40) and rows["small_blocks"] == mib(32, 0.15)
    assert kinds["mapping"] == mib(24) and kinds.get("unexplained", 0) < MIB
    assert own(pk, "mapped") == {"half_touched_mapping": 48 * MIB}


@pytest.mark.parametrize("allocator", [[], *([f"-l{name}"] for name in THREE)], ids=["glibc", *THREE])
def test_survivors_pin_the_allocators_free_memory(pk, allocator):
    record(pk, "--heap=exact", host(*allocator), "fragments")
    rows = own(pk, "resident", "--at=end")
    assert rows["survivor"] == mib(15.6) and "passer" not in rows
    assert 44 * MIB < rows["[allocator free]"] < 60 * MIB
    pinned = next(section for section in pk.json("info")["sections"] if section["id"] == "pinned")
    assert "pin free memory, at " in pinned["title"]
    assert pinned["rows"][0]["name"] == "survivor" and pinned["rows"][0]["self"] == mib(46)


def test_a_peak_of_free_memory_points_to_who_had_held_it(pk):
    record(pk, "--heap=16K", host(), "emptied")
    assert own(pk, "resident")["[allocator free]"] == mib(32)
    (moment,) = re.findall(r"--at=\d+us", notes(pk, "--by=resident"))
    assert own(pk, "resident", moment)["small_blocks"] == mib(32)
    record(pk, host(), "blocks")
    assert "--at" not in notes(pk, "--by=resident")


def test_the_fragments_of_a_teardown_pin_nothing(pk):
    record(pk, host(), "teardown")
    assert "pinned" not in [section["id"] for section in pk.json("info")["sections"]]


@pytest.mark.parametrize(
    "libraries",
    [
        ("-l:libjemalloc_pic.a", "-lm"),
        ("-l:libjemalloc_pic.a", "-lm", "-s"),
        ("-l:libtcmalloc_minimal.a", "-lstdc++", "-lm"),
    ],
    ids=["jemalloc", "stripped", "tcmalloc"],
)
def test_an_allocator_inside_the_executable_is_seen_by_its_mappings(pk, libraries):
    done = record(pk, host(*libraries), "blocks")
    assert total(pk) == pytest.approx(numbers(done)[0], rel=0.03)
    kinds = own(pk, "resident", "--group=memory")
    assert kinds["allocator"] == mib(75) and kinds["mapping"] == mib(24) and kinds.get("unexplained", 0) < MIB
    if "-lstdc++" in libraries:
        assert "its own mmap" in notes(pk, "--by=mapped")
    else:
        assert pk.top("--by=mapped")["total"] == 48 * MIB
    if libraries[-1] == "-lm" and "-lstdc++" not in libraries:
        rows = cum(pk, "resident")
        assert rows["large_block"] == mib(40) and not [name for name in rows if name.startswith("je_")]
    assert "linked into the program" in notes(pk, "--by=resident")


def test_sampling_blurs_the_rows_and_not_the_total(pk):
    record(pk, host(), "fragments")
    report = pk.top("--by=resident")
    assert not report["margin"]
    assert pk.top("--by=resident", "--at=end")["rows"]["[allocator free]"]["self_margin"] > 2 * MIB
    assert pk.top("--by=resident", "--at=end", "--focus=survivor")["margin"] > 2 * MIB


def test_info_does_not_repeat_the_holders(pk):
    record(pk, host(), "blocks")
    screen, everything = pk("info").stdout, pk("info", "--limit=5").stdout
    assert "Resident, by holder" in screen
    for title in ("Held at the peak", "Never freed", "Counters"):
        assert title in everything and title not in screen
    assert {"peak", "live"} <= {section["id"] for section in pk.json("info")["sections"]}


def test_what_a_child_exits_with_is_mapped_at_the_end(pk):
    record(pk, "sh", "-c", f"'{host()}' blocks; true")
    assert own(pk, "mapped") == {"half_touched_mapping": 48 * MIB}


def test_a_peak_that_lasts_no_time_has_its_holder(pk):
    done = record(pk, host(), "spike")
    assert total(pk) == pytest.approx(numbers(done)[0], rel=0.03)
    assert own(pk, "resident")["large_block"] == mib(40, 0.01)
    assert total(pk, "--at=end") < 5 * MIB
    assert pk.top("--by=mapped", "--to=1ms")["total"] == 0


def test_a_long_interval_loses_no_large_holder(pk):
    record(pk, "--heap=64M", host(), "mapped_spike")
    assert own(pk, "resident")["shared_mapping"] == mib(18, 0.01)
    for _ in range(40):  # until the block is sampled
        record(pk, "--heap=64M", host(), "spike")
        if "large_block" in own(pk, "bytes"):
            break
    assert own(pk, "resident")["large_block"] == mib(40, 0.03)


def test_threads_do_not_run_on_for_a_look_after_the_exit_handlers(pk):
    done = pk("record", "-o", "run.pkp", host(), "company")
    assert numbers(done) == [1] == [looks_asked(pk.folder / "run.pkp")]
    assert own(pk, "resident", "run.pkp")["large_block"] == mib(40, 0.01)


@pytest.mark.parametrize(
    "scenario, holder, size", [("shrunk_spike", "large_block", 40), ("regrown_spike", "regrown_block", 60)]
)
def test_the_peak_of_a_resized_block_has_its_holder(pk, scenario, holder, size):
    record(pk, host(), scenario)
    assert own(pk, "resident")[holder] == mib(size, 0.04)


def test_a_peak_that_no_call_announces_is_found_by_the_high_water_mark(pk):
    done = record(pk, host(), "raw_spike")
    assert total(pk) == pytest.approx(numbers(done)[0], rel=0.1)
    assert rss(pk)["highest"] == pytest.approx(numbers(done)[0], rel=0.1)


def test_what_cannot_be_placed_is_not_spread_around(pk):
    record(pk, host(), "raw")
    rows = own(pk, "resident")
    assert rows["[unexplained]"] == mib(30, 0.02) and rows["large_block"] == mib(40, 0.01)
    assert "--by=resident" not in notes(pk, "--by=peak")


def test_a_heap_that_explains_little_says_so(pk):
    record(pk, host(), "raw_spike")
    for measure in ("peak", "live", "bytes", "leaked"):
        assert "--by=resident" in notes(pk, f"--by={measure}")
    assert "--by=resident" not in notes(pk, "--by=resident") + notes(pk, "--by=cpu")


def test_moments_growth_and_the_timeline(pk):
    first, second, third = record_with_times(pk, "phases")
    assert cum(pk, "resident", f"--at={first}")["main"] == mib(40, 0.01)
    assert cum(pk, "resident", f"--at={second}")["main"] == mib(64, 0.01) == cum(pk, "resident")["main"]
    assert cum(pk, "resident", f"--at={third}")["main"] == mib(24, 0.01)
    assert cum(pk, "resident", f"--to={first}")["main"] < 65 * MIB
    grown = own(pk, "resident", f"--from={first}", f"--to={third}")
    assert grown["half_touched_mapping"] == mib(24, 0.01) and grown["large_block"] == mib(-40, 0.01)
    assert "growth from" in notes(pk, "--by=resident", f"--from={first}")
    assert own(pk, "mapped", f"--from={second}") == {} and own(pk, "mapped") == {"half_touched_mapping": 48 * MIB}

    timeline = pk.json("timeline", "--by=resident")
    assert timeline["group"] == "memory" and timeline["peak"]["total"] == total(pk)
    assert {"heap", "mapping", "file"} <= {band["name"] for band in timeline["bands"]}
    assert pk.json("timeline", "--by=resident", "--focus=large_block")["peak"]["total"] == mib(40, 0.01)
    assert pk.json("timeline", "--by=mapped")["peak"]["total"] == 48 * MIB
    for command in ("tree", "flame", "report", "export --format=folded", "callers large_block", "timeline"):
        assert pk(*command.split(), "--by=resident").stdout


def test_diff_names_what_holds_more(pk):
    record(pk, "--name=before", host(), "spike")
    record(pk, "--name=after", host(), "blocks")
    rows = {row["name"]: row["self_delta"] for row in pk.json("diff", "before", "after", "--by=resident")["rows"]}
    assert rows["half_touched_mapping"] == mib(24, 0.01) and abs(rows.get("large_block", 0)) < MIB


def test_a_page_that_processes_share_counts_once(pk):
    (rested,) = record_with_times(pk, "family")
    rows = own(pk, "resident", f"--at={rested}")
    assert rows["large_block"] == mib(60, 0.02) and rows["shared_mapping"] == mib(18, 0.02)
    assert rows["of_child"] == mib(32, 0.02)
    assert total(pk) == mib(112, 0.03)
    assert rss(pk)["highest"] == mib(112, 0.1)  # between two looks, what the children share is an estimate


@pytest.mark.parametrize(
    "scenario, truth", [("workers", 40 + 80 * 8), ("zeros", 40), ("generations", 120), ("late_child", 40)]
)
def test_the_total_of_forked_processes_is_what_they_touched(pk, scenario, truth):
    record(pk, host(), scenario)
    assert total(pk) == mib(truth + 2, 0.1)
    assert ("between two forks" in notes(pk, "--by=resident")) or scenario != "generations"


def test_a_files_pages_are_no_longer_shared_once_they_are_written(pk):
    (pk.folder / "pages").write_bytes(b"x" * 40 * MIB)
    record(pk, "sh", "-c", f"{host()} overwrite & {host()} overwrite; wait")
    assert total(pk) == mib(82, 0.05)


def test_a_child_that_is_killed_at_once_is_in_the_peak(pk):
    ballast = b"x" * 100 * MIB  # the size of what starts profkit does not matter
    record(pk, host(), "late_kill")
    del ballast
    assert total(pk) > 26 * MIB  # the kernel's mark counts if looks have seen under two thirds of it


def test_a_program_in_a_sandbox_is_not_killed_for_its_last_look(pk):
    pk("record", "--heap", host(), "sandboxed")
    assert own(pk, "peak")["large_block"] == 40 * MIB


def test_a_filter_by_size_says_why_it_leaves_nothing(pk):
    record(pk, host(), "blocks")
    assert "does not know the sizes" in notes(pk, "--by=resident", "--min-size=1M")


def test_what_a_dying_parent_leaves_its_child_counts_once(pk):
    for _ in range(5):
        pk("record", host(), "orphan")
        assert total(pk) == mib(42, 0.1) and rss(pk)["highest"] < 46 * MIB


def test_memory_is_seen_after_the_first_thread_has_ended(pk):
    (rested,) = record_with_times(pk, "headless")
    assert own(pk, "resident", f"--at={rested}")["large_block"] == mib(40, 0.02)


def test_a_running_process_starts_with_what_it_holds(pk):
    with subprocess.Popen([host(), "headless"], stdout=subprocess.DEVNULL) as running:
        while sum(map(resident_pages, Path(f"/proc/{running.pid}/task").iterdir())) * 4096 < 40 * MIB:
            time.sleep(0.01)
        pk("record", f"--pid={running.pid}", "--duration=200ms")
    assert total(pk, "--at=0s") == mib(42, 0.1)
    assert abs(total(pk, "--from=0s")) < 3 * MIB


def test_a_killed_program_says_who_held_memory(pk):
    done = pk("record", host(), "killed", status=137)
    assert total(pk) == pytest.approx(numbers(done)[0], rel=0.03)
    rows = own(pk, "resident", "--at=end")
    assert rows["large_block"] == mib(40, 0.01) and rows["small_blocks"] == mib(32, 0.15)


def test_a_program_that_is_killed_as_it_grows(pk):
    done = pk("record", host(), "runaway", status=137)
    assert total(pk) == pytest.approx(numbers(done)[0], rel=0.04)
    rows = own(pk, "resident")
    # How late the last look comes depends on the load.
    assert rows["glutton"] > 200 * MIB and rows["glutton"] + rows.get("[unexplained]", 0) == mib(400, 0.15)


@pytest.mark.parametrize("mode", ["--cpu", "--heap=exact"])
def test_the_rss_counter_is_the_unrecorded_programs(pk, mode):
    record(pk, mode, host(), "blocks")
    assert rss(pk)["highest"] == pytest.approx(unrecorded(pk, host(), "blocks"), rel=0.02)


def test_a_run_without_it_says_how_to_record_it(pk):
    record(pk, "--cpu", host(), "spike")
    assert "profkit record --heap" in pk.refuses("top", "--by=resident")
    old = min(FIXTURES.glob("compat/**/*.pkp"))
    assert "profkit record --heap" in pk.refuses("top", old, "--by=resident")


def test_a_diff_judges_the_total_without_the_sampling_error_of_its_rows(pk):
    source = """#include <stdlib.h>
        #include <string.h>
        #include <unistd.h>
        void *volatile kept;
        int main(int argc, char **argv) {
            for (int i = 0; i < atoi(argv[1]) * 1024; i++) kept = memset(malloc(1008), 1, 1008);
            usleep(300000);
        }"""
    holder = compile_program(pk.write("hold.c", source), pk.folder / "hold", "-fno-builtin")
    for name, size in {"old": 40, "same": 40, "more": 46}.items():
        pk("record", f"--name={name}", holder, size)
    gate = ["--by=resident", "--fail-over=10%"]
    assert pk.json("diff", "old", "same", *gate)["verdict"] == "unchanged"
    report = pk.json("diff", "old", "more", *gate, status=1)
    assert report["low"] == report["high"] == mib(6)
    assert next(row["high"] - row["low"] for row in report["rows"] if row["name"] == "main") > 6 * MIB
    pk("trend", *gate, status=1)
