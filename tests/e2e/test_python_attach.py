"""A Python that is already running has its frames too, and its small objects."""

import ctypes

import pytest
from attaching import WAYS, ask, attached, need_perf_events, run, serving
from pythons import SYSTEM, WORK, each_python, line_of, pythons
from recording import cum, notes, own

PTRACE_SEIZE = 0x4206


def assert_time_is_on_its_lines(pk):
    weights = cum(pk, "cpu")
    assert weights["squeeze"] > 0.05e9 and weights["spin"] > 0.05e9
    assert weights["squeeze"] + weights["spin"] > 0.7 * weights["<module>"]
    lines = cum(pk, "cpu", "--group=line", "--focus=^deflate$")
    assert lines[f"squeeze {line_of('zlib.compress(text')}"] == max(lines.values())


@each_python
def test_time_is_on_the_lines_of_running_and_blocked_threads(pk, python):
    with serving(python, WORK, "serve") as server, attached(pk, "nothing", server.pid, "--cpu=500", "--wall"):
        ask(server)
    assert_time_is_on_its_lines(pk)
    assert cum(pk, "wall", "--group=line")[f"listen {line_of('inbox.get()')}"] > 0.3e9


@pytest.mark.parametrize("way", ["user", "ptrace"])
def test_neither_root_nor_perf_events_are_needed(pk, way):
    assert run(pk, WAYS[way], "--outside", "--cpu=500", "--", SYSTEM, WORK, "answer").stdout == "done\n"
    assert_time_is_on_its_lines(pk)


@pythons(9, 14)
def test_objects_are_counted_each_time_and_the_allocator_is_put_back(pk, python):
    with serving(python, WORK, "store") as server:
        before = ask(server)
        for _ in range(2):
            with attached(pk, "nothing", server.pid, "--heap=exact"):
                assert ask(server) != before
            counts = own(pk, "live-objects", "--group=line")
            for text in ("words = ", "pages = "):
                (count,) = (count for name, count in counts.items() if name.endswith(line_of(text)))
                assert count == pytest.approx(5000, abs=20)
            assert "are not counted" not in notes(pk, "--by=bytes")
            assert ask(server) == before


def test_a_program_that_drops_the_wrappers_gets_a_note(pk):
    with serving(SYSTEM, "-X", "tracemalloc", WORK, "untrace") as server, attached(pk, "nothing", server.pid, "--heap"):
        ask(server)
    assert "stops a tracemalloc" in notes(pk, "--by=bytes")


def test_a_process_that_a_debugger_holds_has_native_stacks_and_a_note(pk):
    need_perf_events()
    with serving(SYSTEM, WORK, "serve") as server:
        assert ctypes.CDLL(None).ptrace(PTRACE_SEIZE, server.pid, None, None) == 0
        with attached(pk, "nothing", server.pid, "--cpu=500"):
            ask(server)
    assert "could not be traced" in notes(pk) and cum(pk, "cpu")["deflate"] > 0.05e9


@pytest.mark.parametrize("way", ["own", "ptrace"])
def test_huge_pages_are_not_missing_from_touched(pk, way):
    """One sampled fault stands for 127, so the figure can be too high, within its margin."""
    run(pk, WAYS[way], "--outside", "--", SYSTEM, WORK, "huge")
    report = pk.top("--by=touched")
    assert report["total"] > 0.8 * (128 << 20) and report["total"] - report["margin"] < 1.3 * (128 << 20)
