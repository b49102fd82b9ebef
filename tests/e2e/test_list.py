"""`profkit list`: a function's source lines with their weights."""

import csv
import io

import pytest
from harness import FIXTURES
from pprof_writer import pprof

# Go's text names each frame's file and line. `walk` calls itself from line 4, and passes line 4 twice in one stack.
FRAMES = {
    "main": "main.main+0x1\t/build/app/a.go:20",
    "call": "main.walk+0x2\t/build/app/a.go:4",
    "work": "main.walk+0x3\t/build/app/a.go:6",
    "far": "main.walk+0x4\t/build/app/a.go:18",
    "leaf": "main.leaf+0x5\t/build/app/b.go:1",
}
STACKS = [(5, "work call call main"), (3, "leaf work main"), (2, "far main"), (10, "main")]


@pytest.fixture
def run(pk):
    records = (f"{n} @ 0x1\n" + "".join(f"#\t0x1\t{FRAMES[f]}\n" for f in stack.split()) for n, stack in STACKS)
    pk("import", pk.write("walk.txt", "goroutine profile: total 20\n" + "\n".join(records)))
    (pk.folder / "src/app").mkdir(parents=True)
    pk.write("src/app/a.go", "".join(f"\tline {n}\x1b\r\n" for n in range(1, 21)))
    return pk


def weights(report):
    return {row["line"]: (row["self"], row["cum"]) for row in report["rows"] if row["cum"]}


def test_a_stack_counts_once_in_a_line_and_in_the_function(run):
    report = run.json("list", "walk")
    assert (report["function"], report["self"], report["cum"], report["total"]) == ("main.walk", 7, 10, 20)
    assert weights(report) == {4: (0, 5), 6: (5, 8), 18: (2, 2)}


def test_a_share_of_a_negative_total_has_the_sign_of_its_weight(pk):
    source = pk.write("a.pb", pprof([("samples", "count")], [("main;freed", [-30]), ("main;kept", [10])]))
    assert "self -30 (-150.00%), cum -30 (-150.00%)" in pk("list", "freed", source).stdout


def test_without_the_source_it_says_how_to_supply_it(run):
    assert [row["source"] for row in run.json("list", "walk")["rows"]] == [None] * 3
    text = run("list", "walk").stdout
    assert "/build/app/a.go was not found" in text and "--source-dir" in text


def test_source_is_found_under_an_ending_of_its_path(run):
    rows = run.json("list", "walk", "--source-dir=src", "--context=1")["rows"]
    assert [(row["line"], row["source"]) for row in rows] == [
        (n, f"\tline {n}\x1b") for n in (3, 4, 5, 6, 7, 17, 18, 19)
    ]
    for style in ("text", "markdown"):
        text = run("list", "walk", "--source-dir=src", "--context=1", f"--format={style}").stdout
        assert "line 6" in text and "..." in text and "\x1b" not in text and "\t" not in text


def test_a_source_that_is_too_short_is_noted(run):
    run.write("src/app/a.go", "one line\n")
    report = run.json("list", "walk", "--source-dir=src")
    assert len(weights(report)) == 3 and "shorter" in " ".join(report["notes"])


def test_csv_is_one_table_with_notes_on_stderr(run):
    done = run("list", "walk", "--format=csv")
    rows = [(r["file"], r["line"], r["self"], r["cum"]) for r in csv.DictReader(io.StringIO(done.stdout))]
    assert rows[1] == ("/build/app/a.go", "6", "5", "8") and len(rows) == 3
    assert "was not found" in done.stderr


def test_filters_apply(run):
    assert weights(run.json("list", "walk", "--hide=leaf"))[6] == (8, 8)
    assert weights(run.json("list", "walk", "--focus=leaf")) == {6: (0, 3)}
    assert "several names" in run.refuses("list", "main.")
    assert "leaf" in run.refuses("list", "leaf", "--ignore=leaf")


def test_a_profile_without_lines_still_gives_the_totals(pk):
    report = pk.json("list", "b", pk.write("a.folded", "a;b 2\na;b;c 3\n"))
    assert report["rows"] == [{"file": None, "line": None, "self": 2, "cum": 5, "source": None}]
    assert "no source line" in " ".join(report["notes"]) and "+srcline" in " ".join(report["notes"])


def test_totals_equal_those_of_top(pk):
    profile = FIXTURES / "corpus/pprof/postroom-cpu.pb.gz"
    for name, row in pk.top(profile)["rows"].items():
        report = pk.json("list", name, profile)
        assert (report["self"], report["cum"]) == (row["self"], row["cum"])
        assert sum(line["self"] for line in report["rows"]) == row["self"]


def test_lines_that_a_profile_names_as_functions_are_one_function(pk):
    path = pk.write("a.folded", "main (a.py:1);load (a.py:3) 2\nmain (a.py:2);load (a.py:5) 4\n")
    for typed in ("load", "load (a.py:3)"):
        assert [(row["line"], row["cum"]) for row in pk.json("list", typed, path)["rows"]] == [(3, 2), (5, 4)]
    assert pk.json("callers", "load", path)["callers"] == [{"name": "main (a.py)", "weight": 6}]
    assert pk.json("callers", "load (a.py:3)", path)["cum"] == 2
