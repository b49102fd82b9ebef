import gzip
import os
import pty
import random
import subprocess
import time

import pytest
from harness import FIXTURES, PROFKIT
from pprof_writer import message, number, pprof

FOLDED = "main;parse;read 30\nmain;parse 10\nmain;dräw 60\n"
CPU = [("samples", "count"), ("cpu", "nanoseconds")]
HEAP = FIXTURES / "corpus/pprof/postroom-heap.before.pb.gz"


def selfs(report):
    return {name: row["self"] for name, row in report["rows"].items() if row["self"]}


def names(pk):
    return [run["name"] for run in pk.json("runs")["runs"]]


def zstd(data):
    return subprocess.run(["zstd", "-c"], input=data, capture_output=True, check=True).stdout


SAVED_FORMS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16-le": lambda text: ("\ufeff" + text).encode("utf-16-le"),
    "utf-16-be": lambda text: ("\ufeff" + text.replace("\n", "\r\n")).encode("utf-16-be"),
    "blank lines": lambda text: ("\n \n" + text.replace("\n", " \n\n")).encode(),
    "no final newline": lambda text: text.rstrip().encode(),
    "tabs": lambda text: text.replace(" ", "\t").encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
    "gzip members": lambda text: gzip.compress(text[:7].encode()) + gzip.compress(text[7:].encode()),
    "zstd": lambda text: zstd(text.encode()),
    "zstd of gzip": lambda text: zstd(gzip.compress(text.encode())),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_folded_reads_the_same_however_it_was_saved(pk, form):
    pk("import", "-", input=SAVED_FORMS[form](FOLDED), text=False)
    report = pk.top()
    assert (report["run"], selfs(report)) == ("stdin", {"read": 30, "parse": 10, "dräw": 60})


def test_utf_16_keeps_pairs_across_reads_and_refuses_half_of_one(pk):
    line = "main;\U0001f600x 1\n"
    assert selfs(pk.top(pk.write("a", (line * 50_000).encode("utf-16")))) == {"\U0001f600x": 50_000}
    broken = (line + "main;\ud83dx 1\n").encode("utf-16", "surrogatepass")
    assert "half a surrogate pair" in pk.refuses("top", pk.write("b", broken))


@pytest.mark.parametrize("magic", range(0x184D2A50, 0x184D2A60))
def test_zstd_may_start_with_any_skippable_frame(pk, magic):
    skippable = magic.to_bytes(4, "little") + (3).to_bytes(4, "little") + b"abc"
    assert pk.top(pk.write("a", skippable + zstd(FOLDED.encode())))["total"] == 100


def test_a_long_compressed_file_is_read_whole_or_called_truncated(pk):
    packed = gzip.compress("".join(f"main;f{i % 999};g{i % 7} {i}\n" for i in range(200_000)).encode(), 1)
    assert pk.top(pk.write("whole", packed))["total"] == sum(range(200_000))
    assert "truncated" in pk.refuses("top", pk.write("cut", packed[:-1000]))


@pytest.mark.parametrize("past", range(10))
def test_a_gzip_trailer_is_checked_wherever_a_read_splits_it(pk, past):
    read_bytes = 128 * 1024
    texts = (FOLDED + "#" * (read_bytes - less) + "\n" for less in range(40, 120))
    packed = next(p for text in texts if len(p := gzip.compress(text.encode(), 0)) == read_bytes + past)
    assert pk.top(pk.write("a", packed * 2))["total"] == 200
    for at, cause in (-8, "data check"), (-4, "length check"):
        damaged = bytearray(packed)
        damaged[at] ^= 1
        assert cause in pk.refuses("top", pk.write("a", bytes(damaged) + packed))


def test_a_long_pprof_file_equals_the_folded_file_of_its_stacks(pk):
    chance = random.Random(1)
    stacks = [(";".join(chance.choices("abcdef", k=chance.randrange(40))), chance.randrange(99)) for _ in range(25_000)]
    pk("import", pk.write("a", gzip.compress(pprof([("samples", "count")], [(s, [n]) for s, n in stacks]), 1)))
    folded = pk.write("b", "".join(f"{stack} {n}\n" for stack, n in stacks))
    assert pk.top("--group=stack")["rows"] == pk.top(folded, "--group=stack")["rows"]


