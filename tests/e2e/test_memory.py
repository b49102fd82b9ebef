"""Memory over time. The truths are those of tests/programs/memory_story.c; see also fixtures/memory/README.md."""

import csv
import io
import json

import pytest
from harness import FIXTURES, PROGRAMS, Profkit, compile_program
from pprof_writer import pprof

HEAPTRACK = FIXTURES / "memory" / "story.heaptrack.zst"
MASSIF = FIXTURES / "memory" / "story.massif.out"
AT_PEAK = {"spike": 3_000_000, "hold_table": 1_000_000, "leak_slowly": 105_000}


def selves(report):
    return {name: row["self"] for name, row in report["rows"].items() if row["self"]}


def sections(info):
    return {s["id"]: {row["name"]: row["self"] for row in s["rows"]} for s in info["sections"]}


def sql(pk, query):
    return list(csv.reader(io.StringIO(pk("sql", "--format=csv", query).stdout)))[1:]


@pytest.fixture(scope="module")
def stories(tmp_path_factory):
    pk = Profkit(tmp_path_factory.mktemp("stories"))
    program = compile_program(PROGRAMS / "memory_story.c", pk.folder / "story", "-fno-optimize-sibling-calls")
    pk("record", "--name=recorded", "--heap=exact", "--", program)
    pk("record", "--name=repeated", "--heap=exact", "--repeat=2", "--", program)
    pk("record", "--name=killed", "--heap=exact", "--", program, "die", status=137)
    pk("import", "--name=heaptrack", HEAPTRACK)
    pk("import", "--name=massif", MASSIF)
    return pk


@pytest.mark.parametrize("run", ["recorded", "repeated", "heaptrack", "massif"])
def test_peak_and_leak_are_the_known_ones(stories, run):
    for options in ["--by=peak"], ["--by=live", "--at=peak"], ["--by=peak", "--from=0", "--to=1h"]:
        assert selves(stories.top(run, *options, "--focus=^main$")) == AT_PEAK
    for measure in "leaked", "live", "growth":
        assert selves(stories.top(run, f"--by={measure}", "--focus=^main$")) == {"leak_slowly": 200_000}


def test_totals_equal_those_of_heaptrack_print_and_massif(stories):
    assert stories.top("heaptrack", "--by=peak")["total"] == 4_177_704
    assert stories.top("heaptrack", "--by=leaked")["total"] == 200_000
    assert stories.top("massif", "--by=live", "--at=2089ms")["total"] == 4_105_000


@pytest.mark.parametrize("run", ["recorded", "heaptrack"])
def test_temporaries_sizes_and_lifetimes(stories, run):
    assert selves(stories.top(run, "--by=temporary")) == {"scratch": 4000, "spike": 1}
    assert selves(stories.top(run, "--by=allocs", "--min-size=65", "--max-size=5000")) == {"leak_slowly": 40}
    assert selves(stories.top(run, "--by=bytes", "--group=lifetime", "--focus=leak_")) == {"never freed": 200_000}


def test_growth_between_two_allocations_is_what_leaked_in_between(stories):
    times = sql(stories, "SELECT time_ns FROM events WHERE run = 'recorded' AND function = 'leak_slowly' LIMIT 31")
    report = stories.top("recorded", "--by=growth", f"--from={times[10][0]}ns", f"--to={times[30][0]}ns")
    assert selves(report) == {"leak_slowly": 100_000}


def test_memory_of_a_killed_program_is_not_called_leaked(stories):
    report = stories.top("killed", "--by=leaked", "--focus=^main$")
    assert (report["measure"], report["total"]) == ("live", 1_200_000)
    assert any("did not exit cleanly" in note for note in report["notes"])
    assert "Never freed" not in stories("info", "killed").stdout
    assert "Never freed" in stories("info", "recorded").stdout


def test_approximate_figures_say_so(stories):
    for options in ["--by=temporary"], ["--group=lifetime"], ["--by=growth", "--to=1s"]:
        assert any("approximate" in note for note in stories.top("heaptrack", *options)["notes"])
    assert not stories.top("heaptrack", "--by=peak")["notes"]


def test_info_names_the_peak_and_what_rises(stories):
    info = stories.json("info", "massif")
    assert (info["peak_time"], info["time_unit"]) == (2_089_000_000, "ns")
    assert sections(info)["peak"] == AT_PEAK
    assert list(sections(stories.json("info", "heaptrack"))["rising"]) == ["leak_slowly"]
    assert len(stories("info", "heaptrack").stdout.splitlines()) <= 45
    assert ["total", "", "peak", "bytes", "4105000"] in csv.reader(
        stories("info", "massif", "--format=csv").stdout.splitlines()
    )
    assert "| leak\\_slowly" in stories("info", "massif", "--format=markdown").stdout


def test_the_peak_up_to_a_time_includes_the_state_at_that_time(stories, pk):
    info = stories.json("info", "massif", "--at=2089ms")
    assert (info["peak_time"], sections(info)["peak"]) == (2_089_000_000, AT_PEAK)
    assert sections(stories.json("info", "heaptrack", "--at=0")) == {}
    dumps = [pk.write(f"{n}.pb", pprof([("inuse_space", "bytes")], [("f", [n])])) for n in (5, 9, 7, 20)]
    pk("import", "--name=s", "--as=series", *dumps)
    for at, peak in (1, 5), (2, 9), (3, 9):
        assert sections(pk.json("info", f"--at={at}"))["peak"] == {"f": peak}


def test_info_of_a_run_without_time(pk):
    info = pk.json("info", pk.write("a.folded", "main;a 3\nmain;b 1\n"))
    assert (info["time_unit"], sections(info)) == (None, {"top": {"a": 3, "b": 1}})
    assert "profkit record" in pk.refuses("top", "a.folded", "--to=1s")


