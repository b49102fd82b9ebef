"""Elapsed time by the kind of wait, and waits for locks, against what the programs time for themselves."""

import subprocess

import pytest
from recording import PRELOAD, cum, own, program, record

KINDS = {
    "on_lock": "lock",
    "on_condition": "condition",
    "on_sleep": "sleep",
    "on_read": "io",
    "on_poll": "io",
    "on_child": "child",
    "on_cpu": "running",
}
LOCKS = {
    "mutex": "ledger_mutex",
    "timed": "ledger_mutex",
    "readers": "index_lock",
    "writers": "index_lock",
    "spin": "counter_lock",
    "robust": "first taken in open_account waiting.c:",
}


def waiting():
    return program("waiting.c", "waiting")


def timed(done):
    return {name: int(ns) for name, ns in map(str.split, done.stdout.splitlines()[:-1])}


@pytest.mark.parametrize("beside", [True, False], ids=["record", "preloaded"])
def test_wall_is_split_by_the_kind_of_wait(pk, beside):
    if beside:
        done = record(pk, "--wall=200", waiting(), "every_way")
    else:
        variables = {"LD_PRELOAD": str(PRELOAD), "PROFKIT_OUTPUT": "a.pkp", "PROFKIT_WALL": "200"}
        command = [waiting(), "every_way"]
        done = subprocess.run(command, cwd=pk.folder, env=variables, capture_output=True, text=True, check=True)
        pk("import", "a.pkp")
    for function, ns in timed(done).items():
        rows = own(pk, "wall", "--group=wait", f"--focus=^{function}$", "--focus=^wait_in_a_way$")
        assert rows[KINDS[function]] == pytest.approx(ns, rel=0.3), (function, rows)
    held_up = cum(pk, "wall", "--label=idle=no", "--label=wait!=running")
    assert {name for name in KINDS if held_up.get(name, 0) > 0.3e9} == {"on_lock", "on_read"}
    summary = pk("info").stdout
    assert "Running and waiting" in summary and "condition" in summary
    assert "--label=idle=no" in " ".join(pk.json("info")["notes"])


@pytest.mark.parametrize("kind", LOCKS)
def test_a_wait_for_a_lock_is_on_the_waiter_and_blamed_on_the_holder(pk, kind):
    truth = timed(record(pk, "--locks", waiting(), "contended", kind))
    total = sum(truth.values())
    waits, blames = own(pk, "lock-wait"), own(pk, "lock-blame")
    assert cum(pk, "lock-wait")["waiter"] == sum(waits.values()) == sum(blames.values())
    assert sum(waits.values()) == pytest.approx(total, rel=0.1)
    holders = cum(pk, "lock-blame")
    for holder, ns in truth.items():
        assert holders[holder] / sum(blames.values()) == pytest.approx(ns / total, abs=0.05), holder
    for measure in ("lock-wait", "lock-blame"):
        (name,) = own(pk, measure, "--group=lock")
        assert name.startswith(LOCKS[kind])
    sections = {section["id"]: section["rows"][0]["name"] for section in pk.json("info")["sections"]}
    assert sections["lock"] == name and sections["holder"] in blames


def test_waiting_on_a_condition_is_no_contention(pk):
    truth = timed(record(pk, "--locks", waiting(), "every_way"))
    waits = own(pk, "lock-wait")
    assert waits["on_lock"] == pytest.approx(truth["on_lock"], rel=0.1)
    assert waits.get("on_condition", 0) < truth["on_condition"] / 4
    assert own(pk, "lock-blame", "--label=lock=ledger_mutex") == {"every_way": waits["on_lock"]}


def test_a_wait_that_never_ends_counts(pk):
    pk("record", "--locks", waiting(), "deadlock", status=137)
    waited = cum(pk, "lock-wait")["stuck"]
    assert waited > 0.3e9
    assert own(pk, "lock-blame") == {"[unknown holder]": waited}


def test_the_locks_of_cxx_are_charged_to_its_users(pk):
    record(pk, "--locks", program("waiting_cxx.cpp", "shop", "-std=c++17"))

    def large(*args):
        return {name.removeprefix("shop::").removesuffix("()") for name, ns in own(pk, *args).items() if ns > 0.1e9}

    assert large("lock-wait") == {"pay", "look_up"}
    assert large("lock-blame") == {"count_cash", "reprice"}
    assert large("lock-wait", "--group=lock") == {"till", "prices"}


def test_without_the_option_there_are_no_such_measures(pk):
    record(pk, waiting(), "contended", "timed")
    assert "--locks" in pk.refuses("top", "--by=lock-blame")


def test_locks_are_refused_where_none_could_be_seen(pk):
    assert "cannot go with --outside" in pk.refuses("record", "--locks", "--outside", "true")
    assert "shared glibc" in pk.refuses("record", "--locks", program("waiting.c", "still", "-static"), "every_way")
    assert "--leaks cannot see" in pk.refuses("record", "--leaks", program("waiting.c", "still", "-static"))


def test_without_contention_there_are_no_locks_to_list(pk):
    pk("record", "--locks", "--", "true")
    assert pk.top("--by=lock-wait", "--group=lock")["rows"] == {}
