"""Formats that hold calls and no stacks, against their own tools: pstats.Stats and callgrind_annotate."""

import gzip
import json
import marshal
import pstats
import random
import re
import subprocess
from collections import Counter

import pytest
from harness import FIXTURES, compile_program

CORPUS = FIXTURES / "corpus"
KILN = CORPUS / "callgrind" / "callgrind.out.kiln"
BAKERY = CORPUS / "pstats" / "bakery.pstats"


def annotate(path, *options):
    """callgrind_annotate's first event by function, summed over files and objects."""
    command = ["callgrind_annotate", "--auto=no", "--threshold=100", "--show-percs=no", *options, path]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert not done.stderr
    figures = Counter()
    for line in done.stdout.split("file:function")[1].splitlines():
        if row := re.match(r" *([\d,]+)[ \d,.]* \S*?:(.*?)(?: \[[^ ]*\])?$", line):
            figures[row[2]] += int(row[1].replace(",", ""))
    return +figures


def neighbours(report, side):
    return {row["name"]: row["weight"] for row in report[side]}


def test_every_self_figure_is_that_of_callgrind_annotate(pk):
    pk("import", KILN)
    expected = Counter()
    for name, count in annotate(KILN).items():
        expected[name.removesuffix("'2")] += count
    rows = pk.top()["rows"]
    named = {name: row["self"] for name, row in rows.items() if row["self"] and "0x" not in name}
    assert named == {name: count for name, count in expected.items() if "0x" not in name}
    assert rows["stack_shelves"]["cum"] == expected["stack_shelves"], "it calls only itself"


RELAY = """
volatile int sink;
void odd(int n);
void even(int n) { for (int i = 0; i < 50; i++) sink = i; if (n) odd(n - 1); }
void odd(int n) { if (n) even(n - 1); }
int main(void) { even(20); return 0; }
"""


def test_callgrinds_options_change_no_figure_without_a_note(pk):
    program = compile_program(pk.write("relay.c", RELAY), pk.folder / "relay", "-O0", "-gdwarf-4")

    def figures(*options):
        command = ["valgrind", "-q", "--tool=callgrind", "--callgrind-out-file=out", *options, program]
        subprocess.run(command, cwd=pk.folder, check=True)
        report = pk.top("out")
        rows = [(report["rows"][name]["self"], report["rows"][name]["cum"]) for name in ("main", "even", "odd")]
        return rows, any("upper bounds" in note for note in report["notes"])

    plain, is_bound = figures()
    assert plain[0][1] == sum(own for own, _ in plain) and plain[2][1] < plain[1][1] and not is_bound
    assert figures("--separate-callers=3", "--compress-strings=no")[0] == plain
    assert figures("--dump-instr=yes", "--collect-jumps=yes", "--dump-every-bb=5000", "--combine-dumps=yes")[0] == plain
    merged, is_bound = figures("--separate-recs=1")
    assert merged[:2] == plain[:2] and is_bound


def test_every_figure_is_that_of_pstats(pk):
    pk("import", BAKERY)
    times, counts = pk.top("--by=wall")["rows"], pk.top("--by=calls")["rows"]
    for (_, _, name), (_, calls, own, whole, callers) in pstats.Stats(str(BAKERY)).stats.items():
        assert (times[name]["self"], times[name]["cum"]) == pytest.approx((own * 1e9, whole * 1e9), abs=1)
        assert counts[name]["self"] == calls
        counted = neighbours(pk.json("callers", name, "--by=calls"), "callers")
        assert counted == {key[2]: figures[0] for key, figures in callers.items()}
        timed = neighbours(pk.json("callers", name, "--by=wall"), "callers")
        assert timed == pytest.approx({key[2]: figures[3] * 1e9 for key, figures in callers.items()}, abs=1)


def write_cycle(pk, name, even_s):
    """main calls even, which calls odd, which calls even. No stacks without a cycle give these cumulative times."""
    main, even, odd = (("a.py", line, function) for line, function in enumerate(("main", "even", "odd")))
    stats = {
        main: (1, 1, 1.0, 3 + even_s, {}),
        even: (1, 3, even_s, 2 + even_s, {main: (1, 1, 1.0, 2 + even_s), odd: (2, 1, 1.0, 3.0)}),
        odd: (1, 2, 2.0, 1 + even_s, {even: (2, 1, 2.0, 1 + even_s)}),
    }
    return pk.write(name, marshal.dumps(stats))


