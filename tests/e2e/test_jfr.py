"""Java Flight Recorder files: the JDK's against `jfr print`, and async-profiler's from a writer of our own."""

import json
import re
import struct
import subprocess
from collections import Counter

import pytest
from harness import FIXTURES, PROGRAMS
from jfr_writer import Chunk

MS = 1_000_000
QUICK_START = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]


def selves(pk, *options):
    return {name: row["self"] for name, row in pk.top(*options)["rows"].items() if row["self"]}


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    """By whether it has both families of allocation events: the file, and its events as the JDK reads them."""
    folder, made = tmp_path_factory.mktemp("jfr"), {}
    subprocess.run(
        ["javac", *(f"-J{flag}" for flag in QUICK_START), "-d", folder, PROGRAMS / "JfrCannery.java"], check=True
    )
    for both in (False, True):
        path = folder / f"{both}.jfr"
        subprocess.run(
            ["java", *QUICK_START, "-cp", folder, "JfrCannery", path, *["jdk.ObjectAllocationSample"] * both],
            check=True,
        )
        text = subprocess.check_output(
            [
                "jfr",
                "-J-Dfile.encoding=UTF-8",
                "-J-Dstdout.encoding=UTF-8",
                "print",
                "--json",
                "--stack-depth",
                "64",
                path,
            ]
        )
        made[both] = path, json.loads(text)["recording"]["events"]
    return made


def nanoseconds(event):
    return round(float(event["duration"][2:-1]) * 1e9)


def is_lock(event):
    return "ReentrantLock" in (event["parkedClass"] or {}).get("name", "")


WEIGHTS = {
    "samples": {"jdk.ExecutionSample": lambda event: 1},
    "bytes": {
        "jdk.ObjectAllocationInNewTLAB": lambda event: event["tlabSize"],
        "jdk.ObjectAllocationOutsideTLAB": lambda event: event["allocationSize"],
    },
    "lock-wait": {
        "jdk.JavaMonitorEnter": nanoseconds,
        "jdk.ThreadPark": lambda event: nanoseconds(event) * is_lock(event),
    },
    "parked": {"jdk.ThreadPark": lambda event: nanoseconds(event) * (not is_lock(event))},
}


def tally(events, weights, key):
    sums = Counter()
    for event in events:
        if event["type"] in weights:
            sums[key(event["values"])] += weights[event["type"]](event["values"])
    return dict(+sums)


def method(frame):
    owner = re.sub(r"(?<=\$\$Lambda).*|[+/.]0x.*", "", frame["method"]["type"]["name"])
    return f"{owner.replace('/', '.')}.{frame['method']['name']}"


def stack(event):
    frames = (event["stackTrace"] or {}).get("frames", [])
    return ";".join(method(frame) for frame in reversed(frames)) or "[no stack]"


def thread(event):
    who = event.get("sampledThread") or event["eventThread"]
    name = re.sub("\ufffd+", "\U0001f96b", who["javaName"])  # the JDK cannot read back a pair of surrogates
    return f"{name} ({who['osThreadId']})"


@pytest.mark.parametrize("measure", WEIGHTS)
def test_every_stack_and_thread_has_the_weight_that_the_jdk_reads(pk, recordings, measure):
    path, events = recordings[False]
    pk("import", path)
    lines = pk("export", "--format=folded", f"--by={measure}").stdout.splitlines()
    stacks = {name: float(weight) for name, weight in (line.rsplit(" ", 1) for line in lines)}
    assert stacks and stacks == pytest.approx(tally(events, WEIGHTS[measure], stack), rel=1e-5, abs=0.5)
    threads = selves(pk, f"--by={measure}", "--group=thread")
    assert threads == pytest.approx(tally(events, WEIGHTS[measure], thread), rel=1e-5, abs=0.5)


def test_classes_and_lines(pk, recordings):
    path, events = recordings[False]
    expected = tally(events, WEIGHTS["bytes"], lambda event: event["objectClass"]["name"])
    classes = selves(pk, path, "--by=bytes", "--group=label:class")
    assert classes["long[]"] == expected["[J"] and classes.get("byte[]") == expected.get("[B")
    assert classes.get("java.lang.String[][]") == expected.get("[[Ljava/lang/String;")
    source = (PROGRAMS / "JfrCannery.java").read_text().splitlines()
    line = next(number for number, text in enumerate(source, 1) if "new long[" in text)
    assert selves(pk, path, "--by=bytes", "--group=line")[f"JfrCannery.fill JfrCannery.java:{line}"] >= 3 * (8 << 20)


