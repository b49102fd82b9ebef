"""gperftools' CPU and heap profiles, jemalloc's dumps and Go's debug=1 text."""

import gzip
import math
import os
import re
import shutil
import subprocess

import pytest
from addresses import code_mapping, cpu_profile, output, symbols
from harness import FIXTURES, PROGRAMS, compile_program

MAPS = "1000-9000 r-xp 00000000 00:00 1 /gone/app\n"


@pytest.fixture(scope="module")
def mill(tmp_path_factory):
    return compile_program(PROGRAMS / "symbols_mill.c", tmp_path_factory.mktemp("mill") / "mill")


def run_preloaded(pk, library, *command, **variables):
    path = output("cc", f"-print-file-name={library}").strip()
    if not os.path.exists(path):
        pytest.skip(f"{library} is not installed")
    env = os.environ | variables | {"LD_PRELOAD": path}
    return subprocess.run(command, env=env, cwd=pk.folder, check=True, capture_output=True, text=True).stderr


def selves(report):
    return {name: row["self"] for name, row in report["rows"].items() if row["self"]}


def test_a_real_cpu_profile(pk, mill):
    said = run_preloaded(pk, "libprofiler.so.0", mill, "spin", CPUPROFILE="out.profile")
    ticks = int(re.search(r"bytes = (\d+)/", said)[1])
    report = pk.top("out.profile")
    assert (report["measure"], report["total"], report["samples"]) == ("cpu", ticks * 10_000_000, ticks)
    assert not [note for note in report["notes"] if "--binary" in note]
    assert report["rows"]["grind"]["self"] > report["total"] / 2
    assert report["rows"]["turn_wheel"]["cum"] >= report["rows"]["grind"]["cum"]


@pytest.mark.parametrize("word", ["<Q", ">Q", "<I", ">I"])
def test_every_word_size_and_byte_order(pk, word):
    stacks = [(3, [0x1010, 0x2021]), (4, [0x1010, 0x1010, 0x2021]), (5, [0x2020])]
    pk.write("a.prof", cpu_profile(stacks, MAPS, word, period_us=250))
    report = pk.top("a.prof")
    assert selves(report) == {"app+0x10": 7 * 250_000, "app+0x1020": 5 * 250_000}
    assert report["rows"]["app+0x1020"]["cum"] == report["total"]


def test_a_return_address_belongs_to_the_call_before_it(pk, mill):
    bias, start, end, offset = code_mapping(mill)
    first, size = symbols(mill)["fill_sacks"]
    maps = f"{start:x}-{end:x} r-xp {offset:x} 00:00 1 {mill}\n"
    pk.write("a.prof", cpu_profile([(1, [bias + symbols(mill)["main"][0], bias + first + size])], maps))
    assert pk("export", "a.prof", "--format=folded", "--by=samples").stdout == "fill_sacks;main 1\n"


def test_an_unfinished_cpu_profile(pk):
    mill = compile_program(PROGRAMS / "symbols_mill.c", pk.folder / "mill", "-no-pie")
    content = cpu_profile([(2, [symbols(mill)["fill_sacks"][0]])], trailer=False)
    report = pk.top(pk.write("a.prof", content), "--by=samples", "--binary=mill")
    assert selves(report) == {"fill_sacks": 2}
    assert "did not finish" in " ".join(report["notes"])
    assert "byte 40: the file is truncated" in pk.refuses("top", pk.write("b.prof", content[:-3]))
    huge = cpu_profile([(2**63, [0x1010])], MAPS)
    assert "64 bits" in pk.refuses("top", pk.write("c.prof", huge))


def test_a_real_tcmalloc_dump(pk, mill):
    run_preloaded(pk, "libtcmalloc.so.4", mill, HEAPPROFILE="mill")
    expected = {"bytes": 64 * 4096, "allocs": 64, "live": 40 * 4096, "live-objects": 40}
    for measure, amount in expected.items():
        report = pk.top("mill.0001.heap", f"--by={measure}")
        assert (selves(report)["fill_sacks"], report["accuracy"]) == (amount, "exact")


def test_a_real_jemalloc_dump(pk, mill):
    settings = "prof:true,prof_final:true,prof_accum:true,lg_prof_sample:0"
    run_preloaded(pk, "libjemalloc.so.2", mill, MALLOC_CONF=settings)
    (dump,) = pk.folder.glob("jeprof.*.heap")
    assert selves(pk.top(dump, "--by=bytes"))["fill_sacks"] == 64 * 4096
    assert selves(pk.top(dump, "--by=live-objects"))["fill_sacks"] == 40


def heap_dump(kind, objects, size):
    figures = f"{objects}: {objects * size} [{objects}: {objects * size}]"
    return f"heap profile: {figures} @ {kind}\n{figures} @ 0x1011\n\nMAPPED_LIBRARIES:\n{MAPS}"


@pytest.mark.parametrize("kind", ["heap_v2/524288", "heapz_v2/524288", "heap/1048576"])
def test_sampled_heaps_are_scaled_and_have_a_margin(pk, kind):
    report = pk.top(pk.write("a.heap", heap_dump(kind, 100, 4096)))
    chance = 1 - math.exp(-4096 / 524288)
    assert (report["measure"], report["total"], report["samples"]) == ("live", round(409600 / chance), 100)
    assert report["margin"] == pytest.approx(1.96 * report["total"] * math.sqrt((1 - chance) / 100), abs=1)


