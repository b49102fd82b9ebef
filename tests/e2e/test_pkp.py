"""The .pkp importer, on files that are written here from docs/pkp-format.md alone."""

import gzip
import json
import random
import struct

import pytest
from harness import FIXTURES
from recording import notes, own

IMAGE, END, THREAD, THREAD_NAME, CONTEXT, MODULE, FRAME, STACK, ORIGIN, TICK, ALLOC, GROW, PROMOTE, FREE = range(1, 15)
ALIGNMENT = 512


def field(value):
    if isinstance(value, str):
        return field(len(value)) + value.encode()
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + field(value >> 7)


def record(kind, step_ns, *fields):
    body = b"".join(map(field, (step_ns, *fields)))
    return bytes([kind]) + field(len(body)) + body


def chunk(stream, *records):
    body = b"".join(records)
    return (struct.pack("<4s5I", b"PCHK", ALIGNMENT, stream, 1, len(body), 0) + body).ljust(ALIGNMENT, b"\0")


def pkp(*chunks, version=1):
    end = ALIGNMENT * (1 + len(chunks))
    header = struct.pack(
        "<8s2I7Q6I4Q",
        b"\x89PKP\r\n\x1a\n",
        version,
        ALIGNMENT,
        end,
        0,
        0,
        10,
        0,
        1,
        0,
        256,
        0,
        0,
        1,
        2,
        1,
        0,
        0,
        0,
        999,
    )
    return header.ljust(ALIGNMENT, b"\0") + b"".join(chunks)


def preamble(tid, function):
    """Defines a frame as 1, a stack of it as 2 and an origin as 3."""
    return (
        record(THREAD, 0, tid)
        + record(FRAME, 0, 7, function, "a.lang")
        + record(STACK, 0, 0, 0, 1, 1, 0)
        + record(ORIGIN, 0, "default", "normal")
    )


BEGIN = record(IMAGE, 0, 50, 1, 0, 0, "app", "app\0x") + preamble(50, "first")

# The second stream comes between the first one's chunks, and frees its block at 150 ns.
TWO_STREAMS = pkp(
    chunk(1, BEGIN, record(ALLOC, 100, 2, 0, 1000, 1, 3, 0)),
    bytes(ALIGNMENT),
    chunk(2, preamble(51, "second"), record(FREE, 150, 1, 1, 0), record(TICK, 1, 2, 0, 0, 30, 1)),
    chunk(1, record(ALLOC, 100, 2, 0, 700, 1, 3, 0), record(THREAD_NAME, 0, 51, "late"), record(END, 1, 0)),
)


def test_streams_are_merged_by_time_across_a_hole(pk):
    path = pk.write("a.pkp", TWO_STREAMS)
    assert [own(pk, measure, path)["first"] for measure in ("bytes", "peak", "leaked")] == [1700, 1000, 700]
    assert own(pk, "cpu", path, "--group=thread") == {"late (51)": 30}


def test_a_compressed_or_piped_file_reads_the_same(pk):
    assert pk.top("--by=peak", pk.write("a.pkp.gz", gzip.compress(TWO_STREAMS)))["total"] == 1000
    assert b"1000" in pk("top", "--json", "--by=peak", "-", input=TWO_STREAMS, text=False).stdout


def test_what_later_versions_may_add_is_skipped(pk):
    later = [record(200, 5, "new kind"), record(TICK, 0, 2, 0, 9, 5, 1), record(TICK, 0, 2, 77, 0, 20, 1, "new field")]
    assert own(pk, "cpu", pk.write("a.pkp", pkp(chunk(1, BEGIN, *later))), "--group=state") == {"other": 20}


