"""An append writes only what is new, and leaves the run as one import of all the files would."""

import random
import sqlite3
from contextlib import closing

import pytest
from harness import FIXTURES
from stores import CPU, HEAPTRACK, PAGE, RECURSION, RELEASED, WIDE, names, put, shell

VIEWS = {
    "profiles": "profile, source, format, duration_ns",
    "measures": "measure, unit, accuracy, total, observations",
    "functions": "measure, function, self, cum",
    "samples": "profile, measure, stack, labels, weight",
    "notes": "profile, concerns, note",
}


def contents(pk, run):
    views = [sorted(shell(pk, f"SELECT {columns} FROM {view} WHERE run = '{run}'")) for view, columns in VIEWS.items()]
    sizes = [shell(pk, f"SELECT count(*) FROM {view} WHERE run = '{run}'") for view in ("frames", "nodes", "labels")]
    return views, sizes, pk.top(run, "--group=stack") | {"run": None}


def random_profiles(pk, seed):
    draw = random.Random(seed)
    stacks = [";".join(f"f{draw.randrange(90)}" for _ in range(draw.randint(1, 6))) for _ in range(300)]
    for n in range(6):
        chosen = draw.sample(stacks, draw.choice([1, 63, 64, 65, 128, 200])) + [f"only;in{n}"] * (n % 2)
        yield pk.write(f"p{n}", "".join(f"{stack} {draw.choice([1, 7, 2.5, 0, 3])}\n" for stack in chosen))


@pytest.mark.parametrize("kind", ["parts", "repeats", "series"])
@pytest.mark.parametrize("seed", [1, 2, 3, "formats"])
def test_appends_equal_one_import(pk, kind, seed):
    sampled = FIXTURES / "corpus/pprof/postroom-heap-sampled.pb.gz"
    files = [CPU, sampled, RECURSION, CPU, sampled] if seed == "formats" else list(random_profiles(pk, seed))
    pk("import", "--name=whole", f"--as={kind}", *files)
    pk("import", "--name=grown", "--as=repeats", files[0])
    for file in files[1:]:
        pk("import", "--name=grown", "--append", f"--as={kind}", file)
    assert contents(pk, "grown") == contents(pk, "whole")


def test_the_functions_view_has_means_of_repeats(pk):
    files = [pk.write(f"p{n}", f"main;a {a}\nmain;b {b}\n") for n, (a, b) in enumerate([(1, 3), (2, 3), (2, 6)])]
    pk("import", "--as=repeats", *files)
    assert shell(pk, "SELECT function, self, cum FROM functions ORDER BY 1") == [
        "a|1.666666667|1.666666667",
        "b|4|4",
        "main|0|5.666666667",
    ]


def test_appended_events_are_those_of_their_file(pk):
    pk("import", "--name=grown", "--as=repeats", RECURSION)
    pk("import", "--name=grown", "--append", HEAPTRACK)
    question = ["--by=live", "--at=peak", "--group=stack"]
    assert pk.top("grown", *question)["rows"] == pk.top(HEAPTRACK, *question)["rows"]


@pytest.mark.parametrize("kind", ["parts", "repeats", "series"])
def test_a_released_run_can_be_appended_to(pk, kind):
    put(pk, RELEASED)
    old = [FIXTURES / f"cases/diff-gone-and-new.{side}.folded" for side in ("before", "after")]
    pk("import", "--name=whole", f"--as={kind}", *old, RECURSION, old[0])
    pk("import", f"--name={kind}", "--append", RECURSION)
    pk("import", f"--name={kind}", "--append", old[0])
    assert contents(pk, kind)[0][1:] == contents(pk, "whole")[0][1:]


@pytest.mark.parametrize("kind", ["parts", "repeats"])
def test_a_small_append_writes_little_of_a_large_run(pk, kind):
    pk("import", "--name=all", f"--as={kind}", *[pk.write("wide", WIDE)] * 3)
    assert pk.store.stat().st_size > 150 * PAGE
    # The log stays while another connection has the store open.
    with closing(sqlite3.connect(pk.store)) as db:
        db.execute("SELECT * FROM runs").fetchall()
        pk("import", "--name=all", "--append", pk.write("more", "main;group1;function1 5\nmain;new 1\n"))
        assert (pk.folder / "profkit.db-wal").stat().st_size < 25 * PAGE


def test_an_append_cannot_overflow_a_sum(pk):
    huge = pk.write("huge", f"main {2**62}\n")
    pk("import", "--name=all", huge)
    assert "overflow" in pk.refuses("import", "--name=all", "--append", huge)


@pytest.mark.parametrize("how", ["--append", "--replace"])
def test_a_run_keeps_its_place_and_becomes_the_default(pk, how):
    put(pk, RELEASED)
    before = names(pk), shell(pk, "SELECT imported FROM runs WHERE run = 'cpu'")
    pk("import", "--name=cpu", how, CPU)
    assert names(pk) == before[0] and pk.top()["run"] == "cpu"
    assert how == "--replace" or shell(pk, "SELECT imported FROM runs WHERE run = 'cpu'") == before[1]
