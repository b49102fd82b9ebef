"""`timeline` and `hist`, on a heaptrack file whose history is written out here, and on real ones."""

import csv
import time

import pytest
from harness import BUILD, FIXTURES, PROGRAMS, ROOT, SANITIZERS, compile_program
from pictures import Png, chart_words, pdf_text

PANTRY = FIXTURES / "corpus" / "heaptrack" / "pantry.heaptrack.zst"
MASSIF = FIXTURES / "corpus" / "massif" / "pantry.massif.out"
MIB = 1 << 20
SITES = {"load_index": 4 * MIB, "cache<K, V>::put": 1 << 16, "=spike": 20 * MIB, "log_line": 100}
INDEX, CACHE, SPIKE, LOG = range(4)


def heaptrack(seconds=100, spike=True, rss_mib=30):
    """An index from the start, a cache that gains a block each second, and one large block that is freed at once."""
    lines = ["v 10400 3", "X demo", "I 1000 100000"]
    for number, (name, size) in enumerate(SITES.items(), 1):
        lines += [f"s {len(name):x} {name}", f"i {number:x} 0 {number:x}", f"t {number:x} 0", f"a {size:x} {number:x}"]
    lines.append(f"+ {INDEX}")
    for second in range(seconds):
        lines += [f"c {1000 * second:x}", f"R {rss_mib * 256:x}", f"+ {CACHE}", f"+ {LOG}", f"- {LOG}"]
        if spike and second == 63:
            lines += [f"+ {SPIKE}", f"- {SPIKE}"]
    return "\n".join([*lines, f"c {1000 * seconds:x}", ""])


@pytest.fixture
def demo(pk):
    pk("import", "--name=demo", pk.write("demo.heaptrack", heaptrack()))
    return pk


def words(pk, *args):
    return chart_words(pk(*args, "--format=svg").stdout)


def test_the_chart_names_bands_peak_rss_and_round_ticks(demo):
    drawn = words(demo, "timeline")
    assert "peak 28.0 MiB at 63.0 s, 71% in =spike" in drawn
    assert {"load_index", "load_index (max 4.00 MiB)", "=spike (max 20.0 MiB)", "RSS"} <= set(drawn)
    assert {"10 MiB", "20 MiB", "30 MiB", "20 s", "100 s"} <= set(drawn)
    assert "RSS" not in words(demo, "timeline", "--bare")


def test_a_spike_narrower_than_a_pixel_shows(demo):
    png = Png(demo("timeline", "--bare", "--width=400", "--height=100", "--format=png", text=False).stdout)
    spike_colour = "#77aadd"  # of the largest band
    heights = [sum(png.colour(x, y) == spike_colour for y in range(png.height)) for x in range(png.width)]
    tall = [x for x, height in enumerate(heights) if height > 80]  # 20 of the axis's 40 MiB are 100 dots
    assert tall and all(abs(x / 2 - (88 + 0.63 * 282)) < 4 for x in tall)


def test_rss_that_dwarfs_the_heap_gets_its_own_panel(pk):
    drawn = words(pk, "timeline", pk.write("a.heaptrack", heaptrack(rss_mib=900)))
    assert "25 MiB" in drawn and "RSS" in drawn and any(word.startswith("last 900 MiB") for word in drawn)


def test_json_and_csv_hold_the_same_series(demo):
    series = demo.json("timeline", "--top=2", "--points=10")
    assert (series["measure"], series["kind"], series["time_unit"]) == ("live", "level", "ns")
    assert (series["peak"]["time"], series["peak"]["total"]) == (63 * 10**9, 28 * MIB)
    assert [(band["name"], band["other"]) for band in series["bands"]][::2] == [("=spike", False), ("other", True)]
    assert series["counters"][0]["readings"][0]["value"] == 30 * MIB
    header, *rows = csv.reader(demo("timeline", "--top=2", "--points=10", "--format=csv").stdout.splitlines())
    assert header == ["run", "start", "end", "total", "'=spike", "cache<K, V>::put", "other"]
    assert len(rows) == len(series["points"]) <= 10
    for index, (row, point) in enumerate(zip(rows, series["points"], strict=True)):
        values = [band["values"][index] for band in series["bands"]]
        assert list(map(int, row[1:])) == [point["start"], point["end"], sum(values), *values]


def test_a_rate_is_drawn_per_second(demo):
    drawn = words(demo, "timeline", "--by=allocs", "--points=5", "--from=20s", "--to=60s")
    assert "Allocations per second, by function" in drawn
    assert any(word.startswith("peak 2/s") for word in drawn)
    assert sum(point["total"] for point in demo.json("timeline", "--by=allocs")["points"]) == 202


def test_a_base_is_overlaid_and_widens_the_axis(demo):
    base = demo.write("long.heaptrack", heaptrack(seconds=200, spike=False))
    drawn = words(demo, "timeline", f"--base={base}")
    assert "200 s" in drawn and "total of the base" in drawn
    assert demo.json("timeline", f"--base={base}")["base"]["peak"]["total"] == 4 * MIB + 200 * 65536 + 100
    rows = list(csv.reader(demo("timeline", f"--base={base}", "--format=csv").stdout.splitlines()))
    assert len({row[0] for row in rows[1:]}) == 2 and len({len(row) for row in rows}) == 1
    assert "cannot share a time axis" in demo.refuses("timeline", f"--base={MASSIF}")


