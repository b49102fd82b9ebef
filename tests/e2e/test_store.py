import os
import re
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from harness import PROFKIT
from stores import CPU, RECURSION, RELEASED, WIDE, as_stranger, names, put, shell, start


def test_the_stock_shell_gets_stacks_and_function_weights(pk):
    pk("import", CPU, RECURSION, pk.write("wide", WIDE))
    assert sorted(shell(pk, "SELECT stack || ' ' || weight FROM stacks WHERE run = 'recursion'")) == sorted(
        RECURSION.read_text().splitlines()
    )
    assert shell(pk, "SELECT stack FROM samples WHERE run = 'wide' AND weight = 12345") == [
        "main;group45;function12345"
    ]
    for run, measure in (("postroom-cpu", "cpu"), ("recursion", "samples")):
        rows = shell(pk, f"SELECT function, self, cum FROM functions WHERE run = '{run}' AND measure = '{measure}'")
        assert sorted(rows) == sorted(f"{name}|{row['self']}|{row['cum']}" for name, row in pk.top(run)["rows"].items())
    assert shell(pk, "SELECT sum(weight) FROM samples WHERE measure = 'cpu' AND labels ->> 'desk' = 'letters'") == [
        "700000000"
    ]


def test_a_view_of_one_run_reads_no_other(pk):
    pk("import", CPU)
    for view in shell(pk, "SELECT name FROM sqlite_schema WHERE type = 'view'"):
        plan = shell(pk, f"EXPLAIN QUERY PLAN SELECT * FROM {view} WHERE run = 'postroom-cpu'")
        assert not [step for step in plan if re.search(r"AUTOMATIC|SCAN (pk_\w+|[bflmnprtw])\b", step)], view


def test_sql_answers_in_every_format(pk):
    pk("import", RECURSION)
    query = "SELECT function AS f, -self AS n, NULL AS z FROM functions ORDER BY self DESC LIMIT 1"
    assert pk.json("sql", query) == {"columns": ["f", "n", "z"], "rows": [{"f": "visit", "n": -10, "z": None}]}
    assert pk("sql", query, "--format=csv").stdout == "f,n,z\nvisit,-10,\n"
    assert pk("sql", query).stdout == "f        n  z\nvisit  -10\n"
    many = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3000) SELECT i FROM n"
    assert pk("sql", many, "--format=csv").stdout.split() == ["i", *map(str, range(1, 3001))]


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM pk_runs RETURNING id",
        "DROP VIEW runs",
        "SELECT 1; DELETE FROM pk_runs",
        "PRAGMA user_version = 7",
        "PRAGMA journal_mode = DELETE",
        "ATTACH 'other.db' AS other",
        "VACUUM INTO 'other.db'",
        "SELECT nonsense",
        "",
    ],
)
def test_sql_changes_nothing(pk, query):
    pk("import", RECURSION)
    before = pk.store.read_bytes()
    pk.refuses("sql", query)
    assert pk.store.read_bytes() == before
    assert os.listdir(pk.folder) == ["profkit.db"]


def test_rm_gives_the_space_back_and_spares_the_other_runs(pk):
    pk("import", RECURSION)
    small = pk.store.stat().st_size
    pk("import", pk.write("wide", WIDE))
    assert pk.store.stat().st_size > 3 * small
    assert "Did you mean 'wide'" in pk.refuses("rm", "recursion", "wdie")
    pk("rm", "wide")
    assert pk.store.stat().st_size <= 1.5 * small
    assert (pk.top()["run"], pk.top()["total"]) == ("recursion", 20)


def test_rm_needs_no_room_for_a_copy_of_the_events(pk):
    pk("import", RECURSION)
    small = pk.store.stat().st_size
    pk("import", "--name=long", RECURSION)
    chunk = "INSERT INTO pk_chunks SELECT NULL, id, 0, 3, 0, 0, 5e5, zeroblob(5e5) FROM pk_runs WHERE name = 'long';"
    shell(pk, 40 * chunk + "VACUUM")
    pk("tag", "long", "sealed=again")
    assert pk.store.stat().st_size > 20_000_000
    # The log stays while another connection has the store open, and never shrinks.
    with closing(sqlite3.connect(pk.store)) as db:
        db.execute("SELECT * FROM runs").fetchall()
        pk("rm", "long")
        assert (pk.folder / "profkit.db-wal").stat().st_size < 5_000_000
    assert pk.store.stat().st_size <= 1.5 * small


