"""`profkit diff` on the real Go heap pair, and on small profiles whose truth is known."""

import csv
import io
import json
import math

import pytest
from harness import FIXTURES
from pprof_writer import number, pprof

CASE = [FIXTURES / "cases" / f"diff-gone-and-new.{side}.folded" for side in ("before", "after")]
GO = FIXTURES / "corpus" / "pprof"
HEAPS = [GO / f"postroom-heap.{side}.pb.gz" for side in ("before", "after")]
PLANTED = 7_168_000  # 4000 labels of 2048 bytes in place of 256
MS = 1_000_000


def cpu_profile(ticks, period=10 * MS, seconds=0, start=0, time=("cpu", "nanoseconds")):
    """A pprof profile from {"main;f": ticks}."""
    samples = [(stack, [count, count * period]) for stack, count in ticks.items()]
    profile = pprof([("samples", "count"), time], samples, period=(*time, period))
    return profile + number(9, start) + number(10, seconds * 1000 * MS)


def store(pk, name, *profiles, starts=None, **options):
    paths = [
        pk.write(f"{name}-{i}.pb", cpu_profile(ticks, start=starts[i] if starts else 0, **options))
        for i, ticks in enumerate(profiles)
    ]
    pk("import", f"--name={name}", "--as=repeats", *paths)


def repeats(ticks, speeds=(1, 1.01, 0.99, 1.02, 0.98)):
    return [{stack: round(count * speed) for stack, count in ticks.items()} for speed in speeds]


def diff(pk, *args, **options):
    report = pk.json("diff", "--limit=0", *args, **options)
    return report | {"by_name": {row["name"]: row for row in report["rows"]}}


def exact(pk, base, new):
    """The arguments that compare two folded texts as exact figures."""
    return [pk.write("base.folded", base), pk.write("new.folded", new), "--assume=exact"]


def flagged(report):
    return {row["name"]: row["verdict"] for row in report["rows"] if row["verdict"] in ("regressed", "improved")}


def test_new_gone_and_grown_children_are_all_shown(pk):
    report = diff(pk, *CASE)
    assert (report["base"]["total"], report["new"]["total"], report["delta"]) == (100, 110, 10)
    assert [(r["name"], r["status"], r["self_delta"], r["cum_delta"]) for r in report["rows"]] == [
        ("old_cache", "gone", -40, -40),
        ("sort_rows", "changed", 25, 25),
        ("hash_rows", "changed", 15, 15),
        ("new_index", "new", 10, 10),
        ("build", "changed", 0, 40),
        ("main", "changed", 0, 10),
        ("report", "same", 0, 0),
    ]


def test_one_folded_file_a_side_proves_nothing(pk):
    report = diff(pk, *CASE, "--fail-over=1%", status=3)
    assert (report["verdict"], report["low"], report["high"]) == ("inconclusive", None, None)
    assert "--as=repeats" in report["notes"][-1]
    assert diff(pk, *CASE, "--assume=exact", "--fail-over=1%", status=1)["low"] == 10
    assert diff(pk, *CASE, "--assume=counts")["low"] < -1.96 * math.sqrt(210) + 10


def test_equal_runs_are_unchanged_but_only_the_same_recording_passes_a_gate_for_free(pk):
    store(pk, "a", {"main;f": 10})
    store(pk, "b", {"main;f": 10})
    assert diff(pk, "a", "b")["verdict"] == "unchanged"
    assert diff(pk, "a", "b", "--fail-over=5%", status=3)["verdict"] == "inconclusive"
    assert diff(pk, "a", "a", "--fail-over=5%", status=0)["verdict"] == "unchanged"


def test_the_planted_go_regression_is_exact_and_explained(pk):
    report = diff(pk, *HEAPS, "--by=bytes")
    first = report["rows"][0]
    assert (first["name"], first["low"], first["high"], first["verdict"]) == (
        "main.wrap",
        PLANTED,
        PLANTED,
        "regressed",
    )
    assert report["path"][-2:] == ["main.printLabels", "main.wrap"]
    lines = pk("diff", *HEAPS, "--by=bytes").stdout.splitlines()
    assert lines[0].startswith("Regressed: allocated memory rose")
    assert lines[1].startswith("Where: main.wrap, called from main.printLabels")