def test_a_cycle_has_the_files_own_figures_in_top_callers_and_diff(pk):
    pk("import", write_cycle(pk, "old.pstats", 3.0), write_cycle(pk, "new.pstats", 5.0))
    assert {name: row["cum"] for name, row in pk.top("old")["rows"].items()} == {"main": 6e9, "even": 5e9, "odd": 4e9}
    report = pk.json("callers", "even", "old")
    assert (report["cum"], neighbours(report, "callers")) == (5e9, {"main": 5e9, "odd": 3e9})
    rows = {row["name"]: row for row in pk.json("diff", "old", "new", status=None)["rows"]}
    assert (rows["odd"]["cum_delta"], rows["odd"]["self_delta"]) == (2e9, 0)
    pk("import", "--name=both", "--as=repeats", "old.pstats", "new.pstats")
    assert pk.top("both")["rows"]["odd"]["cum"] == 5e9


def test_what_needs_stacks_is_labelled_an_estimate(pk):
    pk("import", BAKERY)
    assert "estimated" in pk("tree").stdout and "estimated" in pk("flame", "--format=svg").stdout
    assert "may never have run" in pk("top", "--focus=sift").stdout
    assert all(line.startswith("[estimated stacks];") for line in pk("export", "--format=folded").stdout.splitlines())
    speedscope = json.loads(pk("export", "--format=speedscope").stdout)
    roots = {speedscope["shared"]["frames"][stack[0]]["name"] for stack in speedscope["profiles"][0]["samples"]}
    assert roots == {"[estimated stacks]"}
    assert b"estimated" in gzip.decompress(pk("export", text=False).stdout)
    assert "estimated" in pk("export", "--format=callgrind").stdout


def test_a_graph_with_countless_paths_makes_few_stacks(pk):
    layers = 60
    lines = ["events: Ir"]
    for layer in range(layers):
        for side in "ab":
            lines += [f"fn={side}{layer}", "1 1000"]
            for callee in "ab" if layer + 1 < layers else "":
                lines += [f"cfn={callee}{layer + 1}", "calls=1 1", f"1 {500 * (layers - layer - 1)}"]
    pk("import", pk.write("ladder.callgrind", "\n".join(lines)))
    stacks = pk("export", "--format=folded").stdout.splitlines()
    assert len(stacks) < 25_000 and sum(int(line.split()[-1]) for line in stacks) == 2000 * layers
    assert pk.top()["rows"]["b20"]["cum"] == 40_000


