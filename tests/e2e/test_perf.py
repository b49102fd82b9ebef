"""The text of `perf script`. tests/fixtures/perf/README.md says where the figures come from."""

import gzip
import re
from functools import partial

import pytest
from harness import FIXTURES

PERF = FIXTURES / "perf"
DOUBLE, LONG = "mill::Loom<double, 256>::operator()", "mill::Loom<long, 512>::operator()"
GRAPH, FLAT = {DOUBLE: 8, "twist_yarn": 5, LONG: 3}, {DOUBLE: 9, "twist_yarn": 5, LONG: 3}


def selves(pk, *args):
    return {name: row["self"] for name, row in pk.top(*args)["rows"].items() if row["self"]}


def record(*frames, header="app 7 1.000000: 10 cpu-clock:"):
    return header + " \n" + "".join(f"\t{0x1000 + i:16x} {frame}\n" for i, frame in enumerate(frames)) + "\n"


@pytest.mark.parametrize("fields", ["", "-srcline", "-untimed", "-bare"])
def test_call_graphs_read_alike_with_any_fields(pk, fields):
    path = PERF / f"graph{fields}.perf"
    assert selves(pk, path, "--by=samples") == GRAPH
    assert pk.top(path, "--by=samples")["rows"]["run_warp"]["cum"] == 9
    assert pk.top(path)["total"] == (16 if fields == "-bare" else 842105248)


@pytest.mark.parametrize("fields", ["", "-srcline", "-bare"])
def test_records_without_call_graphs_read_alike_with_any_fields(pk, fields):
    path = PERF / f"flat{fields}.perf"
    assert selves(pk, path, "--by=samples") == FLAT
    threads = {"warp 1": 9, "weave": 8} if fields == "-bare" else {"warp 1 (13609)": 9, "weave (13607)": 8}
    assert selves(pk, path, "--by=samples", "--group=thread") == threads


@pytest.mark.parametrize(
    ("name", "lines"), [("graph", {"24": 10, "13": 3, "12": 2, "23": 1}), ("flat", {"24": 12, "12": 4, "13": 1})]
)
def test_source_lines_are_kept(pk, name, lines):
    found = dict.fromkeys(lines, 0)
    for row, count in selves(pk, PERF / f"{name}-srcline.perf", "--by=samples", "--group=line").items():
        found[re.search(r"weave\.cpp:(\d+)", row)[1]] += count
    assert found == lines


def test_inlined_frames_take_their_callers_module(pk):
    assert pk.top(PERF / "dwarf.perf", "--by=samples")["rows"]["_M_run"]["cum"] == 4
    text = "app 7 1.000000: 10 cpu-clock:\n\t12 inner+0x2 (inlined)\n\t12 outer+0x2 (/bin/app)\n\n"
    (module,) = selves(pk, pk.write("p", text), "--group=module")
    assert module.endswith("app")


def test_each_event_is_a_measure(pk):
    path = PERF / "events.perf"
    assert pk.top(path)["total"] == 846153836
    faults = pk.top(path, "--by=page-faults:u")
    assert (faults["total"], faults["rows"]["_dl_relocate_object"]["self"]) == (100, 40)
    assert sorted(selves(pk, path, "--by=samples", "--group=label:event").values()) == [5, 11]
    assert any("2 events" in note for note in pk.top(path, "--by=samples")["notes"])


def test_a_tracepoint_is_counted_and_is_the_default(pk):
    report = pk.top(PERF / "tracepoint.perf")
    assert (report["measure"], report["total"], report["rows"]["mmap64"]["self"]) == ("syscalls:sys_enter_mmap", 24, 22)


@pytest.mark.parametrize(
    ("event", "measure"),
    [("cycles:ppp", "cycles"), ("cycles:Pu", "cycles:u"), ("cpu_core/cycles/P", "cycles")]
    + [("task-clock:u", "cpu"), ("probe:sub", "probe:sub"), ("branches/freq=9/", "branches")],
)
def test_a_measure_is_named_without_what_only_says_how_it_was_sampled(pk, event, measure):
    report = pk.top(pk.write("p", record("f (/a)", header=f"app 7 1.000000: 10 {event}:")))
    assert (report["measure"], report["total"]) == (measure, 10)


def test_time_counts_from_the_first_sample(pk):
    text = "".join(record(f"f{i} (/a)", header=f"app 7 90.{i}00000: {i + 1} cpu-clock:") for i in range(4))
    assert selves(pk, pk.write("p", text), "--from=100ms", "--to=300ms") == {"f1": 2, "f2": 3}


