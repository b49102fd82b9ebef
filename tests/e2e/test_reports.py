"""top, tree and callers. Figures for the Go profiles are from `go tool pprof` 1.19.8 (-tags, -top, -peek)."""

import csv
import io
import json

import pytest
from harness import FIXTURES
from pprof_writer import pprof

CPU = FIXTURES / "corpus/pprof/postroom-cpu.pb.gz"
HEAP = FIXTURES / "corpus/pprof/postroom-heap.before.pb.gz"
RECURSION = FIXTURES / "cases/recursion.folded"


def weights(report):
    return {name: (row["self"], row["cum"]) for name, row in report["rows"].items()}


def test_top_as_text(pk):
    assert pk("top", "-", "--limit=2", "--measure=bytes", input=RECURSION.read_text()).stdout == (
        "bytes of stdin: 20 B\n"
        "self   self%   cum    cum%  function\n"
        "10 B  50.00%  16 B  80.00%  visit\n"
        " 7 B  35.00%  17 B  85.00%  walk\n"
        "2 more rows, with 15.00% of the total as self. --limit=0 shows all.\n"
    )


def test_the_header_has_run_total_and_sample_count(pk):
    pk("import", CPU)
    assert pk("top").stdout.startswith("cpu of postroom-cpu: 1.33 s ±17% in 133 samples\n")


def test_huge_weights_keep_their_percentages(pk):
    text = pk("top", FIXTURES / "cases/huge-weights.folded").stdout
    assert "300,000,000,000,000,000  75.00%" in text and "25.00%" in text


def test_rows_are_sorted_by_the_column_then_by_name(pk):
    pk.write("a", "m;b 2\nm;a 2\nm;c 3\n")
    assert list(pk.top("a")["rows"]) == ["c", "a", "b", "m"]
    assert list(pk.top("a", "--sort", "cum")["rows"]) == ["m", "c", "a", "b"]


def test_csv_and_markdown(pk):
    rows = list(csv.DictReader(io.StringIO(pk("top", RECURSION, "--format=csv").stdout)))
    assert [(r["name"], r["self"], r["cum"], r["self_percent"]) for r in rows[:1]] == [("visit", "10", "16", "50.00")]
    pk("top", RECURSION, "-o", "top.md")
    assert "| ---: | --- |\n| 10 | 50.00% | 16 | 80.00% | visit |\n" in (pk.folder / "top.md").read_text()


@pytest.mark.parametrize(
    "options, total, expected",
    [
        (["--focus=vis"], 16, {"visit": (10, 16), "walk": (6, 16), "main": (0, 16)}),
        (["--focus=^walk$", "--ignore=visit"], 1, {"walk": (1, 1), "main": (0, 1)}),
        (["--focus=walk", "--focus=finish"], 0, {}),
        (["--hide=walk|finish"], 20, {"visit": (16, 16), "main": (4, 20)}),
        (["--hide=."], 20, {"[no stack]": (20, 20)}),
        (
            ["--group=stack", "--hide=visit|finish"],
            20,
            {"main;walk;walk;walk": (10, 10), "main;walk;walk": (6, 16), "main;walk": (1, 17), "main": (3, 20)},
        ),
    ],
)
def test_filters(pk, options, total, expected):
    report = pk.top(RECURSION, *options)
    assert (report["total"], weights(report)) == (total, expected)


def test_labels_group_filter_and_combine(pk):
    samples = [
        ("main;a", [1], {"thread": "io (12)", "bytes": 16}),
        ("main;b", [2], {"thread": "io (13)", "bytes": 4096}),
        ("main;a", [4], {"thread": "ui (14)", "bytes": 4096}),
    ]
    pk("import", pk.write("a", pprof([("alloc_space", "bytes")], samples)))
    assert [pk.top(f"--thread={t}")["total"] for t in ("io", "13", "ui (14)", "i")] == [3, 2, 4, 0]
    assert [pk.top(f)["total"] for f in ("--label=bytes=4KiB", "--min-size=17", "--max-size=16")] == [6, 6, 1]
    assert weights(pk.top("--group=function,size")) == {
        "a | 4096 B": (4, 4),
        "b | 4096 B": (2, 2),
        "a | 16 B": (1, 1),
        "main | 16 B": (0, 1),
        "main | 4096 B": (0, 6),
    }
    tree = pk.json("tree", "--group=size")["rows"]
    assert [(r["name"], r["depth"], r["cum"]) for r in tree[:3]] == [("4096 B", 0, 6), ("main", 1, 6), ("a", 2, 4)]


