"""What each release wrote, answered and let a client compile against. See fixtures/README.md."""

import gzip
import json
import re
import shutil
import subprocess

import pytest
from harness import BUILD, FIXTURES, PROGRAMS, SANITIZED, SANITIZERS, compile_program

RELEASE = FIXTURES / "compat" / "v1-release"
ANSWERS = [json.loads(line) for line in (RELEASE / "answers.jsonl").read_text().splitlines()]


def as_released(now, then):
    """`now`, without the keys that have been added since."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: as_released(now[key], then[key]) for key in then if key in now}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return [as_released(*pair) for pair in zip(now, then, strict=True)]
    return now


def corrected(case):
    """Its answer, less the margins of CPU time, which it gave as if no clock told the total."""
    answer = case["answer"]
    if "margin" not in answer or answer["measure"] != "cpu":
        return answer

    def without_margins(figures):
        return {key: value for key, value in figures.items() if not key.endswith("margin")}

    return without_margins(answer) | ({"rows": list(map(without_margins, answer["rows"]))} if "rows" in answer else {})


@pytest.mark.parametrize("migrated", [False, True], ids=["as written", "after a change"])
def test_its_store_and_recordings_give_its_answers(pk, migrated):
    written = gzip.decompress((RELEASE / "store.db.gz").read_bytes())
    pk.store.write_bytes(written)
    for recording in RELEASE.glob("*.pkp.gz"):
        shutil.copy(recording, pk.folder)
    if migrated:
        pk("import", pk.write("more", "main 1\n"))
        pk("rm", "more")
    for case in ANSWERS:
        assert as_released(pk.json(*case["question"]), corrected(case)) == corrected(case), case["question"]
    assert migrated or pk.store.read_bytes() == written


@pytest.mark.parametrize("how", ["as written", "after a change", "imported"])
def test_a_store_of_version_2_gives_its_answers(pk, how):
    folder = FIXTURES / "compat" / "v2"
    written = gzip.decompress((folder / "store.db.gz").read_bytes())
    if how == "imported":
        pk("import", pk.write("old.db", written))
    else:
        pk.store.write_bytes(written)
    if how == "after a change":
        pk("import", pk.write("more", "main 1\n"))
        pk("rm", "more")
    for case in map(json.loads, (folder / "answers.jsonl").read_text().splitlines()):
        assert as_released(pk.json(*case["question"]), case["answer"]) == case["answer"], case["question"]
    assert how != "as written" or pk.store.read_bytes() == written


@pytest.mark.parametrize("library", ["libprofkit.so.0", "libprofkit.a"])
def test_a_client_of_its_header_works_with_todays_library(pk, library):
    flags = [f"-I{RELEASE}", BUILD / library, f"-Wl,-rpath,{BUILD}"] + [f"-fsanitize={SANITIZERS}"] * SANITIZED
    client = compile_program(PROGRAMS / "released_client.c", pk.folder / "client", *flags)
    subprocess.run([client, "now.pkp"], cwd=pk.folder, check=True)
    rows = pk.top("now.pkp", "--by=bytes", "--group=source,pool")["rows"]
    assert {name: row["self"] for name, row in rows.items()} == {
        "socket | buffers": 4000,
        "normal | young": 700,
        "marshal | buffers": 50,
    }
    totals = {by: pk.top("now.pkp", f"--by={by}")["total"] for by in ("live", "promoted", "ticks")}
    assert totals == {"live": 4000, "promoted": 300, "ticks": 30}


def test_the_client_uses_all_that_the_header_declares(tmp_path):
    header = (RELEASE / "profkit" / "profkit.h").read_text()
    declared = set(re.findall(r"^PROFKIT_API_ (?:extern .*?|.*?)(profkit_\w+)(?:\(|;| __attr)", header, re.M))
    client = compile_program(PROGRAMS / "released_client.c", tmp_path / "client.o", f"-I{RELEASE}", "-c")
    used = set(re.findall(r" U (profkit_\w+)", subprocess.check_output(["nm", client], text=True)))
    # The header turns profkit_grow into profkit_grow_as. Other languages call it by name.
    assert declared - used == {"profkit_grow"}
    exported = subprocess.check_output(["nm", "-D", "--defined-only", BUILD / "libprofkit.so.0"], text=True)
    assert declared <= set(re.findall(r"profkit_\w+", exported))