def test_only_an_import_creates_the_store_at_the_chosen_path(pk):
    assert "profkit import" in pk.refuses("top")
    assert pk.json("runs") == {"runs": []}
    pk("top", RECURSION)
    assert not os.listdir(pk.folder)
    pk("import", RECURSION, env={"PROFKIT_DB": "a?b#%41.db"})
    pk("--db", ":memory:", "import", RECURSION, env={"PROFKIT_DB": "unused.db"})
    assert sorted(os.listdir(pk.folder)) == [":memory:", "a?b#%41.db"]


def test_a_reader_does_not_wait_for_the_first_import(pk):
    os.mkfifo(pk.folder / "slow")
    first = start(pk, "import", pk.write("wide", WIDE), "slow")
    with open(pk.folder / "slow", "w") as pipe:
        assert pk.json("runs") == {"runs": []}
        pipe.write("main 1\n")
    assert first.wait() == 0
    assert shell(pk, "PRAGMA journal_mode; SELECT run FROM runs") == ["wal", "wide", "slow"]


def test_readers_go_on_and_importers_wait_during_an_import(pk):
    pk("import", RECURSION)
    # The first file is written and the store locked before the second, a pipe, is opened.
    os.mkfifo(pk.folder / "slow")
    slow = start(pk, "import", pk.write("wide", WIDE), "slow")
    with open(pk.folder / "slow", "w") as pipe:
        waiting = start(pk, "import", CPU)
        assert pk.top()["run"] == "recursion"
        assert shell(pk, "SELECT run FROM runs") == ["recursion"]
        assert waiting.poll() is None
        pipe.write("main 1\n")
    assert (slow.wait(), waiting.wait()) == (0, 0)
    assert shell(pk, "SELECT run FROM runs") == ["recursion", "wide", "slow", "postroom-cpu"]


@pytest.mark.parametrize("attempt", range(3))
def test_eight_imports_and_eight_readers_at_once(pk, attempt):
    pk.write("wide", WIDE)
    children = [start(pk, *args) for _ in range(8) for args in (["import", "wide"], ["runs"])]
    assert [(child.communicate()[1], child.returncode) for child in children if child.wait()] == []
    children = [
        start(pk, *args)
        for _ in range(8)
        for args in (["import", "--name=all", "--append", RECURSION], ["top", "wide-8"])
    ]
    assert [(child.communicate()[1], child.returncode) for child in children if child.wait()] == []
    assert pk.top("all")["total"] == 8 * 20
    assert shell(pk, "PRAGMA integrity_check") == ["ok"]


def another_database(pk):
    with closing(sqlite3.connect(pk.store)) as db:
        db.executescript("PRAGMA journal_mode = WAL; CREATE TABLE mine(x)")


def newer_store(pk):
    pk("import", RECURSION)
    shell(pk, "PRAGMA user_version = 999")


def cut_store(pk):
    pk("import", pk.write("wide", WIDE))
    os.truncate(pk.store, pk.store.stat().st_size // 2)


@pytest.mark.parametrize(
    "make, word",
    [
        (another_database, "another program"),
        (newer_store, "newer"),
        (cut_store, "damaged"),
        (lambda pk: pk.write("profkit.db", "my notes\n"), "not a profkit store"),
    ],
)
def test_a_file_that_is_no_usable_store_is_refused_untouched(pk, make, word):
    make(pk)
    before = pk.store.read_bytes()
    for args in (["top"], ["runs"], ["import", RECURSION], ["rm", "x"], ["sql", "SELECT * FROM runs"]):
        message = pk.refuses(*args)
        assert word in message and "profkit.db" in message
    assert pk.store.read_bytes() == before


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE pk_node_blocks SET rises = replace(rises, '[0,1,', '[0,0,')",
        "UPDATE pk_frames SET function = 1000",
        "UPDATE pk_sample_blocks SET stacks = '[999,1,1,1]'",
        "UPDATE pk_weight_blocks SET key = key + 5",
        "UPDATE pk_weight_blocks SET weights = '[1,x]'",
        "DELETE FROM pk_strings WHERE key & 0xffffffff = 2",
        "DELETE FROM pk_profiles",
        "DROP TABLE pk_labels",
    ],
)
def test_damaged_rows_are_reported(pk, damage):
    pk("import", RECURSION)
    # VACUUM drops the checksums, which would notice first.
    shell(pk, f"{damage}; VACUUM")
    assert "damaged" in pk.refuses("top")


