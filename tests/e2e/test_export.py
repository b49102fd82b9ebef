"""`profkit export`, read back by pk, by Go's pprof and by flamegraph.pl."""

import gzip
import json
import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from addresses import message, output, parse_message
from harness import FIXTURES

CORPUS = FIXTURES / "corpus"
NAMES = [
    "main",
    "a;b",
    "two\nlines",
    "#root",
    "ends in 12",
    "f<int>(int)",
    "f<int>(long)",
    "é\x1b[0m",
    "</script>",
    "\\",
]
TYPES = {"cpu": ("cpu", "nanoseconds"), "live": ("inuse_space", "bytes"), "delay": ("delay", "nanoseconds")}
FLAMEGRAPH = shutil.which("flamegraph.pl") or "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"
needs_go = pytest.mark.skipif(not shutil.which("go"), reason="Go is not installed")


def random_pprof(seed):
    """Awkward names, inlined frames, two modules, labels, empty stacks and weights beyond a double's precision."""
    generator, strings = random.Random(seed), {"": 0}

    def string(text):
        return strings.setdefault(text, len(strings))

    fields = [(1, message((1, string(name)), (2, string(unit)))) for name, unit in TYPES.values()]
    fields += [(3, message((1, n), (5, string(f"lib{n}.so")), (7, 1))) for n in (1, 2)]
    fields += [(5, message((1, n), (2, string(f)), (4, string(f"{n % 3}.c")))) for n, f in enumerate(NAMES, 1)]
    for location in range(1, 16):
        functions = generator.choices(range(1, len(NAMES) + 1), k=generator.randint(1, 3))
        lines = [(4, message((1, function), (2, generator.randint(1, 5)))) for function in functions]
        fields.append((4, message((1, location), (2, generator.randint(1, 2)), (3, location), *lines)))
    for _ in range(40):
        stack = [(1, generator.randint(1, 15)) for _ in range(generator.randint(0, 6))]
        values = [(2, generator.randrange(2 ** generator.choice([1, 10, 56]))) for _ in TYPES]
        labels = [
            (3, message((1, string("job")), (2, string(generator.choice("xy"))))),
            (3, message((1, string("bytes")), (3, generator.choice([16, 4096])))),
        ]
        fields.append((2, message(*stack, *values, *labels[: generator.randint(0, 2)])))
    return message(*fields, *((6, text.encode()) for text in strings))


def figures(pk, *args):
    report = pk.top(*args)
    rows = {name: (row["self"], row["cum"]) for name, row in report["rows"].items()}
    return report["measure"], report["unit"], report["total"], rows


@pytest.mark.parametrize("seed", range(8))
def test_through_pprof_no_figure_changes(pk, seed):
    pk.write("in.pb", random_pprof(seed))
    filters = [[], ["--hide=^f<"], ["--focus=main", "--ignore=root"], ["--label=job=x"]][seed % 4]
    pk("export", "in.pb", "--format=pprof", "-o", "out.pb.gz", *filters)
    groups = ["function", "line", "module", "stack", "function,label:job", "size"]
    for query in [[], *([f"--by={m}"] for m in TYPES), *([f"--group={g}", "--by=live"] for g in groups)]:
        assert figures(pk, "out.pb.gz", *query) == figures(pk, "in.pb", *query, *filters), query


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("style", ["folded", "speedscope"])
def test_through_the_others_the_total_is_kept(pk, style, seed):
    pk.write("in.pb", random_pprof(seed))
    query = [f"--by={list(TYPES)[seed % 3]}", *[[], ["--hide=main"], ["--focus=main"], ["--group=label:job"]][seed % 4]]
    pk("export", "in.pb", f"--format={style}", "-o", "out", *query)
    assert pk.top("out")["total"] == pk.top("in.pb", *query)["total"] > 0


@pytest.mark.parametrize(
    "name, measures",
    [
        ("pprof/postroom-cpu.pb.gz", "samples cpu"),
        ("pprof/postroom-block.pb.gz", "samples delay"),
        ("pprof/postroom-heap.after.pb.gz", "bytes allocs live live-objects"),
        ("heaptrack/pantry.heaptrack.gz", "bytes allocs live peak temporary"),
        ("massif/pantry.massif.out", "peak"),
        ("perf-script/weave.perf", "cpu samples"),
        ("v8/orchard.cpuprofile", "samples"),
        ("folded/tally.folded", "samples"),
    ],
)
def test_real_profiles_come_back_under_the_same_measures(pk, name, measures):
    pk("export", CORPUS / name, "-o", "out.pb.gz")
    for query in [[], *([f"--by={measure}"] for measure in measures.split())]:
        assert figures(pk, "out.pb.gz", *query) == figures(pk, CORPUS / name, *query)


def test_a_time_window_applies_to_every_measure(pk):
    source = CORPUS / "perf-script/weave.perf"
    window = ["--from=100ms", "--to=300ms"]
    pk("export", source, "-o", "out.pb.gz", *window)
    for by in ("--by=cpu", "--by=samples"):
        assert figures(pk, "out.pb.gz", by) == figures(pk, source, by, *window) != figures(pk, source, by)


def exported_fields(pk, *args):
    return parse_message(gzip.decompress(pk("export", *args, "--format=pprof", text=False).stdout))


