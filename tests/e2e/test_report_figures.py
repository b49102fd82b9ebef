"""The figures on the HTML report's page are those of `top`, `callers`, `hist` and `diff`."""

import marshal
import random
import re

import pytest
from browser import browser  # noqa: F401
from harness import FIXTURES
from pprof_writer import pprof
from recording import program
from report_page import page  # noqa: F401
from selenium.webdriver import Keys

# ruff: noqa: F811

CORPUS = FIXTURES / "corpus"
BEFORE, AFTER = (CORPUS / "pprof" / f"postroom-heap.{when}.pb.gz" for when in ("before", "after"))


def record_phases(pk, *options):
    pk("record", "--name=phases", *options, "--", program("report_phases.c", "phases"))


def measures(page):
    return page.run("return [...document.querySelectorAll('#measures .tile')].map(tile => tile.dataset.measure)")


def random_stacks(count):
    """With much recursion."""
    rng = random.Random(8)
    stacks = (";".join(rng.choices("abcdefgh", k=rng.randint(1, 9))) for _ in range(count))
    return "".join(f"{stack} {int(rng.paretovariate(0.8))}\n" for stack in stacks)


@pytest.mark.parametrize(
    "name",
    [
        "folded/weave.folded",
        "pprof/postroom-cpu.pb.gz",
        "pprof/postroom-heap-sampled.pb.gz",
        "heaptrack/pantry.heaptrack.zst",
        "massif/pantry.massif.out",
        "perf-script/weave.perf",
        "v8/orchard.cpuprofile",
        "pstats/bakery.pstats",
        "callgrind/callgrind.out.kiln",
    ],
)
def test_every_measure_and_group(pk, page, name):
    pk("import", CORPUS / name)
    page.open()
    for measure in measures(page):
        page.go(by=measure)
        page.assert_equals_top(f"--by={measure}")
    for group in page.texts("#group option"):
        page.go(group=group)
        page.assert_equals_top(f"--by={pk.top()['measure']}", f"--group={group}")


