"""Pasted names, filters on labels, and the notes that follow an answer."""

import pytest
from harness import FIXTURES
from pprof_writer import pprof

NAMES = [
    "shop::build(int)",
    "main.(*Cache).Add",
    "[unknown]",
    "operator|(A, B)",
    "f(",
    "operator++",
    "a[3]",
    "Main$1.run",
]
STORY = FIXTURES / "memory" / "story.heaptrack.zst"


@pytest.mark.parametrize("name", NAMES)
def test_a_pasted_name_finds_itself_and_no_other(pk, name):
    pk.write("p.folded", "".join(f"top;{other};leaf {2**i}\n" for i, other in enumerate(NAMES)))
    pk.write("without.folded", "top;leaf 1000\n")
    own, everything = 2 ** NAMES.index(name), 2 ** len(NAMES) - 1
    assert pk.top("p.folded", f"--focus={name}")["total"] == own
    assert pk.top("p.folded", f"--ignore={name}")["total"] == everything - own
    assert pk.top("p.folded", f"--root={name}")["rows"]["[other]"]["self"] == everything - own
    assert set(pk.top("p.folded", f"--show={name}")["rows"]) == {name, "[no stack]"}
    assert set(NAMES) - set(pk.top("p.folded", f"--hide={name}")["rows"]) == {name}
    diff = pk.json("diff", "without.folded", "p.folded", f"--focus={name}")
    assert (diff["base"]["total"], diff["new"]["total"]) == (0, own)


def test_long_names_match_as_short_ones_do(pk):
    filler = "x" * 200_000
    pk.write("p.folded", f"main 4\na{filler}z 1\nb{filler}y 2\n")
    for pattern, total in {"x.*y": 2, "^a.*": 1, "^x": 0, "q|z$": 1, "(x)x*w": 0}.items():
        assert pk.top("p.folded", f"--focus={pattern}")["total"] == total


@pytest.fixture
def labelled(pk):
    labels = [
        {"region": "eu-1", "process": "web (10)", "thread": "io (11)"},
        {"region": "eu-2", "process": "web (20)", "thread": "gc (21)"},
        {"region": "us", "process": "db (30)", "thread": "io (31)"},
        {},
    ]
    pk.write("p.pb", pprof([("samples", "count")], [("f", [2**i], each) for i, each in enumerate(labels)]))
    pk("import", "p.pb")
    return pk


@pytest.mark.parametrize(
    ("filters", "total"),
    [
        ("--label=region=us", 4),
        ("--label=region=us --label=region=eu-1", 5),
        ("--label=region!=us", 11),
        ("--label=region!=us --label=region!=eu-1", 10),
        ("--label=region~^eu", 3),
        ("--label=region~^eu --label=region!=eu-1", 2),
        ("--label=region~2$ --label=region=us", 6),
        ("--label=thread~^io$", 5),
        ("--process=web", 3),
        ("--process=20 --process=db", 6),
        ("--process=web --thread=io", 1),
    ],
)
def test_label_filters(labelled, filters, total):
    assert labelled.top(*filters.split())["total"] == total


def test_a_filter_that_leaves_nothing_says_what_exists(labelled):
    assert "eu-1, eu-2, us" in labelled("top", "--label=region=asia").stdout
    assert "web (10), web (20), db (30)" in labelled("top", "--process=cache").stdout
    assert "No function matches 'zz'" in labelled("top", "--focus=zz").stdout


def test_info_lists_labels(labelled):
    assert "region = eu-1, eu-2, us" in labelled("info").stdout
    assert {"key": "region", "value_count": 3, "values": ["eu-1", "eu-2", "us"]} in labelled.json("info")["labels"]


def test_a_capital_m_is_mebibytes(pk):
    pk.write("p.folded", "a 3\n")
    assert [pk.top("p.folded", "--measure=rss:M")[key] for key in ("unit", "total")] == ["bytes", 3 << 20]
    assert pk.top("p.folded", "--measure=wait:m")["total"] == 180 * 10**9


def test_to_includes_its_dump_for_every_measure(pk):
    files = [pk.write(f"{size}.folded", f"a {size}\n") for size in (1, 2, 5, 9)]
    pk("import", "--name=dumps", "--as=series", "--measure=live", *files)
    assert [pk.top(f"--by={measure}", "--to=3")["total"] for measure in ("live", "peak")] == [5, 5]
    assert pk.json("timeline", "--to=3")["peak"]["total"] == 5


def test_the_two_most_serious_notes_follow_the_answer(pk):
    pk("import", "--name=two", STORY, STORY)
    args = ["top", "--by=peak", "--group=lifetime", "--from=1ms", "--min-size=1TB"]
    notes = pk.json(*args)["notes"]
    assert len(notes) == len(set(notes)) > 2
    lines = pk(*args).stdout.splitlines()
    assert lines[-3].startswith("Note: No stack passes") and lines[-2].startswith("Note: ")
    assert lines[-1] == f"({len(notes) - 2} more notes: --notes=all)"
    assert pk(*args, "--notes=all").stdout.splitlines()[-len(notes) :] == [f"Note: {note}" for note in notes]


def test_a_missing_binary_that_hardly_shows_is_noted_only_if_asked(pk):
    def heap(name, other_bytes):
        lines = f"1: 5 [1: 5] @ 0x400100\n1: {other_bytes} [1: {other_bytes}] @\n"
        header = f"heap profile: 2: {5 + other_bytes} [2: {5 + other_bytes}] @ heapprofile\n"
        return pk.write(
            name, f"{header}{lines}\nMAPPED_LIBRARIES:\n00400000-00500000 r-xp 00000000 08:01 7 /gone/tool\n"
        )

    slight = heap("slight.heap", 1000)
    assert "/gone/tool" in pk("top", heap("plain.heap", 10)).stdout
    assert "Note" not in pk("top", slight).stdout + pk("flame", slight).stdout
    assert "/gone/tool" in pk("top", slight, "--notes=all").stdout
    assert "/gone/tool" in pk("top", slight, "--focus=tool").stdout
    assert any("/gone/tool" in note for note in pk.json("top", slight)["notes"])


def test_leaked_keeps_the_notes_of_live(pk):
    trace = FIXTURES / "memtrace" / "orders.ctf"
    assert any("garbage" in note for note in pk.top(trace, "--by=leaked")["notes"])


def test_a_missing_measure_says_how_to_record_it(pk):
    assert "record --leaks" in pk.refuses("top", STORY, "--by=lost")
