"""perf.data. Real recordings are held to `perf script`; what this machine cannot record is built record by record."""

import gzip
import re
import shutil
import struct
import subprocess
import sys
from collections import Counter

import pytest
from harness import PROGRAMS, compile_program

NO_PERF = {"PATH": "/nonexistent"}

# Real recordings


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    folder = tmp_path_factory.mktemp("work")
    source = PROGRAMS / "perf_work.c"
    return {
        "plain": compile_program(source, folder / "plain"),
        "framed": compile_program(source, folder / "framed", "-fno-omit-frame-pointer"),
    }


def record(pk, program, *options, piped=False, cache=False):
    data = pk.folder / "perf.data"
    command = ["perf", "record", "-q", *([] if cache else ["-N"]), *options, "-o", "-" if piped else data, "--"]
    done = subprocess.run(
        [*command, *(program if isinstance(program, list) else [program])],
        capture_output=True,
        cwd=pk.folder,
        env=pk.env | {"HOME": str(pk.folder)},
    )
    if done.returncode:
        pytest.skip("perf cannot record here")
    if piped:
        data.write_bytes(done.stdout)
    return data


def script(data, fields):
    text = subprocess.check_output(["perf", "script", "-G", "-F", fields, "-i", data], text=True)
    return [line.split() for line in text.splitlines()]


def report(pk, data, *args):
    return pk.json("top", "--limit=0", data, *args, env=NO_PERF)


def selves(pk, data, *args):
    return {row["name"]: row["self"] for row in report(pk, data, *args)["rows"] if row["self"]}


def stacks(pk, data, *args):
    folded = pk("export", "--format=folded", "--by=samples", data, *args, env=NO_PERF).stdout
    return {stack: int(count) for stack, count in (line.rsplit(" ", 1) for line in folded.splitlines())}


CLOCK = ["-e", "cpu-clock", "-F", "997"]
DWARF = ["--call-graph", "dwarf,16384"]


@pytest.mark.parametrize(
    "options, piped",
    [
        ([], False),
        (["-g"], False),
        (DWARF, False),
        (["-g", "-z"], False),
        ([*DWARF, "-z"], False),
        (["-g"], True),
        (["-g", "-d", "--sample-cpu", "-W", "--buildid-mmap", "-k", "mono"], False),
        (["-g", "-e", "page-faults/period=3/", "-e", "minor-faults/period=7/"], False),
        (["-e", "page-faults/period=3/", "--sample-identifier"], True),
    ],
)
def test_counts_equal_perf_scripts(pk, work, options, piped):
    data = record(pk, work["framed"], *CLOCK, *options, piped=piped)
    samples = script(data, "comm,tid,period,event,ip,sym")
    assert selves(pk, data, "--by=samples", "--group=thread") == Counter(f"{s[0]} ({s[1]})" for s in samples)
    assert selves(pk, data, "--by=samples", "--group=label:event") == Counter(s[3][:-1] for s in samples)
    assert report(pk, data, "--by=cpu")["total"] == sum(int(s[2]) for s in samples if s[3].startswith("cpu-clock"))
    ours = selves(pk, data, "--by=samples", "--collapse=inlined")
    assert ours["grind"] == sum(s[5] == "grind" for s in samples) > 50


@pytest.mark.parametrize("program, options", [("framed", ["-g"]), ("plain", DWARF)])
def test_stacks_have_their_callers(pk, work, program, options):
    found = stacks(pk, record(pk, work[program], *CLOCK, *options))
    ground = {stack: count for stack, count in found.items() if stack.endswith(";grind")}
    callers = ["main;in_child", "main;in_large_frame", "in_thread"]
    counts = [sum(n for stack, n in ground.items() if stack.endswith(f";{caller};grind")) for caller in callers]
    assert min(counts) > 20 and sum(counts) >= sum(ground.values()) - 1  # one may catch a prologue


def test_a_stack_that_was_copied_in_part_says_so(pk, work):
    data = record(pk, work["plain"], *CLOCK, "--call-graph", "dwarf,2048")
    assert stacks(pk, data)["[truncated];in_large_frame;grind"] > 20
    assert "dwarf,65528" in " ".join(report(pk, data)["notes"])


def test_counters_that_a_leader_reads_count_their_gains(pk, work):
    data = record(pk, work["plain"], "-e", "{cpu-clock,page-faults}:uS", "-c", "300000")
    samples = script(data, "period,event")
    for measure, event in (("cpu", "cpu-clock"), ("page-faults", "page-faults")):
        expected = sum(int(period) for period, name in samples if name.startswith(event))
        assert report(pk, data, f"--by={measure}")["total"] == expected > 0


def test_kernel_functions_are_named_as_perf_names_them(pk):
    data = record(pk, [shutil.which("dd"), "if=/dev/zero", "of=/dev/null", "count=200000"], *CLOCK)
    theirs = Counter(s[1] for s in script(data, "ip,sym") if s[0].startswith("ffff") and s[1] != "[unknown]")
    if not theirs:
        pytest.skip("the kernel cannot be sampled here")
    name, count = theirs.most_common(1)[0]
    assert selves(pk, data, "--by=samples")[name] == count