def test_a_truncated_file_gives_its_whole_records_and_says_so(pk):
    for length in (4 * ALIGNMENT, 4 * ALIGNMENT + 27):
        path = pk.write("a.pkp", TWO_STREAMS[:length])
        assert own(pk, "bytes", path) == {"first": 1000}
        assert "truncated" in notes(pk, path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (TWO_STREAMS[:60], "truncated inside its header"),
        (TWO_STREAMS[:200], "truncated before its first event"),
        (pkp(), "no process has recorded"),
        (pkp(chunk(1, BEGIN), version=3), "format version 3"),
        (pkp(b"JUNK".ljust(ALIGNMENT, b"\0")), "byte 512: a chunk's header is damaged"),
        (pkp(chunk(1, b"\x0a\x7f\0")), "byte 536: a record is damaged"),
        (pkp(chunk(1, record(THREAD, 2**63, 1))), "byte 536: a record is damaged"),
        (pkp(chunk(1, record(ALLOC, 0, 0, 0, 5))), "byte 536: a record is too short"),
        (pkp(chunk(1, BEGIN, record(TICK, 0, 3, 0, 0, 1, 1))), "id 3 is not defined, or is of the wrong kind"),
        (pkp(chunk(1, record(STACK, 0, 0, 5, 0))), "depth is impossible"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_are_refused(pk, content, message):
    error = pk.refuses("import", pk.write("bad.pkp", content))
    assert "bad.pkp" in error and message in error


def test_mutated_files_never_crash(pk):
    generator = random.Random(1)
    places = [at for at, byte in enumerate(TWO_STREAMS) if byte and at >= 8]
    for _ in range(150):
        content = bytearray(TWO_STREAMS)
        for _ in range(generator.randint(1, 3)):
            content[generator.choice(places) + generator.randint(0, 3)] = generator.choice([0, 1, 2, 12, 127, 128, 255])
        assert pk("top", pk.write("a.pkp", content), status=None).returncode in (0, 2), content.hex()


def test_a_file_of_version_1_keeps_its_figures(pk):
    pk("import", FIXTURES / "compat" / "v1.pkp")
    expected = (FIXTURES / "compat" / "v1.pkp.txt").read_text().splitlines()
    rows = [line.split(": ") for line in expected if not line.startswith(("#", "("))]
    counts = {name: dict(pair.split("=") for pair in pairs.split()) for name, pairs in rows}
    for measure in ("allocs", "bytes", "promoted", "live", "ticks"):
        found = own(pk, measure, "--ignore=\\+0x")
        assert found == {name: int(row[measure]) for name, row in counts.items() if int(row[measure])}
    assert "libc.so.6" in " ".join(pk.top("--by=bytes", "--group=module")["rows"])


VERSION_2 = FIXTURES / "compat" / "v2"
RECORDED = json.loads((VERSION_2 / "totals.json").read_text())


@pytest.mark.parametrize("name", RECORDED)
def test_a_file_of_version_2_keeps_its_totals(pk, name):
    assert gzip.decompress((VERSION_2 / f"{name}.pkp.gz").read_bytes())[8:12] == struct.pack("<I", 2)
    pk("import", VERSION_2 / f"{name}.pkp.gz")
    totals = RECORDED[name]["totals"]
    assert {measure: pk.top(f"--by={measure}")["total"] for measure in totals} == totals


def test_files_of_version_2_say_what_their_programs_did(pk):
    waiting, leaks, outside, census, jit, python = (
        VERSION_2 / f"{name}.pkp.gz" for name in ("waiting", "leaks", "outside", "census", "jit", "python")
    )
    timed = dict(map(str.split, RECORDED["waiting"]["printed"][:-1]))
    assert pk.top("--by=lock-blame", waiting)["total"] == pytest.approx(int(timed["on_lock"]), rel=0.01)
    assert own(pk, "wall", "--group=wait", waiting)["running"] >= 0.9 * int(timed["on_cpu"])
    assert own(pk, "lost", "--group=label:leak", leaks)["indirect"] == 10340
    assert pk.top("--by=cpu", outside)["total"] == pytest.approx(int(RECORDED["outside"]["printed"][0]), rel=0.01)
    assert own(pk, "cpu", census)["[unseen]"] == pytest.approx(int(RECORDED["census"]["printed"][0]), rel=0.15)
    assert "static_truth was not recorded" in notes(pk, census) and "still running" in notes(pk, census)
    assert "shop: checkpointer" in " ".join(own(pk, "bytes", "--group=process", census))
    assert own(pk, "cpu", jit)["for300"] == pytest.approx(0.3e9, rel=0.15)
    assert own(pk, "bytes", "--group=language", python)["python"] > 50e6
