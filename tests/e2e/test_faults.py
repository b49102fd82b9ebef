"""Whatever goes wrong, the store is whole, and holds either the runs that it had or those that it should have now."""

import random
import re
import resource
import shutil
import signal
import sqlite3
import subprocess
import time
from contextlib import closing
from pathlib import Path

import pytest
from harness import PROFKIT, PROGRAMS, SANITIZED, compile_program
from pprof_writer import pprof
from stores import CPU, HEAPTRACK, RECURSION, RELEASED, WIDE, names, put, shell, start

CHANGES = {
    "import": ["import", CPU, HEAPTRACK],
    "append": ["import", "--name=old", "--append", RECURSION],
    "replace": ["import", "--name=old", "--replace", CPU],
    "rm": ["rm", "old"],
}
# What the message has to blame, for each kind of fault. A killed process leaves no message.
CAUSES = {
    "alloc": "out of memory|Cannot allocate memory",
    "write": "I/O error|Input/output error",
    "full": "disk is full|No space left on device",
    "kill": "(?!)",
}
needs_preload = pytest.mark.skipif(SANITIZED, reason="a sanitizer has to be the first library, and owns malloc")


@pytest.fixture(scope="module")
def shim(tmp_path_factory):
    return compile_program(PROGRAMS / "faults.c", tmp_path_factory.mktemp("shim") / "faults.so", "-shared", "-fPIC")


class Trial:
    """A store with one run, and a command that changes it."""

    def __init__(self, pk, args):
        self.pk, self.args = pk, args
        pk("import", "--name=old", RECURSION)
        self.original = pk.store.read_bytes()
        self.before = self.content()
        started = time.monotonic()
        pk(*args)
        self.seconds = time.monotonic() - started
        self.after = self.content()
        assert self.after != self.before

    def content(self):
        with closing(sqlite3.connect(self.pk.store)) as db:
            assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
            tables = db.execute("SELECT name FROM sqlite_schema WHERE type = 'table' AND name <> 'pk_runs'").fetchall()
            rows = [db.execute(f"SELECT * FROM {table}").fetchall() for (table,) in tables]
            return [db.execute("SELECT run FROM runs").fetchall(), *rows]

    def reset(self):
        put(self.pk, self.original)

    def check(self, status, stderr, cause):
        untouched = self.pk.store.read_bytes() == self.original and not list(self.pk.folder.glob("profkit.db-*"))
        content = self.before if untouched else self.content()
        if status == -signal.SIGKILL:
            assert content in (self.before, self.after)
        else:
            assert (status, content) in ((0, self.after), (2, self.before)), stderr
            assert status == 0 or re.match(f"(?s)profkit: .*({cause})", stderr), stderr


def count_calls(pk, shim, kind, args):
    pk(*args, env={"LD_PRELOAD": str(shim), "PK_FAULT": f"{kind}:0", "PK_FAULT_COUNT": "count"}, text=False)
    return int((pk.folder / "count").read_text())


@needs_preload
@pytest.mark.parametrize("kind", ["alloc", "write", "full", "kill"])
@pytest.mark.parametrize("change", CHANGES)
def test_each_call_fails_in_turn(pk, shim, change, kind):
    trial = Trial(pk, CHANGES[change])
    trial.reset()
    calls = count_calls(pk, shim, kind, trial.args)
    # Most allocations are SQLite's, and the same in every change. The import tries all of them.
    step = 7 if kind == "alloc" and change != "import" else 1
    failures = 0
    for call in range(1, calls + 1, step):
        trial.reset()
        done = pk(*trial.args, status=None, env=failing(shim, kind, call))
        print(call, done.returncode)
        trial.check(done.returncode, done.stderr, CAUSES[kind])
        failures += done.returncode != 0
    assert failures >= 5


@needs_preload
@pytest.mark.parametrize("kind", ["full", "kill"])
def test_a_store_that_was_never_finished_does_not_block_the_next_import(pk, shim, kind):
    for call in range(1, count_calls(pk, shim, kind, ["import", RECURSION]) + 1):
        for file in pk.folder.glob("profkit.db*"):
            file.unlink()
        pk("import", RECURSION, status=None, env=failing(shim, kind, call))
        pk("import", CPU)
        assert pk.top()["total"] == 1_330_000_000


def failing(shim, kind, call=1):
    return {"LD_PRELOAD": str(shim), "PK_FAULT": f"{kind}:{call}"}


@needs_preload
@pytest.mark.parametrize("kind", ["full", "kill"])
def test_a_migration_happens_whole_or_not_at_all(pk, shim, kind):
    put(pk, RELEASED)
    args = ["tag", "cpu", "a=b"]
    right = pk("top", "heaptrack", "--at=peak").stdout
    outcomes = set()
    for call in range(1, count_calls(pk, shim, kind, args) + 1, 3):
        put(pk, RELEASED)
        pk(*args, status=None, env=failing(shim, kind, call))
        assert pk("top", "heaptrack", "--at=peak").stdout == right
        tags = pk("sql", "SELECT count(*) FROM tags").stdout.split()[1]
        outcomes.add((*shell(pk, "PRAGMA user_version; PRAGMA integrity_check"), tags))
        pk("rm", "perf")
        assert pk("top", "heaptrack", "--at=peak").stdout == right
    assert outcomes == {("1", "ok", "0"), ("2", "ok", "1")}


