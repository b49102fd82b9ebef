"""Trace events, the Firefox Profiler's format, DHAT and the counts of tracers."""

import json
import random
import subprocess
from collections import Counter

import pytest
from harness import FIXTURES, compile_program

SEEDS, CORPUS = FIXTURES / "seeds", FIXTURES / "corpus"
US, MS = 1000, 1_000_000


def stacks(pk, *options):
    lines = pk("export", "--format=folded", *options).stdout.splitlines()
    return {stack: float(weight) for stack, weight in (line.rsplit(" ", 1) for line in lines)}


def selves(pk, *options):
    return {name: row["self"] for name, row in pk.top(*options)["rows"].items() if row["self"]}


def test_events_nest_by_time_and_every_repair_is_noted(pk):
    pk("import", SEEDS / "small.trace.json")
    assert stacks(pk) == {"build": 69.5 * US, "build;parse": 20.5 * US, "build;late": 10 * US, "open": 20 * US}
    assert selves(pk, "--group=thread") == {"worker (2)": 100 * US, "3": 20 * US}
    assert selves(pk, "--group=process") == {"app (1)": 120 * US}
    assert selves(pk, "--group=label:detail")["a.h"] == 20.5 * US
    assert selves(pk, "--from=20us", "--to=40us") == {"parse": 10.5 * US, "build": 9.5 * US}
    notes = " ".join(pk.top()["notes"])
    assert all(words in notes for words in ("truncated", "did not end", "had not begun", "outlasted", "asynchronous"))


@pytest.mark.parametrize("seed", range(6))
def test_shuffled_events_give_the_tree_that_made_them(pk, seed):
    chance, events, expected = random.Random(seed), [], Counter()

    def grow(path, start, end, tid):
        name = chance.choice("abcd")
        path, event, now = [*path, name], {"name": name, "pid": 1, "tid": tid, "ts": start}, start + 1
        pair = [event | {"ph": "B"}, event | {"ph": "E", "ts": end}]
        events.extend(pair if chance.random() < 0.5 else [event | {"ph": "X", "dur": end - start}])
        own = end - start
        while end - now > 3 and len(path) < 6 and chance.random() < 0.8:
            until = chance.randrange(now + 1, end - 1)
            grow(path, now, until, tid)
            own, now = own - (until - now), until + 1
        expected[";".join(path)] += own * US

    for tid in range(3):
        grow([], 5, 100_000, tid)
    chance.shuffle(events)
    pk("import", pk.write("t.json", json.dumps({"traceEvents": events})))
    assert stacks(pk) == expected


def test_a_beginning_may_come_before_the_end_that_has_its_time(pk):
    edges = [("B", "a", 0), ("B", "b", 5), ("E", "a", 5), ("E", "c", 7), ("B", "c", 7), ("E", "b", 9)]
    pk("import", pk.write("t.json", json.dumps([{"ph": ph, "name": name, "ts": ts} for ph, name, ts in edges])))
    assert stacks(pk) == {"a": 5 * US, "b": 4 * US} and not pk.top()["notes"]


def test_samples_are_never_added_to_events_or_to_a_second_profile(pk):
    trace = json.loads((FIXTURES / "misread" / "devtools-trace.json").read_text())
    trace["traceEvents"] += [event | {"id": "0x2"} for event in trace["traceEvents"][:5] if event["ph"] == "P"]
    pk("import", pk.write("t.json", json.dumps(trace)))
    assert selves(pk, "--by=wall") == {"RunTask": 10500 * US}
    assert selves(pk, "--by=samples", "--group=thread") == {"CrRendererMain (311)": 11}
    assert any("another one covers" in note for note in pk.top()["notes"])


def test_a_lost_chunk_is_noted(pk):
    trace = json.loads((FIXTURES / "misread" / "devtools-trace.json").read_text())
    del trace["traceEvents"][4]
    pk("import", pk.write("t.json", json.dumps(trace)))
    assert stacks(pk, "--by=samples") == {"[lost frames]": 4, "[lost frames];paintCaret": 2}
    assert any("lacks chunks" in note for note in pk.top()["notes"])


def test_clangs_trace_agrees_with_its_own_totals(pk):
    subprocess.run(
        ["clang++", "-O1", "-ftime-trace", "-ftime-trace-granularity=0", "-c", CORPUS / "workloads/loom.cpp"],
        cwd=pk.folder,
        check=True,
    )
    events = json.loads((pk.folder / "loom.json").read_text())["traceEvents"]
    totals = {event["name"]: event.get("dur") for event in events}
    rows = pk.top("loom.json")["rows"]
    assert not any(name.startswith("Total ") for name in rows)
    for name in ("ExecuteCompiler", "Frontend", "Backend"):
        assert rows[name]["cum"] == pytest.approx(totals[f"Total {name}"] * US, abs=50 * US)


def test_firefox_tables_that_threads_share(pk):
    pk("import", SEEDS / "small.firefox.json")
    assert stacks(pk, "--by=samples") == {"main;draw": 2, "main;libz.so+0x1f0": 4, "[no stack]": 1}
    assert selves(pk, "--by=wall", "--group=thread") == {"ui (7)": 12 * MS, "io (8.1)": 2 * MS}
    assert selves(pk, "--by=cpu", "--group=line")["draw app.js:9"] == 1.5 * MS
    assert selves(pk, "--by=samples", "--from=1ms", "--to=5ms") == {"draw": 1, "libz.so+0x1f0": 4}


