"""Files that are easily misread. fixtures/misread/expected.tsv has more."""

import bz2
import io
import lzma
import zipfile

import pytest
from harness import FIXTURES

FILES, CORPUS = FIXTURES / "misread", FIXTURES / "corpus"


def selves(pk, *options):
    return {name: row["self"] for name, row in pk.top(*options)["rows"].items() if row["self"]}


@pytest.mark.parametrize(
    "name, options, measure, total",
    [
        ("go119-mutex.txt", [], "delay", pytest.approx(34.675e6, rel=1e-4)),
        ("go126-mutex.txt", [], "delay", pytest.approx(60.77e6, rel=1e-4)),
        ("go126-block.pb.gz", [], "delay", pytest.approx(765e6, rel=1e-3)),
        ("two-types.pb", [], "delay", 9010),
        ("unit-mb.pb", [], "live", 1 << 30),
        ("xtree.ms", ["--by=live"], "live", 1_000_000),
        ("xtree.ms", ["--by=allocs"], "allocs", 1001),
        ("peak-hidden.massif", ["--by=live"], "live", 1_000_001),
        ("newline-in-command.heaptrack.zst", ["--by=allocs"], "allocs", 1002),
    ],
)
def test_totals(pk, name, options, measure, total):
    report = pk.top(FILES / name, *options)
    assert (report["measure"], report["total"]) == (measure, total)


@pytest.mark.parametrize(
    "name, options, words",
    [
        ("go126-mutex.txt", [], "does not tell which Go"),
        ("comment.pb", [], "40% of samples were dropped"),
        ("trace-errors.perf", [], "2 errors"),
        ("peak-hidden.massif", ["--by=peak"], "without stacks was higher"),
    ],
)
def test_notes(pk, name, options, words):
    assert any(words in note for note in pk.top(FILES / name, *options)["notes"])


def test_rows(pk):
    assert selves(pk, FILES / "peak-hidden.massif", "--by=peak") == {"grow": 1_000_000}
    assert selves(pk, FILES / "drop-flag.pb") == selves(pk, FILES / "drop-lazy.pb") == {"main": 10}
    assert sorted(selves(pk, FILES / "minified-columns.cpuprofile", "--by=samples").values()) == [1, 2, 4, 7]
    threads = selves(pk, FILES / "same-thread-name.speedscope.json", "--group=thread")
    assert threads == {"helper (#1)": 60e6, "helper (#2)": 25e6}
    lines = selves(pk, FILES / "hot.cpuprofile", "--group=line", "--by=samples")
    assert max(lines, key=lines.get).endswith("hot.js:3")
    assert pk.top(FILES / "hybrid-cycles.perf")["measure"] == "cycles"


def test_a_difference_has_shares_of_its_base(pk):
    text = pk("top", FILES / "diffbase.pb.gz").stdout
    assert " 25.00%" in text and "-24.50%" in text


def test_bad_folded_lines_are_skipped_only_when_asked(pk):
    path = pk.write("p.folded", "#<Class:Foo>#bar;a 10\nmain;b 2\nmain;c\n#main;d 5\nmain;e -1\n")
    message = pk.refuses("import", path)
    assert "line 3" in message and "--skip-bad-lines" in message
    report = pk.top(path, "--skip-bad-lines")
    assert report["total"] == 12
    assert ["2 malformed lines" in note or "1 stack with #" in note for note in report["notes"]] == [True, True]


def test_a_name_of_the_greatest_length_is_read(pk):
    assert pk.top(pk.write("p.folded", "n" * (1 << 20) + " 3\n"))["total"] == 3
    assert "limit" in pk.refuses("import", pk.write("p.folded", "n" * (1 << 20) + "n 3\n"))


def test_a_limit_of_pprof_is_named(pk):
    assert "more than 63 sample types" in pk.refuses("import", "--type=pprof", pk.write("p", b"\x0a\x02\x08\x01" * 64))


def zipped(content):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as out:
        out.writestr("p.folded", content)
    return archive.getvalue()


@pytest.mark.parametrize(
    "pack, words",
    [
        (lzma.compress, "xz -dc"),
        (bz2.compress, "bzip2 -dc"),
        (zipped, "unzip"),
        (lambda rest: b"JAVA PROFILE 1.0.2\0" + rest, "heap dump"),
        (lambda rest: b'{"snapshot":{"meta":{"node_fields":[]}}}', "--heap-prof"),
    ],
)
def test_a_foreign_file_is_named_with_what_to_do(pk, pack, words):
    assert words in pk.refuses("import", pk.write("p", pack(b"main;a 1\nmain;b 2\n")))


MESSAGES = [
    "Failed to open /tmp/perf-7.map, continuing without symbols\n",
    "no symbols found in /usr/bin/dash, maybe install a debug package?\n",
    "Warning:\nProcessed 90 events and lost 2 chunks!\n\nCheck IO/CPU overload!\n\n",
]


@pytest.mark.parametrize("message", MESSAGES)
def test_perfs_own_messages_may_interrupt_any_line(pk, message):
    text = (FILES / "hybrid-cycles.perf").read_text()
    clean = pk.top(FILES / "hybrid-cycles.perf")["rows"]
    for at in range(0, 200, 13):
        report = pk.top(pk.write("p", text[:at] + message + text[at:]))
        assert report["rows"] == clean, at
        assert any("lost 2 chunks" in note for note in report["notes"]) == ("lost" in message)


def test_perf_text_with_rounds_or_without_tabs(pk):
    text = (FILES / "hybrid-cycles.perf").read_text()
    rounds = "PERF_RECORD_FINISHED_ROUND\n"
    assert pk.top(pk.write("p", rounds * 3 + text.replace("\n\n", "\n\n" + rounds)))["total"] == 10_900_000
    untimed = "app 7 cycles:\nffffffff8100 idle ([kernel.kallsyms])\n   4011f0 main (/app)\n\n"
    assert selves(pk, pk.write("p", untimed * 2)) == {"idle": 2}


def test_rust_names_in_heaptrack_are_demangled(pk):
    text = "v 10400 3\ns 2 /a\ns 17 _RNvCs1234_5crate4grow\ni 10 1 2\nt 1 0\na 8 1\n+ 0\n"
    assert selves(pk, pk.write("p.heaptrack", text)) == {"crate::grow": 8}


def test_py_spys_two_formats_have_the_same_names_in_a_diff(pk):
    runs = CORPUS / "folded/tally.folded", CORPUS / "speedscope/tally.speedscope.json"
    rows = {row["name"]: row for row in pk.json("diff", *runs, "--by=samples", "--limit=0", status=None)["rows"]}
    assert not any("tally.py" in name for name in rows)
    assert rows["mark"]["self_delta"] == 163 - sum(
        self for name, self in selves(pk, runs[0]).items() if name.startswith("mark ")
    )


def test_repeats_keep_their_total_in_pprof(pk):
    files = [
        pk.write(f"{i}.folded", "".join(f"main;f{k} {100_000 + (k - 3) * i}\n" for k in range(7))) for i in (0, 1, 1)
    ]
    pk("import", "--name=r", "--as=repeats", "--measure=bytes", *files)
    pk("export", "-o", "r.pb.gz")
    assert pk.top("r.pb.gz")["total"] == 700_000


@pytest.mark.parametrize("command, name", [("export", "x.pkp"), ("tree", "g.dot")])
def test_an_output_is_not_written_under_another_formats_name(pk, command, name):
    assert "this command writes" in pk.refuses(command, FILES / "two-types.pb", "-o", name)
    assert not (pk.folder / name).exists()