@pytest.mark.parametrize(
    ("options", "status"),
    [
        (["--fail-over=5%"], 1),
        (["--fail-over=7MB"], 1),
        (["--fail-over=7MiB"], 0),
        (["--fail-over=20MB", "--each-row"], 0),
        (["--fail-over=0", "--focus=writeReceipts"], 0),
        ([f"--fail-over={PLANTED}", "--focus=printLabels"], 0),
        ([f"--fail-over={PLANTED - 1}", "--focus=printLabels"], 1),
        (["--fail-over=50ms"], 2),
        (["--fail-over=-5%"], 2),
        (["--each-row"], 2),
        (["--fail-over=5%", "--focus=mistyped"], 2),
        ([], 0),
    ],
)
def test_the_gate_sets_the_exit_status(pk, options, status):
    assert pk("diff", *HEAPS, "--by=bytes", *options, status=None).returncode == status


def test_an_improvement_passes_the_gate(pk):
    assert diff(pk, *reversed(HEAPS), "--by=bytes", "--fail-over=1%")["verdict"] == "improved"


def test_each_row_catches_what_the_total_hides(pk):
    args = [*exact(pk, "m;a 500\nm;b 500\n", "m;a 700\nm;b 300\n"), "--fail-over=10%"]
    assert diff(pk, *args, status=0)["verdict"] == "unchanged"
    assert "Gate failed: the change in a " in pk("diff", *args, "--each-row", status=1).stdout


def test_one_cpu_profile_a_side_is_judged_conservatively(pk):
    for name, ticks in ("base", 100_000), ("same", 100_001), ("slower", 125_000), ("triple", 300_000):
        store(pk, name, {"main;f": ticks})
    for name in "same", "slower":
        report = diff(pk, "base", name, "--fail-over=10%", status=3)
        assert (report["verdict"], flagged(report)) == ("inconclusive", {})
        assert report["repeats_needed"] > 1
        assert any("variation from run to run is unknown" in note for note in report["notes"])
    assert diff(pk, "base", "triple", "--fail-over=10%", status=1)["verdict"] == "regressed"


def test_repeats_give_welchs_interval(pk):
    base, new = [1000, 1100, 900, 1050, 950], [1200, 1300, 1100, 1250, 1150]
    store(pk, "base", *({"f": 1000 * n} for n in base), period=1000)
    store(pk, "new", *({"f": 1000 * n} for n in new), period=1000)
    report = diff(pk, "base", "new")
    margin = 2.306 * math.sqrt(2 * 6250 / 5)  # t for 8 degrees of freedom; each side's variance is 6250
    assert (report["base"]["profiles"], report["delta"], report["verdict"]) == (5, 200 * MS, "regressed")
    assert (report["low"], report["high"]) == pytest.approx(((200 - margin) * MS, (200 + margin) * MS), rel=1e-3)


def test_nothing_falls_by_more_than_its_base(pk):
    store(pk, "base", {"f": 100, "rare": 1}, {"f": 300, "rare": 1})
    store(pk, "new", {"f": 10, "rare": 1}, {"f": 30, "rare": 1})
    report = diff(pk, "base", "new", "--fail-over=5%", status=3)
    assert (report["low"], report["by_name"]["f"]["low"]) == (-201 * 10 * MS, -200 * 10 * MS)
    # Within this limit lie the ends that are shown, but not the fall that so uncertain a base allows.
    limit = report["high"] + 1
    assert -report["low"] < limit
    assert diff(pk, "base", "new", f"--fail-over={limit}ns", status=0)["verdict"] == "inconclusive"


def test_weights_that_can_be_negative_can_fall_further(pk):
    base, new = (pk.write(f"{n}.pb", pprof([("delta", "bytes")], [("f", [n])])) for n in (10, -30))
    report = diff(pk, base, new, "--assume=exact")
    assert (report["low"], report["high"]) == (-40, -40)