def test_geckos_processes_have_their_own_libraries_and_starts(pk):
    pk("import", SEEDS / "small.gecko.json")
    assert stacks(pk, "--by=samples") == {
        "(root);draw": 1,
        "(root);libz.so+0x1f0": 1,
        "(root);libz.so+0x1ef;libz.so+0x1f0": 1,
        "[no stack]": 1,
        "libio.so+0x10ef;vfs_read": 1,
        "libio.so+0x10f0": 1,
    }
    assert selves(pk, "--by=cpu") == {"libz.so+0x1f0": 2 * MS}
    assert selves(pk, "--by=wall", "--from=90ms", "--group=process") == {"Child (8)": 4 * MS}
    assert selves(pk, "--by=samples", "--group=line")["draw https://a.test:8080/app.js:9"] == 1


@pytest.mark.parametrize("flags, base", [(["-pie"], 0), (["-no-pie"], 0x400000)])
def test_firefox_addresses_are_named_from_the_binary(pk, flags, base):
    program = compile_program(CORPUS / "workloads/kiln.c", pk.folder / "kiln", "-O0", *flags)
    symbols = subprocess.run(["nm", program], capture_output=True, text=True, check=True).stdout.splitlines()
    address = next(int(line.split()[0], 16) for line in symbols if line.endswith(" knead"))
    profile = json.loads((SEEDS / "small.firefox.json").read_text())
    profile["libs"][0]["path"] = str(program)
    profile["shared"]["frameTable"]["address"][2] = address - base + 1
    assert selves(pk, pk.write("p.json", json.dumps(profile)), "--by=samples")["knead"] == 4


@pytest.mark.parametrize("version, words", [(None, "preprocessedProfileVersion"), (71, "version 71")])
def test_other_firefox_formats_are_named(pk, version, words):
    profile = json.loads((SEEDS / "small.firefox.json").read_text())
    profile["meta"]["preprocessedProfileVersion"] = version
    assert words in pk.refuses("import", pk.write("p.json", json.dumps(profile)))


def test_dhat_outside_its_heap_mode_feeds_no_measure_of_the_heap(pk):
    profile = json.loads((CORPUS / "dhat/kiln.dhat.json").read_text()) | {"mode": "copy", "bklt": False, "bkacc": False}
    pk("import", pk.write("p.json", json.dumps(profile)))
    assert (pk.top()["measure"], pk.top()["total"]) == ("bytes-copied", 1075680)
    assert "no measure 'bytes'" in pk.refuses("top", "--by=bytes")


def test_dtrace_joins_the_kernels_stack_to_the_programs(pk):
    pk("import", SEEDS / "small.dtrace")
    assert stacks(pk) == {"main;stir(int, int);__read;sys_syscall;read": 3, "main;cook@0x4011f0": 12}
    assert selves(pk, "--group=language") == {"kernel": 3, "native": 12}
    assert selves(pk, "--group=label:key") == {"cook": 15}


def test_bpftrace_keeps_its_maps_apart(pk):
    pk("import", SEEDS / "small.bpftrace")
    in_kernel = "main;read;entry_SYSCALL_64_after_hwframe;vfs_read"
    assert stacks(pk) == {"[no stack]": 2, in_kernel: 3, "main;0x55d0c0de;stir(int, int)": 12}
    assert stacks(pk, "--by=@wakes") == {"main;wake": 5}
    assert "no measure" in pk.refuses("top", "--by=@start")


def test_bcc_names_the_process(pk):
    text = "Sampling at 49 Hertz\n\n    stir\n    main\n    -                cook (7)\n        4\n\n"
    pk("import", pk.write("bcc.txt", text))
    assert stacks(pk, "--group=process") == {"cook (7);main;stir": 4}


CUT = ["dhat/kiln.dhat.json", "firefox/kiln.json", "trace-event/loom.json", "jfr/orchard.jfr"]


@pytest.mark.parametrize("path", [*(CORPUS / name for name in CUT), SEEDS / "small.bpftrace", SEEDS / "small.dtrace"])
def test_a_cut_file_says_so(pk, path):
    whole = path.read_bytes()
    assert "truncated" in pk.refuses("import", pk.write("cut", whole[:-8]))


@pytest.mark.parametrize("tool", ["dhat", "massif"])
def test_the_inlined_cxx_library_is_hidden_under_valgrind(pk, tool):
    source = """#include <map>
        #include <memory>
        #include <unordered_map>
        #include <vector>
        std::vector<long> list;
        std::map<int, int> tree;
        std::unordered_map<int, int> table;
        static inline void load() { for (int i = 0; i < 9000; i++) list.push_back(i); }
        __attribute__((noinline)) void fill() { for (int i = 0; i < 2000; i++) tree[i] = table[i] = i; }
        int main() { load(); fill(); }"""
    subprocess.run(["g++", "-O2", "-gdwarf-4", pk.write("a.cpp", source)], cwd=pk.folder, check=True)
    subprocess.run(["valgrind", "-q", f"--tool={tool}", f"--{tool}-out-file=out", "./a.out"], cwd=pk.folder, check=True)
    rows = {name for name, size in selves(pk, "out", "--by=peak").items() if size and "libstdc++" not in name}
    assert {name for name in rows if not name.startswith("[")} == {"load", "fill()"}
    assert "allocate" in selves(pk, "out", "--by=peak", "--keep-wrappers")


@pytest.mark.parametrize("count", [1, 50])
def test_a_note_says_that_clang_left_out_short_events(pk, count):
    run = {"ph": "X", "pid": 1, "tid": 1, "ts": 0, "dur": 900, "name": "RunPass"}
    total = run | {"tid": 2, "name": "Total RunPass", "args": {"count": count, "avg ms": 0}}
    report = pk.top(pk.write("a.json", json.dumps({"traceEvents": [run, total]})))
    assert ("granularity" in str(report["notes"])) == (count > 1)