def test_the_duration_is_that_of_the_window(pk):
    source = CORPUS / "perf-script/weave.perf"
    (whole,) = exported_fields(pk, source)[10]
    assert exported_fields(pk, source, "--from=100ms", "--to=300ms")[10] == [200_000_000]
    assert exported_fields(pk, source, "--from=100ms", "--to=1h")[10] == [whole - 100_000_000]


def test_the_first_mapping_is_the_programs(pk):
    modules = ["/lib/ld-linux-x86-64.so.2", "[vdso]", "/lib/libz.so", "/opt/x.solver"]
    samples = (f"app 1 {n}.0: 1 cpu-clock:\n\t10 f{n} ({module})\n\n" for n, module in enumerate(modules, 1))
    fields = exported_fields(pk, pk.write("a.perf", "".join(samples)))
    assert len(fields[3]) == 4
    assert fields[6][parse_message(fields[3][0])[5][0]].endswith(b"x.solver")


def test_fractions_keep_their_total(pk):
    pk.write("a.folded", "".join(f"main;f{n} 0.4\n" for n in range(100)))
    assert pk("export", "a.folded", "--format=folded").stdout == (pk.folder / "a.folded").read_text()
    for style in ("pprof", "speedscope"):
        pk("export", "a.folded", f"--format={style}", "-o", "out")
        assert pk.top("out")["total"] == 40


def test_repeats_export_their_mean(pk):
    files = [pk.write(f"{n}.folded", f"a;b {weight}\na;c 3\n") for n, weight in enumerate([1, 2])]
    pk("import", "--name=r", "--as=repeats", *files)
    assert pk("export", "--format=folded").stdout == "a;b 1.5\na;c 3\n"


def test_negative_weights_go_through_pprof_only(pk):
    fields = [(1, message((1, 1), (2, 2))), (2, message((2, 2**64 - 5))), (6, b""), (6, b"samples"), (6, b"count")]
    pk.write("in.pb", message(*fields))
    pk("export", "in.pb", "-o", "out.pb.gz")
    assert pk.top("out.pb.gz")["total"] == -5
    assert "negative" in pk.refuses("export", "in.pb", "--format=folded")


def test_speedscope_has_a_profile_for_each_thread(pk):
    source = CORPUS / "perf-script/weave.perf"
    exported = json.loads(pk("export", source, "--format=speedscope").stdout)
    threads = {name: row["self"] for name, row in pk.top(source, "--group=thread")["rows"].items()}
    assert len(threads) > 1 and {p["name"]: sum(p["weights"]) for p in exported["profiles"]} == threads
    for profile in exported["profiles"]:
        assert (profile["unit"], profile["endValue"]) == ("nanoseconds", sum(profile["weights"]))
        assert len(profile["samples"]) == len(profile["weights"])
        assert max(map(max, profile["samples"])) < len(exported["shared"]["frames"])


def test_an_empty_selection_is_still_a_file(pk):
    pk.write("a.folded", "a;b 1\n")
    done = pk("export", "a.folded", "--focus=nothing", "--format=speedscope")
    assert json.loads(done.stdout)["profiles"][0]["samples"] == [] and "No stack passes" in done.stderr
    exported = parse_message(gzip.decompress(pk("export", "a.folded", "--focus=nothing", text=False).stdout))
    assert len(exported[1]) == 1 and not exported[2]


def go_report(profile, *options):
    """The rows of a report, without its heading."""
    done = subprocess.run(["go", "tool", "pprof", *options, profile], check=True, capture_output=True, text=True)
    assert not done.stderr
    return sorted(re.split(r"flat%.*\n", done.stdout)[-1].splitlines())


@needs_go
@pytest.mark.parametrize(
    "path, index",
    [
        ("corpus/pprof/postroom-cpu.pb.gz", "cpu"),
        ("corpus/pprof/postroom-heap.after.pb.gz", "alloc_space"),
        ("cases/inlined-frames.pb.gz", ""),
    ],
)
def test_go_pprof_shows_equal_rows_labels_and_inlined_frames(pk, path, index):
    pk("export", FIXTURES / path, "-o", "out.pb.gz")
    for report in (["-top", "-lines", "-nodefraction=0"], ["-tags"]):
        options = [*report, f"-sample_index={index}"]
        expected = go_report(FIXTURES / path, "-symbolize=none", *options)
        assert go_report(pk.folder / "out.pb.gz", *options) == expected
        assert expected or report == ["-tags"]


@needs_go
def test_go_pprof_keeps_overloads_apart(pk):
    pk("export", pk.write("a.folded", "main;f<int>(int) 1\nmain;f<int>(long) 2\n"), "-o", "out.pb.gz")
    rows = {row.split()[-1]: row.split()[0] for row in go_report(pk.folder / "out.pb.gz", "-top")}
    assert rows == {"main": "0", "f<int>(int)": "1", "f<int>(long)": "2"}


@pytest.mark.skipif(not Path(FLAMEGRAPH).exists(), reason="flamegraph.pl is not installed")
def test_flamegraph_pl_draws_every_stack(pk):
    pk.write("a.folded", "main;ends in 12; 300\nmain;half 100.5\nmain;other 99.5\n 500\n")
    svg = output("perl", FLAMEGRAPH, input=pk("export", "a.folded", "--format=folded").stdout)
    assert "all (1,000 samples" in svg and "ends in 12 (300 samples" in svg and "[no stack] (500 samples" in svg