def test_the_two_families_of_allocations_are_not_added(pk, recordings):
    path, events = recordings[True]
    sampled = tally(events, {"jdk.ObjectAllocationSample": lambda event: event["weight"]}, stack)
    report = pk.top(path, "--by=bytes")
    assert tally(events, WEIGHTS["bytes"], stack) and report["total"] == sum(sampled.values())
    assert any("allocations twice" in note for note in report["notes"])


def test_the_chunks_before_a_cut_are_read_with_a_note(pk, recordings):
    path, _ = recordings[False]
    whole = path.read_bytes()
    assert struct.unpack_from(">Q", whole, 8)[0] < len(whole) / 2
    report = pk.top(pk.write("cut.jfr", whole[:-100]), "--by=bytes")
    assert 0 < report["total"] < pk.top(path, "--by=bytes")["total"]
    assert any("truncated" in note for note in report["notes"])


def test_the_cpu_time_samples_of_jdk_25(pk):
    """The figures are sums over that JDK's `jfr print --json`."""
    pk("import", FIXTURES / "corpus/jfr/orchard-25.jfr.gz")
    report = pk.top()
    assert (report["measure"], report["total"]) == ("cpu", 270 * MS)
    assert report["rows"]["orchard.Orchard$Grader.gradeApples"]["self"] == 160 * MS
    assert any("lost 4 samples" in note for note in report["notes"])


JAVA = [("shop/Cart$$Lambda/0x00007f2c1c000a00", "run", 0, "Inlined"), ("shop/Cart", "total", 12, "JIT compiled")]
MIXED = [("", "vfs_read", 0, "Kernel"), ("libc.so.6", "read", 0, "Native"), *JAVA]


@pytest.mark.parametrize("interval, weight", [("0", 10 * MS), ("2000000", 2 * MS)])
def test_async_profilers_cpu_and_wall(pk, interval, weight):
    chunk = Chunk(engine="perf_events", event="cpu", interval=interval, wall="20000000")
    chunk.add("jdk.ExecutionSample", 100, MIXED, chunk.state("DEFAULT"))
    chunk.add("jdk.ExecutionSample", 700, JAVA, chunk.state("DEFAULT"))
    chunk.add("profiler.WallClockSample", 300, MIXED, chunk.state("SLEEPING"), 7)
    pk("import", pk.write("p.jfr", bytes(chunk)))
    assert selves(pk) == {"vfs_read": weight, "shop.Cart$$Lambda.run": weight}
    assert selves(pk, "--from=500ms") == {"shop.Cart$$Lambda.run": weight}
    assert selves(pk, "--by=samples", "--group=thread") == {"GC Thread#0 (77)": 2}
    assert selves(pk, "--by=wall", "--group=language") == {"kernel": 140 * MS}
    assert pk.top("--group=module")["rows"]["libc.so.6"]["cum"] == weight


@pytest.mark.parametrize(
    "event, measures", [("wall", {"wall": 50 * MS, "samples": 1}), ("cache-misses", {"samples": 1})]
)
def test_async_profilers_other_events_are_no_cpu_time(pk, event, measures):
    chunk = Chunk(event=event, interval="0")
    chunk.add("jdk.ExecutionSample", 1, JAVA, chunk.state("RUNNABLE" if event == "wall" else "DEFAULT"))
    pk("import", pk.write("p.jfr", bytes(chunk)))
    assert {name: pk.top(f"--by={name}")["total"] for name in measures} == measures
    assert "no measure" in pk.refuses("top", "--by=cpu")


def test_async_profilers_live_and_native_memory_in_joined_files(pk):
    first, second = Chunk(), Chunk()
    first.add("profiler.LiveObject", 1, JAVA, first.klass("[I"), 400, 0)
    second.add("profiler.Malloc", 1, MIXED[1:], 0x7F00, 96)
    pk("import", pk.write("p.jfr", bytes(first) + bytes(second)))
    assert selves(pk, "--by=live", "--group=label:class") == {"int[]": 400}
    assert selves(pk, "--by=native-bytes") == {"read": 96}