def test_events_in_sql(stories):
    query = "SELECT kind, count(*), sum(weight) FROM events WHERE run = 'recorded' AND stack LIKE '%main;%' GROUP BY 1"
    assert sql(stories, query) == [["alloc", "4042", "4456000"], ["exit", "40", "200000"], ["free", "4002", "4256000"]]
    labels = sql(stories, "SELECT labels FROM events WHERE function = 'spike' AND kind = 'alloc' AND run = 'heaptrack'")
    assert [json.loads(row[0])["bytes"] for row in labels] == [3_000_000]
    query = "SELECT sum(weight) FROM events WHERE run = 'massif' AND kind = 'change' AND time_ns <= 2089000000"
    assert sql(stories, query) == [["4105000"]]


def test_one_moment_in_sql_is_looked_up(stories):
    changes = "SELECT function, weight FROM events WHERE kind = 'change' AND {} = 2089000000"
    assert ["spike", "3000000"] in sql(stories, changes.format("time_ns"))
    assert sql(stories, changes.format("time_ns")) == sql(stories, changes.format("+time_ns"))
    plans = [sql(stories, "EXPLAIN QUERY PLAN " + changes.format(time))[0][-1] for time in ("time_ns", "+time_ns")]
    assert plans[0] != plans[1]


def speedscope(**weights_by_unit):
    profiles = [
        {"type": "sampled", "name": "t", "unit": unit, "startValue": 0, "samples": [[0]], "weights": [weight]}
        for unit, weight in weights_by_unit.items()
    ]
    return json.dumps({"shared": {"frames": [{"name": "f"}]}, "profiles": profiles})


def test_a_measure_without_time_refuses_a_window_also_once_it_is_stored(pk):
    pk("import", pk.write("mixed.json", speedscope(seconds=1, bytes=64)))
    for run in "mixed.json", "mixed":
        assert pk.top(run, "--by=cpu", "--to=1min")["total"] == 10**9
        assert "no time information for all of 'bytes'" in pk.refuses("top", run, "--by=bytes", "--to=1min")


def test_a_series_has_a_peak_growth_and_a_dump_at_each_number(pk):
    dumps = [
        pk.write(f"{n}.pb", pprof([("inuse_space", "bytes")], [("main;cache", [100 * n]), ("main;batch", [batch])]))
        for n, batch in enumerate([5, 900, 5, 5, 5], 1)
    ]
    pk("import", "--name=s", "--as=series", *dumps)
    assert selves(pk.top("--by=live")) == {"cache": 500, "batch": 5}
    assert selves(pk.top("--by=peak")) == selves(pk.top("--at=2")) == {"cache": 200, "batch": 900}
    assert selves(pk.top("--by=peak", "--from=3")) == {"cache": 500, "batch": 5}
    assert selves(pk.top("--by=growth")) == {"cache": 400}
    assert selves(pk.top("--by=growth", "--from=2", "--to=4")) == {"cache": 200, "batch": -895}
    info = pk.json("info")
    assert (info["peak_time"], sections(info)["rising"]) == (2, {"cache": 400})
    assert "from 1 to 5" in pk.refuses("top", "--at=3s")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--from=10"], "a time with a unit"),
        (["--from=2s", "--to=1s"], "window is empty"),
        (["--by=peak", "--at=1s"], "--by=live"),
        (["--by=leaked", "--to=1s"], "--by=live"),
    ],
)
def test_senseless_times_are_refused(stories, options, message):
    assert message in stories.refuses("top", "heaptrack", *options)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_heaptrack_reads_every_line_end(pk, end):
    lines = ["v 10400 3", "s 1 f", "i 10 0 1", "t 1 0", "a 20 1", *["+ 0"] * 5, "- 0"]
    assert selves(pk.top(pk.write("h", end.join(lines)), "--by=live")) == {"f": 128}


MASSIF_HEAD = "desc: x\ncmd: a\ntime_unit: i\nsnapshot=0\ntime=5\nmem_heap_B=9\nheap_tree=peak\n"


def test_massif_keeps_pruned_bytes_and_names_with_parentheses(pk):
    tree = (
        "n3: 9 (heap allocation functions)\n n0: 4 0x10: f(int (*)()) (a (1).cpp:7)\n"
        " n0: 3 0x20: ??? (in /lib/libx.so)\n n0: 2 in 4 places, all below massif's threshold (1.00%)\n"
    )
    assert selves(pk.top(pk.write("m", MASSIF_HEAD + tree), "--by=peak", "--group=line")) == {
        "f(int (*)()) a (1).cpp:7": 4,
        "libx.so@0x20": 3,
        "[below massif's threshold]": 2,
    }


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("v 10400 3\na 8 0\n" + "+ 0\n" * 9 + "+ 1\n" + "- 0\n" * 9, "line 12: allocation class 1 has not been"),
        ("v 10400 3\nt 0 1\n", "line 2: stack node 1 has not been"),
        ("v 10400 9\nX a\n", "format 9"),
        ("v 10400 3\nx 1 a\n", "heaptrack_interpret"),
        ("v 10400 3\na 7fffffffffffffff 0\n+ 0\n+ 0\n", "overflow"),
        (MASSIF_HEAD + "n1: 9 (heap)\n", "truncated"),
        (MASSIF_HEAD + "n1: 9 (heap)\n n0: 10 0x1: f (a.c:1)\n", "line 9: the callers"),
    ],
)
def test_bad_files_are_refused(pk, content, message):
    assert message in pk.refuses("import", pk.write("bad", content))