def test_a_series_has_a_point_per_dump(pk):
    dumps = [pk.write(f"{i}.folded", f"m;cache {size}\n") for i, size in enumerate([1024, 4096, 2048])]
    pk("import", "--name=dumps", "--as=series", "--measure=live", *dumps)
    assert [point["total"] for point in pk.json("timeline")["points"]] == [1024, 4096, 2048]
    assert "peak 4.00 KiB at dump 2, 100% in cache" in words(pk, "timeline")


def test_a_run_without_time_says_how_to_record_one(pk):
    assert "profkit record" in pk.refuses("timeline", pk.write("a.folded", "m 1\n"))


@pytest.mark.parametrize("source, peak", [(PANTRY, "4.41 MiB"), (MASSIF, "4.34 MiB")])
def test_real_files_show_their_own_tools_peak(pk, source, peak):
    pk("timeline", source, "-o", "heap.pdf")
    assert f"peak {peak}" in pdf_text(pk.folder / "heap.pdf")


def test_notes_are_in_the_charts(pk):
    for command in (["timeline"], ["hist", "--group=lifetime"]):
        drawn = " ".join(words(pk, *command, PANTRY))
        assert all(note in drawn for note in pk.json(*command, PANTRY)["notes"])
    assert pk.json("hist", "--group=lifetime", PANTRY)["notes"]


def test_hist_counts_each_size_in_its_bucket(demo):
    buckets = demo.json("hist")["buckets"]
    for size, count in zip(SITES.values(), (1, 100, 1, 100), strict=True):
        (bucket,) = [bucket for bucket in buckets if bucket["low"] <= size <= bucket["high"]]
        assert (bucket["weight"], bucket["bytes"]) == (count, count * size)
    rows = list(csv.DictReader(demo("hist", "--format=csv").stdout.splitlines()))
    assert [(int(row["low"]), int(row["allocs"]), int(row["bytes"])) for row in rows] == [
        (bucket["low"], bucket["weight"], bucket["bytes"]) for bucket in buckets
    ]
    drawn = words(demo, "hist")
    assert {bucket["name"] for bucket in buckets} <= set(drawn)
    assert drawn.count("100 (49.5%)") == 2 and "20.0 MiB (66.1%)" in drawn


def test_hist_bars_are_in_proportion(demo):
    bars = [line.split()[-1] for line in demo("hist", "--by=bytes").stdout.splitlines() if line[-1:] in set("█▏▌")]
    assert bars == ["▏", "█" * 12 + "▌", "█" * 8, "█" * 40]


def test_the_same_input_gives_the_same_bytes(demo):
    def charts():
        kinds = [(command, kind) for command in ("timeline", "hist") for kind in ("svg", "png", "pdf")]
        return [demo(command, f"--format={kind}", text=False).stdout for command, kind in kinds]

    first = charts()
    time.sleep(1.1)  # so that a date in the file would differ
    assert charts() == first


@pytest.mark.parametrize(
    "options", [["--focus=no_such_name"], ["--top=0"], ["--top=24", "--width=400"], ["--points=1"]]
)
def test_edge_cases_still_draw(demo, options):
    demo("timeline", *options, "-o", "chart.pdf")
    assert "time" in pdf_text(demo.folder / "chart.pdf")


@pytest.mark.parametrize("option", ["--width=10", "--height=0", "--top=25", "--points=99999"])
def test_sizes_out_of_range_are_refused(demo, option):
    assert option.partition("=")[0] in demo.refuses("timeline", option)


def test_a_recording_shows_counters_marks_and_cpu(pk):
    link = [f"-I{ROOT / 'include'}", f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-lprofkit"]
    link += [f"-fsanitize={SANITIZERS}"] if SANITIZERS else []  # a sanitized library needs a sanitized program
    program = compile_program(PROGRAMS / "charted.c", pk.folder / "charted", *link)
    pk("record", "--cpu", "--heap=exact", "--", program)
    drawn = [word.strip() for word in words(pk, "timeline")]
    assert drawn[drawn.index("round") + 1] == "12 marks"
    assert drawn[drawn.index("start <up>") + 1] == "1 mark"
    assert drawn[drawn.index("counter 2") + 1] == "last 36"
    assert any(word.startswith("Note: Counters that are not drawn") for word in drawn)
    series = pk.json("timeline")
    assert {f"counter {i}" for i in range(10)} <= {counter["name"] for counter in series["counters"]}
    assert sum(mark["count"] for mark in series["marks"]) == 13
    assert "100% is one busy core." in words(pk, "timeline", "--by=cpu")
    assert "--by=bytes" in pk.refuses("hist", "--by=cpu")


def test_a_histogram_of_a_heap_recording_without_samples_says_so(pk):
    pk("record", "--heap=1000G", "--", "true")
    assert "holds no allocation" in pk.refuses("hist")
