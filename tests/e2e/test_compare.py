"""`profkit compare` on a program whose bytes and CPU time are known."""

import os
import shutil

import pytest
from harness import PROGRAMS, compile_program

EXACT = ["--heap=exact", "--by=bytes"]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return compile_program(PROGRAMS / "diff_app.c", tmp_path_factory.mktemp("app") / "app")


@pytest.fixture(autouse=True)
def app(pk, built):
    shutil.copy(built, pk.folder)


def log(pk):
    """For each run so far: its blocks, how many cores it had, its core, and the bytes of its input."""
    return [tuple(map(int, line.split())) for line in (pk.folder / "log.txt").read_text().splitlines()]


def test_exact_counts_need_one_run_a_side(pk):
    report = pk.json("compare", "./app 1000 0", "./app 1050 0", *EXACT, "--fail-over=2%", status=1)
    assert (report["low"], report["high"], report["rows"][0]["name"]) == (50_000, 50_000, "fill_cache")
    assert len(log(pk)) == 2


def test_a_slower_function_fails_the_gate_and_both_runs_are_stored(pk):
    report = pk.json("compare", "./app 0 30", "./app 0 90", "--name=pr", "--fail-over=5%", status=1)
    assert (report["measure"], report["paired"], report["rows"][0]["name"]) == ("cpu", True, "spin")
    assert report["delta"] == pytest.approx(60e6, rel=0.3)
    assert 5 <= report["base"]["profiles"] < 40
    stored = pk.json("diff", "pr-base", "pr-new")
    assert (stored["delta"], stored["verdict"]) == (report["delta"], "regressed")
    assert report["low"] < stored["low"], "the interval allows for stopping early"
    assert "exists already" in pk.refuses("compare", "./app 0 30", "./app 0 90", "--name=pr")
    assert len(log(pk)) == 2 * report["base"]["profiles"], "a taken name is found before anything runs"


def test_the_same_command_passes(pk):
    report = pk.json("compare", "./app 0 40", "./app 0 40", "--fail-over=50%", status=0)
    assert (report["base"]["run"], report["new"]["run"]) == ("app-base", "app-new")


@pytest.mark.parametrize(("limit", "status"), [("1KB", 3), ("1MB", 0)])
def test_no_samples_rule_out_only_what_sampling_would_have_seen(pk, limit, status):
    options = ["--heap=64K", "--by=bytes", "--focus=fill_cache", "--max-repeat=1"]
    report = pk.json("compare", "./app 0 0", "./app 0 0", *options, f"--fail-over={limit}", status=status)
    assert report["high"] == pytest.approx(1.96**2 * 65536, rel=0.01)


def test_threads_match_although_their_ids_differ(pk):
    report = pk.json("compare", "./app 10 0", "./app 20 0", *EXACT, "--group=thread")
    assert [(row["name"], row["self_delta"]) for row in report["rows"]] == [("app", 10_000)]


def test_the_order_alternates_and_every_run_reads_the_input(pk):
    with open(pk.write("input.txt", "12345")) as source:
        pk("compare", "./app 1 0", "./app 2 0", *EXACT, "--repeat=3", stdin=source)
    assert [(blocks, read) for blocks, _, _, read in log(pk)] == [(n, 5) for n in (1, 2, 2, 1, 1, 2)]


def test_together_runs_both_at_once_on_one_core(pk):
    os.mkfifo(pk.folder / "meeting")  # neither command gets past it alone
    commands = ["cat meeting; ./app 1 0", "echo > meeting; ./app 2 0"]
    report = pk.json("compare", *commands, "--together", "--repeat=1", "--cpu")
    first, second = log(pk)
    assert first[1:3] == second[1:3] and first[1] == 1
    assert any("share files or ports" in note for note in report["notes"])
    assert "elapsed time" in pk.refuses("compare", "./app 0 0", "./app 0 0", "--together", "--by=wall")


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["./app 0 0", "./app"], "'./app' ended with status 2 in repeat 1"),
        (["./app 0 0", "./absent", "--together"], "cannot run ./absent"),
        (["./app 0 0", " "], "not a command"),
        (["./app 0 0", "./app 0 0", "--fail-over=20MB"], "--fail-over"),
        (["./app 0 0", "./app 0 0", "--cpu", "--by=bytes"], "no measure 'bytes'"),
        (["./app 0 0", "./app 0 0", "--repeat=9", "--max-repeat=2"], "--max-repeat"),
    ],
)
def test_a_failure_stores_nothing_and_leaves_no_file(pk, args, message):
    (pk.folder / "tmp").mkdir()
    assert message in pk.refuses("compare", *args, env={"TMPDIR": str(pk.folder / "tmp")})
    assert not pk.store.exists() and not any((pk.folder / "tmp").iterdir())