def test_groups_of_a_go_profile(pk):
    desks = pk.top(CPU, "--group=label:desk")["rows"]
    assert {name: row["self"] for name, row in desks.items()} == {"letters": 700_000_000, "parcels": 630_000_000}
    assert pk.top(HEAP, "--by=size")["rows"]["128 B"]["self"] == 1_280_000
    assert list(pk.top(CPU, "--group=module")["rows"]) == ["postroom"]
    lines = pk.top(CPU, "--group=line")["rows"]
    assert sum(row["self"] for name, row in lines.items() if name.startswith("main.stamp ")) == 460_000_000


def test_folded_frames_with_a_place_feed_file_and_line(pk):
    tally = FIXTURES / "corpus/folded/tally.folded"
    assert pk.top(tally, "--group=line")["rows"]["mark (tally.py:6)"]["self"] == 25
    assert next(iter(pk.top(tally, "--group=file")["rows"])) == "tally.py"


def test_allocation_wrappers_are_charged_to_their_callers(pk):
    pk.write(
        "a",
        "main;load;xmalloc 1\nmain;load;std::allocator<int>::allocate(int);operator new(int) 2\nmain;strdup_all 4\n",
    )
    assert weights(pk.top("a", "--measure=bytes")) == {"strdup_all": (4, 4), "load": (3, 3), "main": (0, 7)}
    assert "xmalloc" in pk.top("a", "--measure=bytes", "--keep-wrappers")["rows"]
    assert "xmalloc" in pk.top("a", "--measure=cpu")["rows"]


@pytest.mark.parametrize(
    "name, is_wrapper",
    [
        ("void std::vector<int, std::allocator<int> >::_M_realloc_insert<int>(int&&)", True),
        ("std::_Rb_tree<int, int>::_M_get_node()", True),
        ("<alloc::vec::Vec<T> as core::clone::Clone>::clone", True),
        ("operator new[](unsigned long)", True),
        ("std::vector<int, std::allocator<int> > load<int>(std::string const&)", False),
        ("parse(std::vector<int>&)", False),
        ("core::option::Option<T>::map_or_else", True),
        ("core::slice::sort::stable::driftsort_main", True),
        ("hashbrown::raw::alloc::inner::do_alloc", True),
        ("<u8 as <[_]>::to_vec_in::ConvertVec>::to_vec::<alloc::alloc::Global>", True),
        ("<u8 as app::Encode>::encode", False),
        ("core::Engine::load", False),
        ("core::ops::load(int)", False),
        ("std::rt::lang_start", False),
    ],
)
def test_a_container_is_a_wrapper_and_its_user_is_not(pk, name, is_wrapper):
    rows = pk.top(pk.write("a", f"main;{name} 1\n"), "--measure=bytes")["rows"]
    assert rows["main"]["self"] == is_wrapper


def test_a_measure_that_some_profiles_lack_gets_a_note(pk):
    pk("import", "--name=both", CPU, HEAP)
    assert "Only 1 of the 2 profiles" in pk.top("--by=bytes")["notes"][0]
    assert "--by=bytes" in pk.refuses("top", "--by=cpu", "--group=size")


def test_a_profile_without_samples_says_so(pk):
    empty = pprof([("samples", "count"), ("cpu", "nanoseconds")], [])
    assert "No sample" in pk.top(pk.write("a", empty))["notes"][0]