@needs_preload
def test_a_first_import_that_fails_leaves_nothing(pk, shim):
    for call in range(1, count_calls(pk, shim, "grow", ["import", RECURSION]) + 1):
        pk.store.unlink(missing_ok=True)
        done = pk("import", RECURSION, status=None, env=failing(shim, "grow", call))
        assert [file.name for file in pk.folder.glob("profkit.db*")] == ["profkit.db"] * (done.returncode == 0)


@needs_preload
@pytest.mark.parametrize("is_released", [False, True])
def test_a_store_on_a_full_disk_can_be_read_and_made_smaller(pk, shim, is_released):
    if is_released:
        put(pk, RELEASED)
    else:
        pk("import", "--name=cpu", CPU)
        pk("import", "--name=heaptrack", pk.write("wide", WIDE))
    size, full = pk.store.stat().st_size, failing(shim, "grow")
    assert pk.json("top", "cpu", env=full)["total"] == 1_330_000_000
    assert re.search(CAUSES["full"], pk.refuses("import", RECURSION, env=full))
    pk("rm", "heaptrack", *["perf", "runtime", "heap"] * is_released, env=full)
    assert "heaptrack" not in names(pk) and pk.top("cpu")["total"] == 1_330_000_000
    assert pk.store.stat().st_size < size and shell(pk, "PRAGMA integrity_check; PRAGMA journal_mode") == ["ok", "wal"]


@needs_preload
def test_the_space_that_an_interrupted_rm_kept_comes_back_with_the_next_change(pk, shim):
    pk("import", RECURSION)
    small = pk.store.stat().st_size
    pk("import", pk.write("wide", WIDE))
    large, args = pk.store.read_bytes(), ["rm", "wide"]
    interrupted = 0
    for call in range(1, count_calls(pk, shim, "kill", args), 9):
        put(pk, large)
        pk(*args, status=None, env=failing(shim, "kill", call))
        if "wide" not in names(pk):
            interrupted += pk.store.stat().st_size > 2 * small
            pk("tag", "recursion", "a=b")
            assert pk.store.stat().st_size <= 1.2 * small
    assert interrupted


@needs_preload
def test_a_recording_that_cannot_be_stored_is_kept(pk, shim):
    pk("import", RECURSION)
    message = pk.refuses("record", "--heap=exact", "ls", env=failing(shim, "grow") | {"TMPDIR": str(pk.folder)})
    pk(*re.search(r"run: profkit (import \S+)", message)[1].split())
    assert pk.top("--by=allocs")["total"] > 0


def test_a_recording_is_kept_when_record_is_stopped_while_it_waits_for_the_store(pk):
    pk("import", RECURSION)
    pk.env["TMPDIR"] = str(pk.folder)
    with closing(sqlite3.connect(pk.store, isolation_level=None)) as writer:
        writer.execute("BEGIN IMMEDIATE")
        child = start(pk, "record", "--heap=exact", "echo", "done", text=True)
        assert child.stdout.readline() == "done\n"
        # Once the program has run, the store is opened only to import.
        while f":{pk.store.stat().st_ino} " not in "".join(
            line for line in Path("/proc/locks").read_text().splitlines() if f" {child.pid} " in line
        ):
            assert child.poll() is None
            time.sleep(0.01)
        child.terminate()
        folder = re.search(r"is kept in (\S+),", child.communicate()[1])[1]
    assert pk.top(*Path(folder).glob("*.pkp"), "--by=allocs")["total"] > 0


@needs_preload
@pytest.mark.parametrize(
    "args",
    [
        ["top", "--group=function,size"],
        ["tree", "--inverted"],
        ["callers", "take_jar"],
        ["info"],
        ["flame"],
        ["hist"],
        ["top", "--by=growth", "--to=1ms", "--focus=jar"],
        ["timeline", "--json"],
        ["diff", "pantry", "pantry"],
        ["report"],
        ["export", "--format=pprof"],
    ],
    ids=" ".join,
)
def test_a_report_that_runs_out_of_memory_is_right_or_refused(pk, shim, args):
    pk("import", "--name=pantry", HEAPTRACK)
    check_some_allocations(pk, shim, args)


@needs_preload
@pytest.mark.parametrize("more", [[], ["--assume=exact", "--focus=f", "--order=k"]], ids=["noisy", "exact"])
def test_a_trend_that_runs_out_of_memory_is_right_or_refused(pk, shim, more):
    pk("import", "--tag=k=v", *(pk.write(f"r{i}", f"main;f {100 + 50 * (i > 3)}\nmain;g {i % 2}\n") for i in range(8)))
    check_some_allocations(pk, shim, ["trend", "--fail-over=5%", *more])