@pytest.fixture
def open_folder(pk):
    """Moves `pk` to a folder that anybody can reach, and gives a way to run profkit there as a stranger."""
    with tempfile.TemporaryDirectory() as scratch:
        pk.folder = Path(scratch)
        pk.store = pk.folder / "data/profkit.db"
        pk.store.parent.mkdir()
        pk.folder.chmod(0o755)
        pk.env["PROFKIT_DB"] = str(pk.store)
        program = shutil.copy(PROFKIT, pk.folder)

        def run(*args):
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
            return subprocess.Popen([program, *args], cwd=pk.folder, env=pk.env, **pipes, **as_stranger())

        yield run


@contextmanager
def read_only(pk):
    pk.store.chmod(0o444)
    pk.store.parent.chmod(0o555)
    yield
    pk.store.parent.chmod(0o755)
    pk.store.chmod(0o644)


@pytest.mark.parametrize("is_released", [False, True])
def test_a_read_only_store_can_be_reported_on(pk, open_folder, is_released):
    if is_released:
        put(pk, RELEASED)
    else:
        pk("import", "--name=cpu", CPU)
    with read_only(pk):
        assert "main.weigh" in open_folder("top", "cpu").communicate()[0]
        assert open_folder("sql", "SELECT count(*) AS n FROM tags").communicate()[0] == "n\n0\n"
        assert "cannot write" in open_folder("rm", "cpu").communicate()[1]


def test_a_reader_without_permission_keeps_its_view_while_the_owner_writes(pk, open_folder):
    pk("import", pk.write("wide", WIDE), RECURSION)
    with read_only(pk):
        # It stops when the pipe is full, long before its last row.
        reader = open_folder("sql", "SELECT stack, weight FROM samples WHERE run = 'wide'", "--format=csv")
        assert reader.stdout.readline() == "stack,weight\n"
    pk("rm", "wide")
    # These make a log long enough that SQLite would fold it into the file.
    pk("import", *[pk.write("other", WIDE.replace("function", "procedure"))] * 12)
    assert sorted(reader.stdout.read().replace('"', "").splitlines()) == sorted(WIDE.replace(" ", ",").splitlines()[1:])
    assert reader.wait() == 0
    assert len(names(pk)) == 13 and os.listdir(pk.store.parent) == ["profkit.db"]


def test_a_reader_without_permission_finds_the_log_through_a_link(pk, open_folder):
    pk("import", RECURSION)
    (pk.folder / "link.db").symlink_to(pk.store)
    with closing(sqlite3.connect(pk.store)) as keeps_the_log:
        keeps_the_log.execute("SELECT * FROM runs").fetchall()
        pk("import", CPU)
        with read_only(pk):
            assert "postroom-cpu" in open_folder("runs", "--db=link.db").communicate()[0]


def test_a_change_that_is_refused_does_not_migrate_a_released_store(pk):
    put(pk, RELEASED)
    pk.refuses("rm", "cpu", "missing")
    pk.refuses("import", RECURSION, pk.write("bad", b"\0\1"))
    assert pk.store.read_bytes() == RELEASED
    pk("import", RECURSION)
    assert shell(pk, "PRAGMA user_version; PRAGMA integrity_check") == ["2", "ok"]


def test_a_migrated_store_has_the_schema_of_a_new_one_and_its_own_views_as_they_were(pk):
    pk("import", RECURSION, "--db=new.db")
    put(pk, RELEASED)
    views = shell(pk, "SELECT name FROM sqlite_schema WHERE type = 'view'")
    before = [shell(pk, f"SELECT * FROM {view}") for view in views]
    pk("tag", "cpu", "a=b")
    assert [shell(pk, f"SELECT * FROM {view}") for view in views] == before
    schema = "SELECT sql FROM sqlite_schema ORDER BY name"
    assert shell(pk, schema) == shell(pk, schema, "new.db")