def test_text_puts_large_negative_rows_first(pk):
    pk.write("a", pprof([("inuse_space", "bytes")], [("main;freed", [-300]), ("main;grew", [100])]))
    lines = [line.split() for line in pk("top", "a").stdout.splitlines()[2:]]
    assert [(line[-1], line[-2]) for line in lines] == [("freed", "-150.00%"), ("grew", "50.00%"), ("main", "-100.00%")]


def test_tree(pk):
    def outline(*options):
        return [(r["depth"], r["name"], r["self"], r["cum"]) for r in pk.json("tree", RECURSION, *options)["rows"]]

    assert outline("--depth=2") == [(0, "main", 0, 20), (1, "walk", 1, 17), (1, "finish", 3, 3)]
    assert outline("--limit=3") == [(0, "main", 0, 20), (1, "walk", 1, 17), (2, "walk", 0, 10)]
    assert sum(row[2] for row in outline("--limit=0")) == 20
    assert outline("--inverted", "--depth=2") == [
        (0, "visit", 10, 10),
        (1, "walk", 0, 10),
        (0, "walk", 7, 7),
        (1, "visit", 0, 6),
        (1, "main", 0, 1),
        (0, "finish", 3, 3),
        (1, "main", 0, 3),
    ]
    assert "dot3 (inlined)" in pk("tree", FIXTURES / "cases/inlined-frames.pb.gz").stdout


def test_callers_count_a_stack_once(pk):
    report = pk.json("callers", "alk", RECURSION)
    assert (report["name"], report["self"], report["cum"]) == ("walk", 7, 17)
    assert [(r["name"], r["weight"]) for r in report["callers"]] == [("main", 17), ("walk", 10), ("visit", 6)]
    assert [(r["name"], r["weight"]) for r in report["callees"]] == [("visit", 16), ("walk", 10)]


@pytest.mark.parametrize(
    "args, words",
    [
        (["top", CPU, "--by=bytes"], ["samples, cpu"]),
        (["top", CPU, "--group=source"], ["--group=line", "label:desk"]),
        (["top", CPU, "--group=fucntion"], ["--group=function"]),
        (["top", CPU, "--thread=1"], ["no thread"]),
        (["top", CPU, "--focus=("], ["--focus", "regular expression"]),
        (["top", CPU, "--from=1s"], ["time"]),
        (["callers", "sortMail", CPU], ["main.sortMail.func2", "main.sortMail.func3"]),
        (["callers", "main.wiegh", CPU], ["main.weigh"]),
    ],
)
def test_a_question_that_cannot_be_answered_says_what_can(pk, args, words):
    message = pk.refuses(*args)
    assert all(word in message for word in words), message


def test_names_are_shortened_for_a_terminal_only(pk):
    name = "std::vector<std::pair<std::string, int>, std::allocator<int>>::emplace_back(std::string const&, int)"
    pk.write("a", f"main;{name} 1\n")
    narrow = {"COLUMNS": "70"}
    assert pk("top", "a", env=narrow).stdout.splitlines()[2].endswith("  std::vector<…>::emplace_back(…)")
    assert name in pk("top", "a").stdout
    assert pk.json("top", "a", env=narrow)["rows"][0]["name"] == name


def test_a_recursion_that_was_sampled_at_every_depth(pk):
    depth = 20_000
    frames = [{"functionName": "walk" if n else "(root)"} for n in range(depth + 1)]
    nodes = [{"id": n, "callFrame": frame, "children": [n + 1] * (n < depth)} for n, frame in enumerate(frames)]
    samples = {"samples": list(range(1, depth + 1)), "timeDeltas": [1] * depth}
    pk("import", pk.write("a", json.dumps({"nodes": nodes, "startTime": 0, "endTime": depth + 1, **samples})))
    report = pk.json("callers", "walk", "--by=samples")
    assert [(row["name"], row["weight"]) for row in report["callers"]] == [("walk", depth - 1)]
    report = pk.json("tree", "--inverted", "--by=samples", "--limit=2000")
    assert [row["cum"] for row in report["rows"]] == list(range(depth, depth - 1000, -1))
    assert not report["complete"]
    assert "Only the innermost 1,000 frames" in pk("flame", "--inverted").stdout