def check_some_allocations(pk, shim, args):
    right = pk(*args, text=False).stdout
    opening = count_calls(pk, shim, "alloc", ["runs"]) * 9 // 10
    calls = count_calls(pk, shim, "alloc", args)
    for call in range(opening, calls + 1, max(1, (calls - opening) // 150)):
        done = pk(*args, status=None, text=False, env=failing(shim, "alloc", call))
        if done.returncode:
            assert done.returncode == 2 and re.search(CAUSES["alloc"].encode(), done.stderr), (call, done.stderr)
        else:
            assert done.stdout == right, call


def check_each_allocation(pk, shim, *args):
    """Whichever allocation fails, the command either gives the same output or blames memory."""
    right = pk(*args)
    refusals = 0
    for call in range(1, count_calls(pk, shim, "alloc", args) + 1):
        done = pk(*args, status=None, env=failing(shim, "alloc", call))
        if done.returncode:
            assert done.returncode == 2 and done.stderr.endswith("out of memory\n"), (call, done.stderr)
            refusals += 1
        else:
            assert (done.stdout, done.stderr) == (right.stdout, right.stderr), call
    assert refusals


@needs_preload
def test_a_lack_of_memory_in_zstd_is_not_blamed_on_the_file(pk, shim):
    # One raw block. The frame does not state its size, so the decoder has to allocate a window.
    text = b"main;f 1\n"
    frame = b"\x28\xb5\x2f\xfd\0\0" + (len(text) << 3 | 1).to_bytes(3, "little") + text
    check_each_allocation(pk, shim, "top", pk.write("a.zst", frame))


@needs_preload
def test_a_lack_of_memory_in_a_drop_or_keep_expression_is_not_blamed_on_it(pk, shim):
    path = pk.write("a", pprof([("cpu", "nanoseconds")], [("main;ab", [5]), ("main;ac", [7])], drop="a.", keep="ac"))
    assert set(pk.top(path)["rows"]) == {"main", "ac"}
    check_each_allocation(pk, shim, "top", path)


@needs_preload
def test_a_lack_of_memory_in_a_filter_is_not_blamed_on_it(pk, shim):
    check_each_allocation(pk, shim, "top", RECURSION, "--focus=main")


@needs_preload
def test_output_that_cannot_be_synced_leaves_the_old_file(pk, shim):
    out = pk.write("out.txt", "old\n")
    args = ["top", RECURSION, "-o", out.name]
    message = pk.refuses(*args, env={"LD_PRELOAD": str(shim), "PK_FAULT": "sync:1"})
    assert "out.txt" in message and "cannot write" in message
    assert (list(pk.folder.iterdir()), out.read_text()) == ([out], "old\n")
    assert count_calls(pk, shim, "sync", args) == 1
    assert out.read_text() == pk("top", RECURSION).stdout


def test_an_import_is_killed_at_random_moments(pk):
    wide = pk.write("wide", "".join(f"main;group{i % 50};function{i} {i}\n" for i in range(2000)))
    trial = Trial(pk, ["import", wide, HEAPTRACK])
    moments = random.Random(1)
    killed = 0
    for _ in range(50 if SANITIZED else 300):
        trial.reset()
        child = subprocess.Popen([PROFKIT, *trial.args], cwd=pk.folder, env=pk.env, stderr=subprocess.DEVNULL)
        time.sleep(moments.uniform(0, trial.seconds))
        child.kill()
        trial.check(child.wait(), "", CAUSES["kill"])
        killed += child.returncode != 0
    assert killed


@pytest.mark.parametrize("most_bytes", [1000, 40_000, 300_000])
def test_the_kernel_refuses_to_grow_the_files(pk, most_bytes):
    trial = Trial(pk, ["import", pk.write("wide", "".join(f"main;function{i} {i}\n" for i in range(20_000)))])
    trial.reset()
    message = pk.refuses(*trial.args, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes,) * 2))
    assert "profkit.db" in message
    trial.check(2, message, "File too large")


@pytest.mark.parametrize(
    "args",
    [
        ["import", RECURSION],
        ["import", "-"],
        ["sql", "-o", "out.csv", "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT max(i) FROM n"],
    ],
    ids=["waiting for the store", "waiting for input", "computing"],
)
def test_ctrl_c_stops_a_command_and_leaves_nothing(pk, args):
    pk("import", RECURSION)
    shutil.copy(pk.store, pk.folder / "copy")
    with closing(sqlite3.connect(pk.store, isolation_level=None)) as writer:
        writer.execute("BEGIN IMMEDIATE")
        child = subprocess.Popen(
            [PROFKIT, *args],
            cwd=pk.folder,
            env=pk.env,
            stdin=subprocess.PIPE,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        time.sleep(0.3)
        child.send_signal(signal.SIGINT)
        assert child.wait(timeout=30) == -signal.SIGINT
    assert sorted(file.name for file in pk.folder.iterdir()) == ["copy", "profkit.db"]
    assert pk.store.read_bytes() == (pk.folder / "copy").read_bytes()
