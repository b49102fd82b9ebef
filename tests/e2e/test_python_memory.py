"""Python's objects count once each, on the lines where `tracemalloc` has them."""

import json

import pytest
from addresses import output
from pythons import SYSTEM, WORK, each_python, find_python, line_of
from recording import own, record


def by_line(pk, measure, *options, under="hoard"):
    weights = {}
    for name, weight in own(pk, measure, "--group=line", f"--focus=^{under}$", *options).items():
        weights[name.split()[-1]] = weights.get(name.split()[-1], 0) + weight
    return weights


def assert_as_tracemalloc(pk, python, allocator="", slack=0.05):
    peak, lines = json.loads(output(python, WORK, "traced").splitlines()[0])
    record(pk, "--heap=exact", "--", python, WORK, "memory", env={"PYTHONMALLOC": allocator})
    sizes, counts = by_line(pk, "peak"), by_line(pk, "live-objects", "--at=peak")
    assert len(lines) >= 3 and sum(sizes.values()) == pytest.approx(peak, rel=slack)
    for line, (size, count) in lines.items():
        assert sizes[line] == pytest.approx(size, rel=slack) and counts[line] == pytest.approx(count, rel=0.02, abs=20)
    assert not [note for note in pk.top("--by=peak")["notes"] if "free" in note]


@each_python
def test_the_exact_peak_is_that_of_tracemalloc(pk, python):
    assert_as_tracemalloc(pk, python)
    pools = own(pk, "peak", "--group=pool", "--focus=^hoard$")
    assert pools["python"] > 9e6 and pools["malloc"] > 9e6


@each_python
def test_deeply_nested_containers_are_freed_in_exact_mode(pk, python):
    record(pk, "--heap=exact", "-o", "a.pkp", "--", python, WORK, "nest")


@pytest.mark.parametrize("python", [find_python(f"3.{minor}") for minor in (12, 13, 14)])
def test_deeply_nested_dicts_that_are_watched_are_freed_in_exact_mode(pk, python):
    record(pk, "--heap=exact", "-o", "a.pkp", "--", python, WORK, "nest_watched")


@pytest.mark.parametrize("allocator", ["malloc", "pymalloc", "debug"])
def test_any_allocator_is_counted(pk, allocator):
    """The debugging layer asks `malloc` for 24 more bytes a block, which `tracemalloc` does not see."""
    assert_as_tracemalloc(pk, SYSTEM, allocator, 0.1 if allocator == "debug" else 0.05)


@pytest.mark.parametrize("python", [find_python("3.13")])
def test_mimalloc_is_counted(pk, python):
    assert_as_tracemalloc(pk, python, "mimalloc")


@pytest.mark.parametrize("heap", ["exact", "32K"])
def test_resident_memory_is_on_the_lines_that_made_it(pk, heap):
    _, lines = json.loads(output(SYSTEM, WORK, "traced").splitlines()[0])
    record(pk, f"--heap={heap}", "--", SYSTEM, WORK, "resident")
    assert by_line(pk, "resident")[line_of("pages = ")] == pytest.approx(lines[line_of("pages = ")][0], rel=0.2)
    kinds = own(pk, "resident", "--group=memory")
    assert kinds["heap"] > 5 * (kinds.get("mapping", 0) + kinds.get("unexplained", 0))


def test_sampled_objects_add_up_and_stay_in_pythons_arenas(pk):
    _, lines = json.loads(output(SYSTEM, WORK, "traced").splitlines()[0])
    record(pk, "--heap=8K", "--", SYSTEM, WORK, "memory")
    for line in (line_of("words = "), line_of("pages = ")):
        assert by_line(pk, "peak")[line] == pytest.approx(lines[line][0], rel=0.25)
    count = "from sys import getallocatedblocks as f; n = f(); x = [*map(str, range(10, 50010))]; print(f() - n)"
    assert int(pk("record", "--", SYSTEM, "-c", count).stdout) == pytest.approx(50000, abs=100)


@pytest.mark.parametrize("scenario", ["drop", "drop_beside_a_thread"])
def test_sampled_objects_and_temporaries_count_alike_with_one_thread_and_more(pk, scenario):
    record(pk, "--heap=8K", "--", SYSTEM, WORK, scenario)
    allocs, temporary = by_line(pk, "allocs", under="drop"), by_line(pk, "temporary", under="drop")
    lines = [line_of(mark) for mark in ("small_at_once", "large_at_once", "before_another", "before_a_free")]
    assert [allocs[line] for line in lines] == pytest.approx([20_000] * 4, rel=0.2)
    assert [temporary.get(line, 0) / allocs[line] for line in lines] == pytest.approx([1, 1, 0, 0], abs=0.02)


@pytest.mark.parametrize("heap, slack", [("exact", 0.02), ("1K", 0.15)])
def test_a_resized_block_counts_once_at_its_new_size(pk, heap, slack):
    record(pk, f"--heap={heap}", "--", SYSTEM, WORK, "resize")
    found = by_line(pk, "bytes", under="resize")
    for line, size in (("to_pooled", 401), ("to_large", 4001), ("to_shrunk", 451), ("to_smaller", 201)):
        assert found[line_of(line)] == pytest.approx(10_000 * size, rel=slack)


@pytest.mark.parametrize("heap", ["exact", "1K"])
def test_a_block_that_grows_into_malloc_has_the_debugging_layers_bytes(pk, heap):
    record(pk, f"--heap={heap}", "--", SYSTEM, WORK, "resize", env={"PYTHONMALLOC": "debug"})
    assert not own(pk, "bytes", "--focus=^resize$", "--min-size=3000", "--max-size=4040")
    assert own(pk, "bytes", "--focus=^resize$", "--min-size=4041")["resize"] == pytest.approx(40.49e6, rel=0.05)