@pytest.mark.parametrize("path", [KILN, BAKERY])
def test_a_cut_file_says_so(pk, path):
    whole = path.read_bytes()
    for length in (len(whole) // 3, len(whole) // 2, len(whole) - 30):
        assert "truncated" in pk.refuses("import", pk.write("cut", whole[:length]))


@pytest.mark.parametrize("seed", range(4))
def test_an_export_gives_callgrind_annotate_and_profkit_the_same_figures(pk, seed):
    chance = random.Random(seed)
    stacks = (";".join(["main", *chance.choices("abcdef", k=chance.randrange(7))]) for _ in range(40))
    pk("import", pk.write("in.folded", "".join(f"{stack} {chance.randrange(1, 99)}\n" for stack in stacks)))
    rows = pk.top()["rows"]
    pk("export", "-o", "callgrind.out.back")
    own, whole = (annotate(pk.folder / "callgrind.out.back", f"--inclusive={choice}") for choice in ("no", "yes"))
    for name, row in rows.items():
        assert (own[name] + own[name + "'2"], whole[name]) == (row["self"], row["cum"])
    pk("import", "callgrind.out.back")
    assert pk.top()["rows"] == rows


def test_an_export_keeps_every_measure_with_its_unit_and_lines(pk):
    pk("import", "--name=go", next((CORPUS / "pprof").glob("*cpu*")))
    pk("export", "-o", "back.callgrind")
    pk("import", "back.callgrind")
    for options in (["--by=cpu"], ["--by=samples"], ["--group=line"]):
        before, after = (pk.top(run, *options) for run in ("go", "back"))
        assert (before["unit"], before["total"]) == (after["unit"], after["total"])
        assert all(after["rows"][name]["self"] == row["self"] for name, row in before["rows"].items())


def test_pstats_are_read_across_the_ends_of_buffers(pk):
    keys = [(f"{'folder/' * (i % 50)}m{i}.py", i + 1, f"f{i}") for i in range(20_000)]
    stats = {key: (1, 2**40 + i, i / 8, i / 8, {}) for i, key in enumerate(keys)}
    pk("import", pk.write("large.pstats", marshal.dumps(stats)))
    times, counts = pk.top("--by=wall")["rows"], pk.top("--by=calls")["rows"]
    assert {name: row["self"] for name, row in counts.items()} == {key[2]: stats[key][1] for key in keys}
    assert all(times[key[2]]["self"] == stats[key][2] * 1e9 for key in keys[1:])


def write_dispatch(pk, name, dear):
    """parse calls cheap and emit calls dear, both through run. The file cannot say so."""
    calls = {
        "main": {"parse": 1000, "emit": dear},
        "parse": {"run": 1000},
        "emit": {"run": dear},
        "run": {"cheap": 1000, "dear": dear},
    }
    lines = ["events: Ir", "fn=cheap", "1 1000", "fn=dear", f"1 {dear}"]
    for caller, callees in calls.items():
        lines += [f"fn={caller}", *(f"cfn={callee}\ncalls=1 1\n1 {cost}" for callee, cost in callees.items())]
    return pk.write(name, "\n".join(lines))


@pytest.mark.parametrize("repeats", [1, 3])
def test_estimated_figures_decide_no_gate(pk, repeats):
    for name, dear in {"old": 3000, "new": 1000}.items():
        pk("import", f"--name={name}", "--as=repeats", *[write_dispatch(pk, f"{name}.callgrind", dear)] * repeats)
    gate, both = ["old", "new", "--fail-over=1%"], ["--focus=parse", "--focus=cheap"]
    for assumption in ([], ["--assume=exact"]):
        report = pk.json("diff", *gate, *both, *assumption, status=3)
        assert (report["verdict"], report["low"], report["new"]["accuracy"]) == ("inconclusive", None, "unknown")
        assert not re.search("exact|noise|would", str(report["summary"]))
    pk("trend", "--fail-over=1%", *both, status=3)
    for options in (both, ["--focus=parse"], ["--hide=cheap"]):
        report = pk.top("old", *options)
        assert (report["accuracy"], report["margin"]) == ("unknown", None)
    assert pk.top("old")["accuracy"] == pk.top("old", "--trim-path=/src")["accuracy"] == "exact"

    # These totals are the files' own, and their rows are not.
    for option, delta in {"--focus=parse": 0, "--ignore=emit": 0, "--hide=cheap": -2000}.items():
        report = pk.json("diff", *gate, option)
        assert (report["low"], report["high"]) == (delta, delta)
        assert all(row["low"] is None for row in report["rows"]) and "figures are exact" not in str(report["summary"])
        pk("diff", *gate, option, "--each-row", status=3)
    pk("diff", "new", "old", "--fail-over=1%", "--focus=emit", status=1)
    pk("trend", "--fail-over=1%", "--focus=parse")


def test_a_built_in_is_not_the_cause(pk):
    for name, seconds in {"old": 1.0, "new": 9.0}.items():
        main, validate, findall = ("a.py", 1, "main"), ("a.py", 5, "validate"), ("~", 0, "<method 'findall'>")
        stats = {
            main: (1, 1, 4.0, 4 + seconds, {}),
            validate: (1, 1, 0.0, seconds, {main: (1, 1, 0.0, seconds)}),
            findall: (1, 1, seconds, seconds, {validate: (1, 1, seconds, seconds)}),
        }
        pk.write(name, marshal.dumps(stats))
    report = pk.json("diff", "old", "new", "--assume=exact")
    assert "validate" in str(report["cause"]) and findall[2] in [row["name"] for row in report["rows"]]


def test_the_files_own_figures_follow_the_dump_and_the_scale(pk):
    old, new = write_cycle(pk, "old.pstats", 3.0), write_cycle(pk, "new.pstats", 9.0)
    pk("import", old, new)
    report = pk.json("callers", "even", "new", "--base=old", "--normalize")
    assert (report["self"], report["cum"]) == (4.5e9, 5.5e9)
    pk("import", "--name=both", "--as=series", old, new)
    for at, cum in (1, 5e9), (2, 11e9):
        assert pk.top("both", f"--at={at}")["rows"]["even"]["cum"] == cum
