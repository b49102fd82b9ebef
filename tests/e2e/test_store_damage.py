"""A damaged store gives the right answer or none."""

import random
import sqlite3
import subprocess
from contextlib import closing

import pytest
from harness import SANITIZED
from stores import CPU, HEAPTRACK, PAGE, RECURSION, RELEASED, names, put, shell

QUESTIONS = [
    ["top", "--json", "--limit=0"],
    ["top", "--json", "--by=live", "--at=peak", "pantry"],
    ["runs", "--json"],
    ["sql", "SELECT * FROM functions JOIN tags USING (run)", "--format=csv"],
]


@pytest.fixture
def sound(pk):
    draw = random.Random(1)
    lines = [";".join(f"f{draw.randrange(300)}" for _ in range(9)) + f" {draw.randint(1, 99)}\n" for _ in range(350)]
    pk("import", "--tag=commit=1a2b", HEAPTRACK, pk.write("many", "".join(lines)))
    return pk.store.read_bytes(), [pk(*question).stdout for question in QUESTIONS]


def is_refused(pk, content, question, right):
    put(pk, content)
    done = pk(*question, status=None, text=False)
    if done.returncode:
        assert done.returncode == 2 and b"profkit.db" in done.stderr, done.stderr
        assert any(word in done.stderr for word in (b"damaged", b"newer", b"not a profkit store")), done.stderr
    else:
        assert done.stdout.decode() == right
    return done.returncode != 0


def flipped(content, place, bit=2):
    return content[:place] + bytes([content[place] ^ 1 << bit]) + content[place + 1 :]


def test_no_flipped_bit_changes_an_answer(pk, sound):
    content, answers = sound
    draw = random.Random(2)
    places = draw.sample([place for place, byte in enumerate(content) if byte], 200 if SANITIZED else 1000)
    refusals = sum(
        is_refused(pk, flipped(content, place, draw.randrange(8)), QUESTIONS[n % 4], answers[n % 4])
        for n, place in enumerate(places)
    )
    assert refusals > len(places) / 4


def test_no_flipped_bit_of_the_header_or_the_seal_changes_an_answer(pk, sound):
    content, answers = sound
    for place in [*range(100), *range(PAGE - 16, PAGE)]:
        for bit in (place % 8, 1):
            is_refused(pk, flipped(content, place, bit), QUESTIONS[0], answers[0])


def test_no_zeroed_or_misplaced_block_changes_an_answer(pk, sound):
    content, answers = sound
    for start in range(0, len(content), 4096):
        is_refused(pk, content[:start] + bytes(4096) + content[start + 4096 :], QUESTIONS[0], answers[0])
    for start in range(PAGE, len(content), PAGE):
        moved = content[:start] + content[start - PAGE : start] + content[start + PAGE :]
        is_refused(pk, moved, QUESTIONS[0], answers[0])


def test_a_released_store_that_lost_weights_is_refused(pk):
    put(pk, RELEASED)
    shell(pk, "DELETE FROM pk_weight_blocks")
    assert "damaged" in pk.refuses("top", "cpu")


def notices_damage(pk):
    content = pk.store.read_bytes()
    put(pk, content.replace(b"main.weigh", b"main.weigH"))
    done = pk("sql", "SELECT count(*) FROM frames WHERE function = 'main.weigh'", status=None)
    put(pk, content)
    return "does not match its checksum" in done.stderr


def test_the_first_change_gives_a_released_store_checksums(pk):
    put(pk, RELEASED)
    assert not notices_damage(pk)
    pk("tag", "cpu", "a=b")
    assert notices_damage(pk)


@pytest.mark.parametrize("command", ["VACUUM", "CREATE VIEW mine AS SELECT 1", "ANALYZE", ".restore copy"])
def test_a_store_outlives_the_stock_shell_and_is_sealed_again(pk, command):
    pk("import", CPU)
    shell(pk, ".backup copy")
    shell(pk, command)
    assert pk.top()["total"] == 1_330_000_000
    pk("import", RECURSION)
    assert pk.top("postroom-cpu")["total"] == 1_330_000_000
    assert notices_damage(pk)


def test_a_change_of_journal_mode_keeps_the_seal(pk):
    pk("import", CPU)
    shell(pk, "PRAGMA journal_mode = DELETE")
    assert pk.top()["total"] == 1_330_000_000 and notices_damage(pk)
    pk("import", RECURSION)
    assert shell(pk, "PRAGMA journal_mode") == ["wal"] and notices_damage(pk)


@pytest.mark.parametrize("finder", ["profkit", "sqlite3"])
def test_a_log_that_was_left_behind_is_recovered_whole(pk, finder):
    pk("import", RECURSION)
    with closing(sqlite3.connect(pk.store)) as keeps_the_log:
        keeps_the_log.execute("SELECT * FROM runs").fetchall()
        pk("import", CPU)
        subprocess.run("cp profkit.db left.db; cp profkit.db-wal left.db-wal", shell=True, cwd=pk.folder, check=True)
    if finder == "sqlite3":
        assert shell(pk, "SELECT count(*) FROM runs", "left.db") == ["2"]
    assert names(pk, "--db=left.db") == ["recursion", "postroom-cpu"]
    put(pk, (pk.folder / "left.db").read_bytes())
    assert pk.top()["total"] == 1_330_000_000 and notices_damage(pk)