@pytest.mark.parametrize(
    ("header", "thread"),
    [
        ("#1 worker  4102 [000]  5.010000: 10 cpu-clock:", "#1 worker (4102)"),
        ("  fourteen-chars  41/42    5.010000: 10 cpu-clock:", "fourteen-chars (42)"),
        ("             cc1  4102  5.010000: 10 cpu-clock:", "cc1 (4102)"),
        ("v 1.5:  4102  5.010000: 10 cpu-clock:", "v 1.5: (4102)"),
        (":-1    -1 [003]  5.010000: 10 cpu-clock:", ":-1 (-1)"),
        ("gc: sweep 2  4105         10 cpu-clock:", "gc: sweep 2 (4105)"),
    ],
)
def test_a_thread_may_have_any_name(pk, header, thread):
    assert selves(pk, pk.write("p", 2 * record("f (/a)", header=header)), "--group=thread") == {thread: 20}


@pytest.mark.parametrize(
    ("frame", "name"),
    [
        ("f+0x1 (/tmp/a (deleted))", "f"),
        ("f<int (*)()> (/tmp/a (deleted))", "f<int (*)()>"),
        ("operator+ (/a)", "operator+"),
        ("g(int)", "g(int)"),
        ("JS:*run /app/x.js:3:9+0x5c (/tmp/perf-7.map)", "JS:*run /app/x.js:3:9"),
        ("[unknown] (/lib/libz.so.1)", "libz.so.1+0x1000"),
        ("[unknown] ([unknown])", "[unknown]"),
    ],
)
def test_symbols_stay_whole(pk, frame, name):
    assert selves(pk, pk.write("p", record(frame))) == {name: 10}


def test_lost_records_and_unnamed_addresses_get_notes(pk):
    text = record("[unknown] (/a)") + "app 7 1.500000: PERF_RECORD_LOST lost 1234\n" + record("f (/a)")
    report = pk.top(pk.write("p", text))
    notes = " ".join(report["notes"])
    assert report["total"] == 20 and "lost 1,234" in notes and "50% of the samples" in notes


@pytest.mark.parametrize("name", ["graph", "graph-srcline", "graph-untimed", "flat", "flat-srcline"])
def test_text_reads_alike_however_it_was_saved(pk, name):
    text = (PERF / f"{name}.perf").read_text()
    forms = [text.replace("\n", "\r\n"), "\n" + text.replace("\n", "\n\n"), text.rstrip("\n"), text.encode("utf-16")]
    forms += [] if name == "graph-untimed" else [text.expandtabs()]
    expected = pk.top(PERF / f"{name}.perf", "--group=stack")["rows"]
    for form in forms:
        assert pk.top(pk.write("p", form), "--group=stack")["rows"] == expected


@pytest.mark.parametrize("name", ["graph", "flat"])
def test_text_that_stops_inside_a_line_is_refused(pk, name):
    text = (PERF / f"{name}.perf").read_text().rstrip("\n")
    last = text.rindex("\n", 0, text.rindex("cpu-clock")) + 1
    for length in range(last + 13, min(len(text), last + 180), 5):
        if text[length - 1] not in ")\n":
            assert "truncated" in pk.refuses("top", pk.write("p", text[:length])), text[last:length]


def test_a_source_line_after_the_end_of_its_record_is_refused(pk):
    assert "line 3: " in pk.refuses("top", "--type=perf-script", pk.write("p", "\t10 f (/a)\n\n  a.c:7\n"))


@pytest.mark.parametrize("pack", [bytes, partial(gzip.compress, compresslevel=1)], ids=["two threads", "one"])
def test_long_text_is_read_whole_and_its_errors_keep_their_lines(pk, pack):
    """It has more distinct lines than the reader remembers, and every record also repeats one."""
    records, depth = 600, 1000
    lines = []
    for n in range(records):
        lines += [f"app 7 {n}.000000: {n} cpu-clock:", f"\t1 leaf{n % 2}"]
        lines += [f"\t{n * depth + i:x} f" for i in range(depth)]
    text = "\n".join(lines).encode() + b"\n"
    rows = pk.top(pk.write("p", pack(text)))["rows"]
    assert {name: (row["self"], row["cum"]) for name, row in rows.items()} == {
        "leaf0": (sum(range(0, records, 2)),) * 2,
        "leaf1": (sum(range(1, records, 2)),) * 2,
        "f": (0, sum(range(records))),
    }
    broken = "\n".join([*lines[:100_000], "\tjunk", *lines[100_000:200_000]])
    assert "line 100001: " in pk.refuses("top", pk.write("p", pack(broken.encode())))


def test_stray_text_is_refused_with_its_line(pk):
    assert "line 4: " in pk.refuses("top", pk.write("p", record("f (/a)") + "Segmentation fault\n"))


@pytest.mark.parametrize(
    "line", ["tick 1.250000: slow;f 3", "main;std::vector: 3", "[unknown];f 3", '{"nodes":[;f 3', "{main};f 3", "add 3"]
)
def test_folded_stacks_are_not_mistaken_for_other_formats(pk, line):
    assert pk.top(pk.write("p", line + "\n"))["total"] == 3