def test_a_window_without_samples_is_as_uncertain_in_a_store_as_in_a_file(pk):
    for name, weights in ("base", [1000]), ("new", [1] * 3000):
        profile = {"type": "sampled", "name": "t", "unit": "milliseconds", "startValue": 0, "weights": weights}
        profile["samples"] = [[0]] * len(weights)
        pk(
            "import",
            pk.write(f"{name}.json", json.dumps({"shared": {"frames": [{"name": "f"}]}, "profiles": [profile]})),
        )
    files, stored = (diff(pk, f"base{end}", f"new{end}", "--from=500ms") for end in (".json", ""))
    assert (files["base"]["total"], files["verdict"]) == (0, "inconclusive")
    assert (stored["low"], stored["high"], stored["verdict"]) == (files["low"], files["high"], files["verdict"])


def test_unchanged_needs_a_narrow_interval(pk):
    for size, verdict, status in (20, "inconclusive", 3), (20_000, "unchanged", 0):
        store(pk, f"base{size}", *repeats({"main;f": size}))
        store(pk, f"new{size}", *repeats({"main;f": size + 1}))
        assert diff(pk, f"base{size}", f"new{size}", "--fail-over=8%", status=status)["verdict"] == verdict


def test_runs_that_took_turns_cancel_drift(pk):
    drift = (1, 1.4, 0.7, 1.2, 0.9)
    store(pk, "base", *repeats({"f": 100_000}, drift), starts=[10, 31, 50, 71, 90])
    store(pk, "turns", *repeats({"f": 110_000}, drift), starts=[11, 30, 51, 70, 91])
    store(pk, "later", *repeats({"f": 110_000}, drift), starts=[100, 101, 102, 103, 104])
    assert diff(pk, "base", "turns")["verdict"] == "regressed"
    assert diff(pk, "base", "later")["verdict"] == "inconclusive"


def test_one_profile_borrows_the_spread_of_a_baseline(pk):
    store(pk, "base", *repeats({"f": 100_000}))
    store(pk, "new", {"f": 115_000})
    assert diff(pk, "base", "new", "--fail-over=5%", status=1)["new"]["profiles"] == 1


def test_times_are_compared_and_not_shares(pk):
    store(pk, "base", *repeats({"main;f": 5000, "main;g": 5000}))
    store(pk, "new", *repeats({"main;f": 1000, "main;g": 5000}))
    assert flagged(diff(pk, "base", "new")) == {"f": "improved"}
    shares = diff(pk, "base", "new", "--normalize")
    assert (shares["delta"], shares["new"]["total"]) == (0, shares["base"]["total"])
    assert shares["by_name"]["g"]["new_self"] == pytest.approx(10_000 * 10 * MS * 5 / 6)
    assert flagged(shares) == {"f": "improved", "g": "regressed"}
    pk("diff", "base", "new", "--normalize", "--fail-over=5%", status=1)


@pytest.mark.parametrize("measure", ["cpu", "samples"])
def test_sampling_rates_may_differ(pk, measure):
    store(pk, "slow", *repeats({"main;f": 10_000}))
    store(pk, "fast", *repeats({"main;f": 100_000}), period=MS)
    report = diff(pk, "slow", "fast", f"--by={measure}", "--fail-over=5%")
    assert (report["delta"], report["verdict"]) == (0, "unchanged")


def test_amounts_of_work_may_differ(pk):
    store(pk, "short", *repeats({"main;f": 10_000}), seconds=200)
    store(pk, "long", *repeats({"main;f": 30_000}), seconds=600)
    pk("diff", "short", "long", "--fail-over=5%", status=1)
    for per, total in ("second", 500 * MS), ("50,150", 2000 * MS):
        report = diff(pk, "short", "long", f"--per={per}", "--fail-over=5%")
        assert (report["base"]["total"], report["new"]["total"]) == (total, total)
    assert "does not say how long" in pk.refuses("diff", *CASE, "--per=second")
    heap = FIXTURES / "corpus/heaptrack/pantry.heaptrack.zst"
    assert "the peak is a moment" in pk.refuses("diff", heap, heap, "--per=second", "--at=peak")
    assert "1000,1500" in pk.refuses("diff", *CASE, "--per=5,0")


