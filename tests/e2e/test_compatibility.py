"""What a release promises. Lines may be added to the pinned files, and none may change or go."""

import csv
import gzip
import re

import pytest
from harness import FIXTURES

COMPAT = FIXTURES / "compat"
# The runs in every compat/v*.db.gz that were imported from one file of the corpus.
STORED = {
    "cpu": "pprof/postroom-cpu.pb.gz",
    "heap": "pprof/postroom-heap-sampled.pb.gz",
    "perf": "perf-script/weave.perf",
    "heaptrack": "heaptrack/pantry.heaptrack.zst",
    "massif": "massif/pantry.massif.out",
}
QUESTIONS = [
    "top cpu",
    "tree cpu",
    "callers main.weigh cpu",
    "list main.weigh cpu",
    "runs",
    "info runtime",
    "info heaptrack",
    "hist heaptrack",
    "timeline runtime",
    "diff repeats parts",
]
# The only pinned options that may be missing from the help. They must still be accepted.
UNLISTED = [("record", "--type"), ("record", "--measure"), ("compare", "--type"), ("compare", "--measure")]


@pytest.fixture(params=sorted(COMPAT.glob("v*.db.gz")), ids=lambda path: path.name)
def old(pk, request):
    pk.store.write_bytes(gzip.decompress(request.param.read_bytes()))
    return pk


def key_paths(value, path):
    if isinstance(value, dict):
        return {
            found for key, inner in value.items() for found in {f"{path}.{key}", *key_paths(inner, f"{path}.{key}")}
        }
    return {found for inner in value for found in key_paths(inner, f"{path}[]")} if isinstance(value, list) else set()


def interface(pk):
    lines = set()
    for question in QUESTIONS:
        lines |= key_paths(pk.json(*question.split()), f"json {question.split()[0]} ")
    views = [row["name"] for row in pk.json("sql", "SELECT name FROM sqlite_schema WHERE type = 'view'")["rows"]]
    for view in [*views, "events"]:
        lines |= {
            f"sql {view} {n} {column}"
            for n, column in enumerate(pk.json("sql", f"SELECT * FROM {view} LIMIT 1")["columns"])
        }
    for command in re.findall(r"^  ([a-z]+)  ", pk("--help").stdout, re.M):
        lines |= {
            f"option {command} {name}"
            for name in re.findall(r"^  (?:-\w, )?(--[\w-]+)", pk(command, "--help").stdout, re.M)
        }
    return lines


def test_options_json_keys_and_views_are_all_still_there(old):
    pinned = set((COMPAT / "interface.txt").read_text().splitlines())
    present = interface(old)
    for command, name in UNLISTED:
        old(command, f"{name}=x", "--help")
        present.add(f"option {command} {name}")
    assert sorted(pinned - present) == []
    assert sorted(present - pinned) == [], "add these to interface.txt"


def test_an_old_store_has_the_figures_of_the_files_in_it(old):
    with open(FIXTURES / "corpus/expected.tsv", encoding="utf-8", newline="") as table:
        rows = list(csv.DictReader(table, delimiter="\t", quoting=csv.QUOTE_NONE))
    for run, file in STORED.items():
        for row in [row for row in rows if row["file"] == file] or pytest.fail(file):
            report = old.top(run, f"--by={row['measure']}")
            assert (report["total"] if row["kind"] == "total" else report["rows"][row["name"]][row["kind"]]) == int(
                row["value"]
            )
    # Each of these is the pair diff-gone-and-new, whose totals are 100 and 110.
    assert [old.top(kind)["total"] for kind in ("parts", "repeats", "series")] == [210, 105, 110]


@pytest.mark.parametrize(
    "run, file, question",
    [
        ("runtime", COMPAT / "v1.pkp", "top --by=promoted --group=function,source --limit=0"),
        ("runtime", COMPAT / "v1.pkp", "timeline"),
        ("heaptrack", FIXTURES / "corpus" / STORED["heaptrack"], "top --by=live --at=peak --limit=0"),
        ("perf", FIXTURES / "corpus" / STORED["perf"], "top --from=100ms --to=300ms --group=thread"),
        ("massif", FIXTURES / "corpus" / STORED["massif"], "timeline"),
    ],
)
def test_an_old_stores_events_answer_as_their_file_does(old, run, file, question):
    def figures(subject):
        report = old.json(*question.split(), subject)
        # Names of native frames depend on the binaries at hand.
        return re.sub(
            r"'name': '[^']*'", "", str({key: value for key, value in report.items() if key not in ("run", "notes")})
        )

    assert figures(run) == figures(file)


def test_an_old_store_can_be_added_to(old):
    old("import", "--name=repeats", "--append", old.write("more", "main 90\n"))
    old("rm", "perf")
    assert old.top("repeats")["total"] == 100