@pytest.mark.parametrize(("heap", "tolerance"), [("exact", 0), ("4096", 1)])
def test_windows(pk, page, heap, tolerance):
    record_phases(pk, "--cpu=1000", f"--heap={heap}")
    page.open()
    edges = page.time()["edges"]
    count = len(edges) - 1
    assert 80 <= count <= 250
    for measure in ("cpu", "bytes", "live", "live-objects", "peak", "growth", "temporary"):
        for first, last in ((0, count // 5), (count // 6, count * 3 // 4), (count * 3 // 4, count)):
            page.go(by=measure, window=f"{first}-{last}")
            window = (f"--from={edges[first]}ns", f"--to={edges[last]}ns")
            page.assert_equals_top(f"--by={measure}", *window, tolerance=tolerance)
        page.assert_equals_its_command(tolerance)
    page.go(by="bytes", window=f"{count // 3}-{count}")
    start, end = page.find("#chips button").text.split(" to ")
    page.assert_equals_top("--by=bytes", f"--from={start}", f"--to={end}", tolerance=tolerance)


def test_threads_filters_and_histograms(pk, page):
    record_phases(pk, "--heap=exact")
    page.open("--by=bytes")
    threads = page.texts("#thread option")[1:]
    assert len(threads) == 2
    for thread in threads:
        page.go(thread=thread)
        page.assert_equals_top("--by=bytes", f"--thread={thread}")
    page.go()
    for group in ("size", "lifetime"):
        shown = page.run(
            """return [...document.querySelectorAll(arguments[0])].map(
                 bucket => [bucket.firstChild.textContent, Number(bucket.lastChild.title)])""",
            f"#hist-{group} .bucket",
        )
        buckets = pk.json("hist", "--by=bytes", f"--group={group}")["buckets"]
        assert [bucket for bucket in shown if bucket[1]] == [[b["name"], b["weight"]] for b in buckets if b["weight"]]

    # The peak stays where the unfiltered heap had it, and growth counts from --from.
    start = page.time()["edges"][10]
    filters = ("--ignore=spike", "--hide=^leak$", f"--from={start}ns")
    page.open(*filters)
    edges = page.time()["edges"]
    for measure in ("peak", "growth", "live"):
        page.go(by=measure, window=f"0-{len(edges) - 9}")
        assert page.assert_equals_top(f"--by={measure}", *filters, f"--to={edges[-9]}ns")["total"]


def test_repeats_show_their_mean(pk, page):
    record_phases(pk, "--heap=exact", "--repeat=2")
    page.open("--by=bytes")
    page.assert_equals_top("--by=bytes", tolerance=1)
    page.go(window="0-20")
    page.assert_equals_top("--by=bytes", f"--to={page.time()['edges'][20]}ns", tolerance=1)


def test_a_series_of_dumps(pk, page):
    pk("import", "--name=dumps", "--as=series", BEFORE, AFTER, BEFORE)
    page.open()
    for measure in ("live", "bytes", "growth", "peak"):
        for window in ("0-1", "1-2", "0-2", "1-3"):
            page.go(by=measure, window=window)
            page.assert_equals_its_command()
    page.go(by="bytes")
    page.click("#peak")
    assert page.assert_equals_top("--by=bytes", "--from=1", "--to=2")["total"] > 0
    page.click_timeline(0.1)
    assert page.assert_equals_top("--by=bytes", "--at=1")["total"] > 0


def test_a_massif_file_has_a_point_for_each_snapshot(pk, page):
    pk("import", CORPUS / "massif" / "pantry.massif.out")
    page.open("--by=live")
    points = pk.json("timeline")["points"]
    assert page.time()["edges"][:-1] == [point["start"] for point in points]
    for index, point in enumerate(points):
        page.go(window=f"{index}-{index + 1}")
        assert page.total() == point["total"]
    for measure, window in (("live", "4-5"), ("peak", "0-5"), ("peak", "7-8"), ("growth", "2-8"), ("growth", "4-5")):
        page.go(by=measure, window=window)
        assert page.assert_equals_its_command()["total"]
    assert page.find("#axis").text.startswith("heap traffic")


def test_recursion_counts_once(pk, page):
    stacks = pk.write("r.folded", random_stacks(150))
    page.open(stacks, "--hide=h")
    page.assert_equals_top(stacks, "--hide=h")
    page.go(select="c")
    expected = pk.json("callers", "c", stacks, "--hide=h")
    for side in ("callers", "callees"):
        shown = zip(page.texts(f"#{side} .name"), page.texts(f"#{side} .number"), strict=True)
        assert dict(shown) == {row["name"]: f"{row['weight']:,}" for row in expected[side]}


def neighbours(page):
    sides = ("callers", "callees")
    return [dict(zip(page.texts(f"#{s} .name"), page.texts(f"#{s} .number"), strict=True)) for s in sides]


def test_a_file_of_calls_gives_its_own_figures(pk, page):
    calls = {"main": (1, {"walk": 900}), "walk": (500, {"walk": 300, "leaf": 400}), "leaf": (400, {})}
    text = "events: Ir\n"
    for name, (own, callees) in calls.items():
        text += f"fn={name}\n1 {own}\n" + "".join(f"cfn={c}\ncalls=1 1\n1 {w}\n" for c, w in callees.items())
    page.open(pk.write("callgrind.out.1", text))
    for hide in ([], ["leaf"]):
        page.go(select="walk", hide=hide)
        page.assert_equals_its_command()
        expected = pk.json(*page.command("callers"))
        assert neighbours(page) == [{r["name"]: str(r["weight"]) for r in expected[s]} for s in ("callers", "callees")]


def test_recursion_in_pstats_is_among_the_callers(pk, page):
    main, walk = ("a.py", 1, "main"), ("a.py", 5, "walk")
    callers = {main: (1, 1, 0.3, 0.5), walk: (4, 2, 0.2, 0.2)}
    path = pk.folder / "a.pstats"
    path.write_bytes(marshal.dumps({main: (1, 1, 0.1, 0.6, {}), walk: (1, 5, 0.5, 0.5, callers)}))
    page.open(path)
    page.go(select="walk")
    assert neighbours(page) == [{"main": "500 ms", "walk": "200 ms"}, {"walk": "200 ms"}]
    assert page.texts("#measures h3")[0] == "time" and "waiting" not in page.texts("#measures h3")


def test_small_amounts_keep_two_digits_as_in_the_text(pk, page):
    stacks = pk.write("a.folded", "main;a 0.5\nmain;b 0.0123\nmain;c 0.0004\n")
    page.open(stacks)
    page.go(select="main")
    assert page.texts("#callees .number") == ["0.50", "0.012", "0.00040"]
    assert {"0.50", "0.012", "0.00040"} <= set(pk("top", stacks).stdout.split())


def test_a_share_of_a_negative_total_has_the_sign_of_its_weight(pk, page):
    page.open(pk.write("a.pb", pprof([("samples", "count")], [("freed", [-30]), ("kept", [10])])))
    assert page.texts("#table-body .share") == ["50.0%", "50.0%", "-150.0%", "-150.0%"]


def test_a_search_counts_each_stack_with_a_match_once(pk, page):
    text = random_stacks(400) + "h;h 7\na;rare;b;rare 3\nb;rare;scarce 5\nscarce;c 11\n"
    lines = [line.split() for line in text.splitlines()]
    stacks = [([name for name in stack.split(";") if name != "h"] or ["[no stack]"], int(n)) for stack, n in lines]
    page.open(pk.write("r.folded", text), "--hide=h")
    for pattern in ("^a", "[bg]", "rare|scarce", "no stack", ".", "z"):
        page.go(search=pattern)
        weight = sum(n for names, n in stacks if any(re.search(pattern, name) for name in names))
        assert page.find("#matched").text.startswith(f"Matched: {weight:,}, ")
        assert set(page.rows()) == {name for names, _ in stacks for name in names if re.search(pattern, name)}


def test_dropped_detail_keeps_the_total_and_is_owned_up_to(pk, page):
    stacks = pk.write("r.folded", random_stacks(2000))
    page.open(stacks, "--max-nodes=300")
    top, rows = pk.top(stacks), page.rows()
    assert page.total() == top["total"] == sum(row["self"] for row in rows.values())
    assert page.driver.execute_async_script("loadProfile().then(p => arguments[0](p.frames.length))") <= 300
    dropped = rows.pop("[smaller stacks]")["self"]
    assert f"holds {100 * dropped / top['total']:.1f}% of samples" in page.find("#notes").text
    assert all(0 <= top["rows"][name]["cum"] - row["cum"] <= dropped for name, row in rows.items())


def test_a_base_brings_the_verdict_and_the_changed_rows(pk, page):
    page.open(AFTER, "--base", BEFORE)
    for measure in ("live", "bytes"):
        page.click(f"[data-measure={measure}]")
        diff = pk.json("diff", BEFORE, AFTER, f"--by={measure}", "--limit=0")
        assert page.texts("#verdict > *") == diff["summary"]
        assert page.total() == diff["delta"]
        changed = {row["name"]: row["self_delta"] for row in diff["rows"] if row["status"] != "same"}
        assert {name: row["self_delta"] for name, row in page.rows().items()} == changed
    assert page.state()["select"] == diff["cause"] == "main.wrap"
    assert page.colour(0.99, 0) == "#f07842"
    assert pk.json(*page.command("diff"))["delta"] == diff["delta"]
    page.keys("/", "wrap$")
    assert list(page.rows()) == ["main.wrap"]
    page.click("#inverted")
    assert page.colour(0.3, 1) == "#e066e0"
    page.keys(Keys.ESCAPE)
    page.click_box(0.3, 1)
    assert page.find("#flame-status").text == "main.wrap: 2.93 MiB → 9.77 MiB, +6.84 MiB"
    page.click("#view-run")
    assert not page.find("#verdict").is_displayed()
    page.assert_equals_top(AFTER, "--by=bytes")