def test_runs_that_cannot_be_compared_are_refused(pk):
    cpu = GO / "postroom-cpu.pb.gz"
    assert "no common measure" in pk.refuses("diff", cpu, HEAPS[0])
    assert "count different things" in pk.refuses("diff", cpu, GO / "postroom-block.pb.gz")
    store(pk, "a", {"f": 1}, time=("load", "joules"))
    store(pk, "b", {"f": 1}, time=("load", "watts"))
    assert "different units" in pk.refuses("diff", "a", "b")


def test_functions_match_across_builds(pk):
    base = "main;f.constprop.0 60\nmain;f.cold 5\nmain;app::g::h0123456789abcdef 30\n"
    report = diff(pk, *exact(pk, base, "main;f.isra.0 65\nmain;app::g::hfedcba9876543210 30\n"))
    assert {row["name"]: row["status"] for row in report["rows"]} == {"app::g": "same", "f": "same", "main": "same"}


@pytest.mark.parametrize("outlined", [False, True])
def test_inlining_is_no_regression_and_hides_none(pk, outlined):
    calls = "main;f 100\nmain;f;g 300\nmain;f;g;h 200\nmain;f;g;h;leaf 900\n"
    inlined = "main;f 600\nmain;f;leaf 900\n"
    base, new = (inlined, calls) if outlined else (calls, inlined)
    report = diff(pk, *exact(pk, base, new), "--fail-over=1%", "--each-row")
    assert (report["verdict"], flagged(report)) == ("unchanged", {})
    assert report["by_name"]["f"]["moved"] == report["by_name"]["f"]["self_delta"] != 0

    report = diff(pk, *exact(pk, base + "main;other 50\n", new + "main;other 250\n"))
    assert (flagged(report), report["path"]) == ({"other": "regressed"}, ["main", "other"])


def test_a_change_under_many_callers_is_blamed_on_the_function(pk):
    base, new = ("".join(f"main;{caller};lock {n}\nmain;{caller} 100\n" for caller in "abcd") for n in (10, 50))
    assert diff(pk, *exact(pk, base, new))["summary"][1] == "Where: lock: +160, all of the change."


def test_no_path_is_told_that_leads_away_from_the_cause(pk):
    summary = diff(pk, *exact(pk, "main;a;b 100\nmain;a 45\nmain;c;a 30\n", "main;a;b 200\nmain;d 50\n"))["summary"]
    assert summary[1].startswith("Where: d: +50") and not any("Call path" in line for line in summary)


def test_unknown_weights_get_no_margin_in_a_flame_graph(pk):
    assert "±" not in pk("flame", CASE[1], f"--base={CASE[0]}").stdout


def test_huge_weights_keep_every_digit(pk):
    report = diff(pk, *exact(pk, "a 1\n", f"a {2**63 - 1}\n"), "--fail-over=5%", status=1)
    assert report["delta"] == report["low"] == report["high"] == 2**63 - 2


def test_csv_and_markdown_hold_the_rows_and_names_stay_text(pk):
    args = exact(pk, "m;=a|<b> 1\n", "m;=a|<b> 9\n")
    first = next(csv.DictReader(io.StringIO(pk("diff", *args, "--format=csv").stdout)))
    assert (first["name"], first["self_delta"], first["low"], first["verdict"]) == ("'=a|<b>", "8", "8", "regressed")
    markdown = pk("diff", *args, "--format=markdown").stdout
    assert markdown.startswith("**Regressed") and "\n\n|" in markdown
    assert "a|" not in markdown and "<b>" not in markdown


@pytest.mark.parametrize("group", ["line", "file", "module", "stack", "size"])
def test_rows_sum_to_the_change_under_every_group(pk, group):
    report = diff(pk, *HEAPS, "--by=bytes", f"--group={group}")
    assert report["group"] == group
    assert sum(row["self_delta"] for row in report["rows"]) == report["delta"] > 0.99 * PLANTED
