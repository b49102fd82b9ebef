"""--leaks and the measure `lost`."""

import re
import subprocess

import pytest
from recording import notes, own, program, record

LOST = {
    "lost_plain": 1000,
    "lost_head": 32,
    "lost_tail": 10000,
    "lost_cycle": 600,
    "lost_large": 3000040,
    "lost_behind_a_free": 500,
    "lost_by_thread": 600,
    "lost_last": 70008,
}


def host(*libraries):
    return program("leaks.c", "leaks" + "".join(libraries), "-fno-builtin", "-Wl,--no-as-needed", *libraries)


def test_only_what_no_pointer_reaches_is_lost(pk):
    record(pk, "--leaks", host(), "all", 10)
    assert own(pk, "lost") == LOST
    assert own(pk, "leaked")["kept_in_data"] == 1001500
    assert own(pk, "lost", "--label=leak=indirect") == {"lost_tail": 10000, "lost_cycle": 300, "lost_large": 40}
    heads, held = pk.json("info", "--limit=0")["sections"][:2]
    assert (heads["id"], held["id"]) == ("lost", "lost-indirect")
    assert "lost_tail" not in [row["name"] for row in heads["rows"]] and held["rows"][0]["name"] == "lost_tail"


def test_the_figure_is_valgrinds(pk):
    command = [host(), "all", "10"]
    env = {"UNDER_VALGRIND": "1"}
    report = subprocess.run(["valgrind", *command], env=pk.env | env, capture_output=True, text=True, check=True).stderr
    definite, indirect = (int(n.replace(",", "")) for n in re.findall(r"(?:definite|indirect)ly lost: (\S+)", report))
    record(pk, "--leaks", *command, env=env)
    assert own(pk, "lost", "--group=label:leak") == {"direct": definite, "indirect": indirect}


@pytest.mark.parametrize("allocator", ["jemalloc", "tcmalloc_minimal", "mimalloc"])
def test_with_another_allocator(pk, allocator):
    record(pk, "--leaks", host(f"-l{allocator}"), "all", 10)
    lost = own(pk, "lost", "--ignore=call_init")  # tcmalloc drops eight bytes as it starts
    assert set(lost) <= set(LOST) and lost["lost_tail"] == 10000 and lost["lost_plain"] >= 900


def test_the_frames_that_called_exit_keep_their_blocks(pk):
    record(pk, "--leaks", host(), "held", 3)
    assert own(pk, "lost") == {"lost_plain": 300}


def test_spare_room_and_shared_pages_that_left_ram_keep_their_blocks(pk):
    record(pk, "--leaks", host(), "hidden", 3)
    assert own(pk, "lost") == {"lost_plain": 300}


def test_the_search_interrupts_no_wait(pk):
    for _ in range(5):
        record(pk, "--leaks", "-o", "a.pkp", host(), "waiters")


def test_an_allocator_in_the_executable_gives_no_figure_that_a_gate_could_pass(pk):
    assert "has its own malloc" in record(pk, "--leaks", host("-l:libjemalloc_pic.a", "-lm"), "plain", 3).stderr
    assert "record --leaks" in pk.refuses("top", "--by=lost")


def test_a_forked_child_is_searched_warily(pk):
    record(pk, "--leaks", host(), "child")
    assert own(pk, "lost") == {"lost_plain": pytest.approx(100000, abs=500)}
    assert "Some leaks may be missed" in notes(pk, "--by=lost")


@pytest.mark.parametrize(
    "command",
    [
        ["sqlite3", ":memory:", "select 1"],
        [
            "/usr/bin/python3",
            "-c",
            "import json, threading; t = threading.Thread(target=json.dumps, args=[1]); t.start()",
        ],
    ],
    ids=["sqlite3", "python3"],
)
def test_real_programs_lose_nothing(pk, command):
    pk("record", "--leaks", "--", *command)
    assert pk.top("--by=lost")["total"] == 0
    assert not [section for section in pk.json("info")["sections"] if section["measure"] == "lost"]
    assert "found at the exit" in pk.refuses("timeline", "--by=lost")


def test_suppressions(pk):
    pk.write(
        "known.supp", "\ufeff# known\r\n\r\nleak:lost_head\r\n  leak:^lost_c*le$\r\nleak:^plain\r\nleak:lost_l$\r\n"
    )
    record(pk, "--leaks", "--suppressions=known.supp", host(), "all", 10)
    assert set(LOST) - set(own(pk, "lost")) == {"lost_head", "lost_tail", "lost_cycle"}
    assert "Suppressions hide 10.4 KiB" in notes(pk, "--by=lost")
    for number, pattern in enumerate(["programs/leaks.c", "/leaks$"]):
        pk.write("known.supp", f"leak:{pattern}\n")
        record(pk, f"--name={number}x", "--leaks", "--suppressions=known.supp", host(), "all", 10)
        assert pk.top("--by=lost")["total"] == 0


def test_bad_options_are_refused(pk):
    pk.write("bad.supp", "leak:a\nrace:b\n")
    assert "bad.supp: line 2: expected leak:PATTERN" in pk.refuses(
        "record", "--leaks", "--suppressions=bad.supp", "true"
    )
    assert "missing.supp" in pk.refuses("record", "--leaks", "--suppressions=missing.supp", "true")
    assert "needs --leaks" in pk.refuses("record", "--suppressions=bad.supp", "true")
    assert "--heap=4K" in pk.refuses("record", "--leaks", "--heap=4K", "true")
    assert "--duration" in pk.refuses("record", "--leaks", "--duration=1s", "true")


def test_diff_gates_on_lost(pk):
    for name, count in [("clean", 0), ("again", 0), ("leaky", 1)]:
        record(pk, f"--name={name}", "--leaks", host(), "plain", count)
    pk("diff", "clean", "again", "--by=lost", "--fail-over=0")
    pk("diff", "leaky", "clean", "--by=lost", "--fail-over=0")
    pk("diff", "clean", "leaky", "--by=lost", "--fail-over=0", status=1)


def test_without_a_search_there_is_no_figure(pk):
    assert "No search for lost blocks" in pk("record", "--leaks", host(), "killed", status=137).stderr
    assert "record --leaks" in pk.refuses("top", "--by=lost")