def test_a_rebuilt_program_is_found_in_perfs_cache_and_never_mistaken(pk, work):
    program = shutil.copy(work["plain"], pk.folder / "app")
    data = record(pk, program, *CLOCK, *DWARF, cache=True)
    program.unlink()
    shutil.copy(work["framed"], program)
    cached = pk.json("top", data, env={"HOME": str(pk.folder)})
    assert cached["rows"][0]["name"] == "grind"
    without = pk.json("top", data, env={"HOME": "/nonexistent"})
    assert without["rows"][0]["name"].startswith("app+0x") and "build" in " ".join(without["notes"])


@pytest.mark.parametrize("options", [[], ["-z", "-m", "4"]])
def test_a_cut_recording_reads_up_to_the_cut(pk, work, options):
    data = record(pk, work["plain"], *CLOCK, *DWARF[:1], "dwarf,512", *options)
    whole, content = report(pk, data, "--by=samples"), data.read_bytes()
    start, size = struct.unpack_from("<2Q", content, 40)
    assert "truncated, or" not in " ".join(whole["notes"])
    unfinished = content[:48] + bytes(8) + content[56 : start + size]
    for cut, is_all in ((content[: start + size * 3 // 4], False), (content[:-1], True), (unfinished, True)):
        part = report(pk, pk.write("cut.data", cut), "--by=samples")
        assert part["total"] == whole["total"] if is_all else 0 < part["total"] < whole["total"]
        assert f"its {part['total']:,} samples up to byte" in " ".join(part["notes"])
    assert "truncated" in pk.refuses("import", pk.write("cut.data", content[: start - 9]))


def test_a_recording_can_be_gzipped_and_come_from_a_pipe(pk, work):
    data = record(pk, work["plain"], *CLOCK)
    done = pk("top", "--json", "-", input=gzip.compress(data.read_bytes()), text=False, env=NO_PERF)
    assert int(re.search(rb'"total": ?(\d+)', done.stdout)[1]) == report(pk, data)["total"]


# Built records

IP, TID, TIME, CALLCHAIN, PERIOD, BRANCHES, STACK = 1, 2, 4, 32, 256, 1 << 11, 1 << 13
USER, ROUND = 2, struct.pack("<IHH", 68, 0, 8)


def pack(kind, fields, flags=USER):
    fields += bytes(-len(fields) % 8)
    return struct.pack("<IHH", kind, flags, 8 + len(fields)) + fields


def piped(*records, fields=0, branches=0):
    sample_id_all = 1 << 18
    attr = struct.pack("<2I5Q24xQ", 1, 80, 0, 1, IP | TID | TIME | PERIOD | fields, 0, sample_id_all, branches)
    return struct.pack("<8sQ", b"PERFILE2", 16) + pack(64, attr) + b"".join(records)


def tail(text, pid, time):
    return text.encode() + bytes(8 - len(text) % 8) + struct.pack("<2IQ", pid, pid, time)


def sample(time, address, pid=7, more=b"", mode=USER):
    return pack(9, struct.pack("<Q2I2Q", address, pid, pid, time, 10) + more, mode)


def mapping(time, start, path, pid=7):
    return pack(1, struct.pack("<2I3Q", pid, pid, start, 0x1000, 0) + tail(path, pid, time))


def named(time, name, pid=7):
    return pack(3, struct.pack("<2I", pid, pid) + tail(name, pid, time))


def fork(time, pid, parent):
    return pack(7, struct.pack("<4IQ2IQ", pid, parent, pid, parent, time, pid, pid, time))


def test_records_count_in_the_order_of_their_times(pk):
    first = [mapping(1, 0x1000, "/old.so"), named(1, "sh"), sample(2, 0x1010), sample(6, 0x1010), sample(7, 0x1020, 8)]
    late = [fork(3, 8, 7), mapping(4, 0x1000, "/new.so"), named(5, "app")]
    data = pk.write("d", piped(*first, ROUND, *late, ROUND))
    assert selves(pk, data) == {"old.so+0x10": 10, "new.so+0x10": 10, "old.so+0x20": 10}
    assert selves(pk, data, "--group=thread") == {"sh (7)": 10, "app (7)": 10, "sh (8)": 10}


def test_a_chain_has_return_addresses_and_other_modes(pk):
    contexts = {"hypervisor": 2**64 - 32, "user": 2**64 - 512}
    words = [contexts["hypervisor"], 5, 6, contexts["user"], 0x1010, 0x1021, 0x9999]
    chain = struct.pack(f"<{len(words) + 1}Q", len(words), *words)
    data = pk.write("d", piped(mapping(1, 0x1000, "/a.so"), sample(2, 5, more=chain), fields=CALLCHAIN))
    assert stacks(pk, data) == {"[unknown];a.so+0x20;a.so+0x10;[hypervisor]": 1}


def test_jit_code_is_named_by_its_map_and_by_its_dump(pk):
    def load(time, name):
        fields = struct.pack("<2I4Q", 8, 8, 0x1000, 0x1000, 0x100, time) + name + b"\0" + bytes(0x100)
        return struct.pack("<2IQ", 0, 16 + len(fields), time) + fields

    pk.write("perf-7.map", "1000 100 compiled\n")
    (pk.folder / "far").mkdir()
    dump = pk.write("far/jit-8.dump", struct.pack("<6I2Q", 0x4A695444, 1, 40, 62, 0, 8, 0, 0) + load(1, b"dumped"))
    maps = [mapping(1, 0x1000, "//anon"), mapping(1, 0x1000, "//anon", 8), mapping(1, 0x9000, str(dump), 8)]
    data = pk.write("d", piped(*maps, sample(2, 0x1010), sample(2, 0x1010, 8)))
    assert selves(pk, data) == {"compiled": 10, "dumped": 10}


def test_lost_samples_are_counted_once(pk):
    lost = [pack(2, struct.pack("<2Q", 0, 30)), pack(2, struct.pack("<2Q", 0, 12)), pack(13, struct.pack("<Q", 42))]
    assert "lost 42 records" in " ".join(report(pk, pk.write("d", piped(sample(1, 1), *lost)))["notes"])


def test_a_record_may_lie_across_compressed_ones_of_either_kind(pk):
    plain = sample(1, 1) * 3
    frame = b"\x28\xb5\x2f\xfd\x00\x00" + (len(plain) << 3).to_bytes(3, "little") + plain  # one block, as it is
    old = struct.pack("<IHH", 81, 0, 8 + 61) + frame[:61]
    new = pack(83, struct.pack("<Q", len(frame) - 61) + frame[61:])
    assert report(pk, pk.write("d", piped(old, new)))["total"] == 30


@pytest.mark.parametrize(
    "bad, cause",
    [
        (pack(9, bytes(8)), "stops short"),
        (struct.pack("<IHH", 9, 0, 4), "the size 4"),
        (pack(81, b"no zstd here"), "damaged"),
        (pack(3, b"12345678no end!!"), "stops short"),
    ],
)
def test_a_bad_record_is_refused_with_its_place(pk, bad, cause):
    good = piped(sample(1, 1))
    message = pk.refuses("import", pk.write("bad.data", good + bad + sample(2, 1)))
    assert "bad.data" in message and f"byte {len(good)}" in message and cause in message


# What only perf can decode

TRACE = piped(pack(70, bytes(8)), sample(1, 1))
SCRIPT = "app 7/8 1.000000: 10 cpu-clock: 12 f (/a)"


def stand_in(pk, code):
    """An environment whose `perf` runs the Python code."""
    pk.write("perf", f"#!{sys.executable}\nimport sys\n{code}\n").chmod(0o755)
    return {"PATH": str(pk.folder)}


@pytest.mark.parametrize(
    "content, reason",
    [
        (TRACE, "a hardware trace"),
        (piped(fields=BRANCHES, branches=1 << 11), "LBR"),
        (piped(pack(80, struct.pack("<QI", 6, 8) + b"aarch64\0"), fields=STACK), "another processor"),
        (b"2ELIFREP" + struct.pack(">Q", 16), "big-endian"),
    ],
)
def test_without_perf_the_message_says_why_it_is_needed(pk, content, reason):
    message = pk.refuses("import", pk.write("perf.data", content), env=NO_PERF)
    assert reason in message and "perf script -i" in message


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_perf_gets_the_recording_whatever_its_name(pk, compress):
    code = f"assert open(sys.argv[-1], 'rb').read() == {TRACE!r}; print({SCRIPT!r})"
    path = pk.write("a b;$(c)'.data", compress(TRACE))
    assert pk.json("top", path, env=stand_in(pk, code))["total"] == 10


def test_a_loss_that_perf_warns_of_becomes_a_note(pk):
    warning = "Processed 20 samples and lost 5.00%!"
    env = stand_in(pk, f"print({SCRIPT!r}); print('Warning:', {warning!r}, sep='\\n', file=sys.stderr)")
    assert warning in " ".join(pk.json("top", pk.write("d", TRACE), env=env)["notes"])


def test_a_failure_of_perf_is_an_error_with_its_reason(pk):
    env = stand_in(pk, f"print({SCRIPT!r}); sys.exit('incompatible file format')")
    assert "incompatible file format" in pk.refuses("import", pk.write("d", TRACE), env=env)


def test_perf_is_not_given_a_cut_file(pk):
    assert "truncated" in pk.refuses("top", pk.write("d", TRACE[:-1]), env=stand_in(pk, f"print({SCRIPT!r})"))