def test_a_name_that_extends_the_previous_lines_is_another_function(pk):
    pk.write("a", "main;run 1\nmain;run2 2\nmain;run 4\nmain;ru;n 8\nmain 16\nmain;;run; 32\n")
    assert selfs(pk.top("a")) == {"run": 37, "run2": 2, "n": 8, "main": 16}


def test_decimal_weights_are_summed_before_they_are_rounded(pk):
    pk("import", pk.write("a", "".join(f"main;f{i % 10};leaf 0.4\n" for i in range(100)) + "main;b 1.5e1\n"))
    report = pk.top()
    assert (report["total"], selfs(report), report["rows"]["f3"]["cum"]) == (55, {"leaf": 40, "b": 15}, 4)


def test_measure_names_and_scales_folded_weights(pk):
    pk.write("a", "main 1.5\n")
    report = pk.top("a", "--measure=cpu:ms")
    assert (report["measure"], report["unit"], report["total"]) == ("cpu", "ns", 1_500_000)
    assert pk.top("a", "--measure=bytes")["unit"] == "bytes"
    assert "--measure=cpu:MB" in pk.refuses("top", "a", "--measure=cpu:MB")


@pytest.mark.parametrize(
    "content, words",
    [
        ("main;a 1\n\nmain;b\nmain;c 2\n", ["line 3", "no weight", "main;b"]),
        ("main;a 1\nmain;b -2\n", ["line 2", "negative"]),
        ("main;a 1\nmain;lon", ["line 2", "truncated"]),
        ("main;a 9223372036854775807\nmain;b 1\n", ["line 2", "overflow"]),
        ("main;a 1e400\n", ["line 1", "overflow"]),
        ("Dear reader,\nthis is no profile.\n", ["unknown format", "folded", "pprof"]),
        (b"\x7fELF\x02\x01\x01" + bytes(100), ["an ELF file, not a profile"]),
        ("", ["empty"]),
        (gzip.compress(FOLDED.encode())[:-6], ["truncated"]),
        (zstd(FOLDED.encode() * 100)[:-6], ["truncated"]),
        ("f;" * 200_001 + "f 1\n", ["line 1", "limit"]),
        ("main;" + "f" * 2**21 + " 1\n", ["line 1", "limit"]),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_input_is_named_and_nothing_is_stored(pk, content, words):
    pk("import", pk.write("good.folded", FOLDED))
    said = pk.refuses("import", "good.folded", pk.write("bad.folded", content).name)
    assert all(word in said for word in ["bad.folded", *words]), said
    assert names(pk) == ["good"]


@pytest.mark.parametrize("between", [0, 5000, 50_000])
def test_of_two_faults_in_a_long_folded_file_the_first_is_named(pk, between):
    overflow, unweighed = "main 9223372036854775807\n", "main;lost\n"
    for first, second, cause in [(overflow, unweighed, "overflow"), (unweighed, overflow, "no weight")]:
        said = pk.refuses("top", pk.write("a", FOLDED * 20_000 + first + FOLDED * between + second))
        assert "line 60001:" in said and cause in said, said


def test_a_fault_in_a_folded_stream_is_reported_without_reading_to_its_end(pk):
    endless = subprocess.Popen(["sh", "-c", "echo 'a;b 1e30'; exec yes '#'"], stdout=subprocess.PIPE)
    with endless:
        assert "line 1:" in pk.refuses("top", "-", stdin=endless.stdout)


def test_a_heaptrack_error_names_its_line_among_plain_events(pk):
    start = "v 10400 3\na 8 0\na 9 0\n" + "+ 0\n- 0\n" * 100
    assert "line 204: allocation class 2" in pk.refuses("top", pk.write("a", start + "+ 2\n" + "+ 0\n" * 9))


def test_a_plain_pprof_file_cut_anywhere_is_called_truncated(pk):
    whole = pprof(CPU, [("main;a", [1, 10]), ("main;b", [2, 20])])
    assert pk.top(pk.write("whole", whole))["total"] == 30
    for length in range(6, len(whole), 3):
        assert "truncated" in pk.refuses("top", pk.write("cut", whole[:length])), length


@pytest.mark.parametrize("packed", [True, False])
def test_pprof_keeps_types_units_labels_and_signs(pk, packed):
    types = [("latency", "microseconds"), ("cpu", "seconds"), ("wall", "count")]
    samples = [
        ("main;a", [5, 1, 1], {"zone": "eu", "bytes": 64}),
        ("main;a", [-2, 2, 1], {"zone": "us"}),
        ("", [1, 0, 1]),
    ]
    pk("import", pk.write("a", pprof(types, samples, packed=packed)))
    assert selfs(pk.top("--by=latency")) == {"a": 3000, "[no stack]": 1000}
    assert selfs(pk.top("--by=latency", "--group=label:zone")) == {"eu": 5000, "us": -2000, "[none]": 1000}
    assert selfs(pk.top("--by=size")) == {"64 B": 10**9, "[none]": 2 * 10**9}
    assert pk.top("--by=wall_count")["total"] == 3


def test_pprof_locations_with_the_same_frame_are_one_stack(pk):
    twin = message(4, number(1, 3) + message(4, number(1, 2) + number(2, 20)))
    sample = message(2, number(1, 1) + number(1, 3) + number(2, 2) + number(2, 7))
    pk("import", pk.write("a", pprof(CPU, [("main;a", [1, 5])]) + twin + sample))
    assert pk("sql", "--format=csv", "SELECT count(*) FROM nodes").stdout.split()[1] == "2"
    assert selfs(pk.top()) == {"a": 12}


def test_pprof_drop_frames_cuts_at_the_frame_but_spares_the_root(pk):
    samples = [("tc_start;main;work;tc_malloc(int);inner", [1, 5]), ("main;tc_kept;leaf", [1, 7])]
    report = pk.top(pk.write("a", pprof(CPU, samples, drop="(?:tc_).*", keep="tc_kept")))
    assert selfs(report) == {"work": 5, "leaf": 7}
    assert report["rows"]["tc_start"]["cum"] == 5


def test_pprof_drops_frames_inside_a_location_and_only_from_its_own_file(pk):
    samples = [("main;a inlines tc_new inlines b;c", [1, 5]), ("tc_start inlines d;e inlines f", [1, 7])]
    plain, pruned = pk.write("a", pprof(CPU, samples)), pk.write("b", pprof(CPU, samples, drop="tc_.*"))
    pk("import", "--name=all", plain, pruned, pruned, plain)
    assert selfs(pk.top()) == {"c": 10, "a": 10, "f": 28}


@pytest.mark.parametrize("drop", [r"[^:]\w\d\.b(\[\])?", r"[[:alpha:]]+\d\..*"])
def test_a_drop_expression_may_have_classes_and_escapes(pk, drop):
    assert selfs(pk.top(pk.write("a", pprof(CPU, [("main;ab1.b[]", [1, 5])], drop=drop)))) == {"main": 5}


@pytest.mark.parametrize("drop", ["((a{255}){255}){255}", r"[\w]", r"[[:digit:]\w]", r"\D", r"\x61"])
def test_a_drop_expression_that_is_costly_or_not_posix_gives_a_note(pk, drop):
    report = pk.top(pk.write("a", pprof(CPU, [("main;a", [1, 5])], drop=drop)))
    assert selfs(report) == {"a": 5}
    assert any("dropping frames" in note for note in report["notes"])


def test_pprof_tells_exact_from_sampled(pk):
    exact = pk.top(HEAP)
    assert (exact["accuracy"], exact["margin"]) == ("exact", 0)
    ticks = pk.top(FIXTURES / "corpus/pprof/postroom-cpu.pb.gz")
    assert (ticks["accuracy"], ticks["samples"]) == ("sampled", 133)
    assert ticks["margin"] == pytest.approx(1.96 * 133**0.5 * 1e7)


def test_runs_are_named_after_their_files_and_numbered(pk):
    pk("import", pk.write("app.v1.2.folded.gz", gzip.compress(FOLDED.encode())), HEAP, HEAP)
    assert names(pk) == ["app.v1.2", "postroom-heap.before", "postroom-heap.before-2"]
    assert pk.top()["run"] == "postroom-heap.before-2"


@pytest.mark.parametrize("kind, total, a", [("parts", 40, 30), ("repeats", 20, 15), ("series", 30, 20)])
def test_a_run_shows_the_sum_the_mean_or_the_last(pk, kind, total, a):
    first, second = pk.write("1", "main;a 10\n"), pk.write("2", "main;a 20\nmain;b 10\n")
    pk("import", "--name=whole", f"--as={kind}", first, second)
    pk("import", "--name=grown", f"--as={kind}", first)
    pk("import", "--name=grown", "--append", second)
    for run in ("whole", "grown"):
        report = pk.top(run)
        assert (report["total"], report["rows"]["a"]["self"]) == (total, a)


def test_files_of_one_name_do_not_replace_each_other(pk):
    for folder, weight in (("a", 1), ("b", 2)):
        (pk.folder / folder).mkdir()
        pk.write(f"{folder}/x", f"main {weight}\n")
    for _ in range(2):
        pk("import", "--replace", "a/x", "b/x")
        assert {name: pk.top(name)["total"] for name in names(pk)} == {"x": 1, "x-2": 2}


def test_a_name_in_use_needs_replace_or_append(pk):
    pk("import", "--name=v1", pk.write("a", FOLDED))
    assert "--replace" in pk.refuses("import", "--name=v1", "a")
    pk.refuses("import", "--name=v1", "--replace", pk.write("bad", "main;a 1\nmain;b\n"))
    assert pk.top("v1")["total"] == 100
    pk("import", "--name", "v1", "--replace", pk.write("b", "main 7\n"))
    assert (names(pk), pk.top("v1")["total"]) == (["v1"], 7)
    assert "/" in pk.refuses("import", "--name=a/b", "a")


def test_a_stored_name_wins_over_a_file(pk):
    pk("import", "--name=x", pk.write("a", FOLDED))
    pk.write("x", "main 7\n")
    assert (pk.top("x")["total"], pk.top("./x")["total"]) == (100, 7)


def test_numbered_heap_dumps_bring_a_hint(pk):
    dumps = [pk.write(f"app.{n}.pb.gz", HEAP.read_bytes()) for n in (9, 10)]
    assert "--as=series" in pk("import", *dumps).stderr
    assert "--as=series" not in pk("import", pk.write("a1", FOLDED), pk.write("a2", FOLDED)).stderr


def test_a_series_that_a_shell_listed_is_put_in_numeric_order(pk):
    dumps = {n: pk.write(f"dump.{n}.i{n}", f"main {n}\n") for n in (1, 9, 10)}
    for order, last in (((1, 10, 9), 10), ((10, 1, 9), 10), ((10, 9, 1), 1)):
        pk("import", "--as=series", *(dumps[n] for n in order))
        assert pk.top()["total"] == last


def test_a_long_import_shows_progress_on_a_terminal_only(pk):
    def stderr_of_slow_import(reader, writer):
        child = subprocess.Popen(
            [PROFKIT, "import", "-"],
            cwd=pk.folder,
            env=pk.env | {"TERM": "xterm"},
            stdin=subprocess.PIPE,
            stderr=writer,
        )
        os.close(writer)
        # The first write returns only once the import is reading.
        for _ in range(2):
            child.stdin.write(FOLDED.encode() * 5000)
            child.stdin.flush()
            time.sleep(0.3)
        child.stdin.close()
        assert child.wait() == 0
        return os.read(reader, 65536)

    assert b"KiB\x1b[K" in stderr_of_slow_import(*pty.openpty())
    assert b"\x1b" not in stderr_of_slow_import(*os.pipe())