def test_heap_growth_is_not_called_live(pk):
    report = pk.top(pk.write("a.heap", heap_dump("growthz", 3, 2**20)))
    assert (report["measure"], report["total"]) == ("bytes", 3 * 2**20)


def test_numbered_dumps_form_a_series(pk):
    dumps = [pk.write(f"app.000{n}.heap", heap_dump("heapprofile", n, 100)) for n in (1, 2, 3)]
    pk("import", "--name=app", "--as=series", *dumps)
    assert pk.top("app", "--by=live")["total"] == 300


def test_jemalloc_threads_share_their_stacks_scaled_weight(pk):
    rows = "  t*: 4: 16384 [0: 0]\n  t0: 1: 4096 [0: 0]{}\n  t3: 3: 12288 [0: 0]\n"
    dump = f"heap_v2/524288\n{rows.format(' io pool')}@ 0x1011\n{rows.format('')}\nMAPPED_LIBRARIES:\n{MAPS}"
    report = pk.top(pk.write("a.heap", dump), "--group=thread")
    block = 4096 / (1 - math.exp(-4096 / 524288))
    assert selves(report) == {"io pool (t0)": round(block), "t3": round(3 * block)}
    assert "no measure 'bytes'" in pk.refuses("top", "a.heap", "--by=bytes")


@pytest.mark.parametrize(
    "content, complaint",
    [
        ("heap profile: 1: 8 [1: 8] @ heapprofile\n1: 8 [1: 8] @ 0x10 junk\n", "line 2: expected an address"),
        ("heap profile: 1: 8 [1: 8] @ heapprofile\n1: 8 [1", "truncated"),
        ("heap profile: 1: 8 [1: 8] @ novel\n", "line 1: 'novel' is no known kind"),
        ("heap_v2/1\n  t*: 1: 8 [0: 0]\n@ 0x10\n", "line 3: the last stack has no 't*:' row"),
        ("goroutine profile: total 3\n1 @ 0x10\n", "count 1 of 3"),
        ("--- mutex:\n5 1 @ 0x10\n", "line 2: expected 'cycles/second=N'"),
    ],
)
def test_broken_text_is_refused(pk, content, complaint):
    assert complaint in pk.refuses("import", pk.write("broken", content))


@pytest.mark.parametrize("content", ["heap_v2/1\n  t*: 1: 8 [0: 0]\n@ 0x10", "goroutine profile: total 3\n1 @ 0x10"])
def test_text_that_stops_inside_a_line_is_called_truncated_once(pk, content):
    assert pk.refuses("import", pk.write("cut", content).name).count("truncated") == 1


def test_a_line_past_the_limit_is_named_once(pk):
    content = gzip.compress(b"heap_v2/1\n") + gzip.compress(b"t" * 2**20) * 65
    assert "long: line 2: a line is longer than" in pk.refuses("import", pk.write("long", content).name)


def test_a_dump_with_stacks_missing_says_so(pk):
    dump = heap_dump("heapprofile", 2, 100).replace("2: 200 [2: 200] @ 0x", "1: 100 [1: 100] @ 0x")
    assert "100 of the 200 bytes" in " ".join(pk.top(pk.write("a.heap", dump))["notes"])


@pytest.mark.parametrize(
    "name", ["go-text/postroom-heap.txt", "gperftools/pantry.0001.heap", "jemalloc/pantry-sampled.heap"]
)
def test_line_ends_and_encodings_change_nothing(pk, name):
    text = (FIXTURES / "corpus" / name).read_text()
    expected = pk.top(pk.write("a", text))
    for variant in (
        text.replace("\n", "\r\n"),
        "\n" + text.replace("\n", "\n\n"),
        text.rstrip(),
        text.encode("utf-16"),
    ):
        assert pk.top(pk.write("a", variant)) == expected


def test_a_mutex_profile_is_scaled_by_its_period(pk):
    text = "--- mutex:\ncycles/second=2000\nsampling period=5\n600 3 @ 0x11\n#\t0x10\tmain.f+0x1\t/my src/a.go:7\n"
    pk.write("mutex.txt", text)
    assert selves(pk.top("mutex.txt", "--by=samples")) == {"main.f": 15}
    assert selves(pk.top("mutex.txt")) == {"main.f": 1_500_000_000}
    assert "/my src/a.go" in pk.top("mutex.txt", "--group=file")["rows"]


@pytest.mark.skipif(not shutil.which("go"), reason="Go is not installed")
def test_go_text_agrees_with_go_protobuf(pk):
    output("go", "run", PROGRAMS / "debug1_profiles.go", cwd=pk.folder)
    for kind, measure, function in [
        ("heap", "bytes", "main.stock"),
        ("heap", "live", "main.stock"),
        ("block", "samples", "main.main"),
        ("block", "delay", "main.main"),
        ("mutex", "delay", "main.queue"),
        ("goroutine", "samples", "main.park"),
    ]:
        text, protobuf = (pk.top(f"{kind}.{end}", f"--by={measure}")["rows"] for end in ("txt", "pb.gz"))
        assert text[function]["cum"] == pytest.approx(protobuf[function]["cum"], rel=1e-3), (kind, measure)
    assert pk.top("goroutine.txt", '--label=job=a "b"')["total"] == 5
    heading = (pk.folder / "threadcreate.txt").read_text().splitlines()[0]
    assert pk.top("threadcreate.txt")["total"] == int(heading.split()[-1])
    empty = pk.write("empty.txt", "threadcreate profile: total 5\n5 @\n#\t0x0\n")
    assert list(pk.top(empty)["rows"]) == ["[no stack]"]
