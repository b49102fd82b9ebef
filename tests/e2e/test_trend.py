"""`profkit trend` on seeded histories whose truth is known. bench/trend_trials.py measures its error rates."""

import csv
import random
import re
import statistics

import pytest
from harness import PROGRAMS, compile_program
from pictures import chart_words
from stores import RELEASED, put, shell

MS = 1_000_000
USUAL = {"main;read": 300, "main;load;parse": 200, "main;check": 300, "main;write": 200}  # a second in all


def store(pk, history, noise=0.01, seed=1, measure="cpu:ns", tags=()):
    """Imports r0, r1, … Each item of `history` has the milliseconds that its run adds to USUAL. Returns the totals."""
    rng, files, totals = random.Random(seed), [], []
    for index, added in enumerate(history):
        load = rng.gauss(1, noise)
        weights = {stack: round((USUAL.get(stack, 0) + added.get(stack, 0)) * load * MS) for stack in USUAL | added}
        files.append(pk.write(f"r{index}.folded", "".join(f"{stack} {weight}\n" for stack, weight in weights.items())))
        totals.append(sum(weights.values()))
    pk("import", f"--measure={measure}", *(f"--tag={tag}" for tag in tags), *files)
    return totals


def parse(ms):
    return {"main;load;parse": ms}


STEP = [{}] * 12 + [parse(100)] * 12


def places(report):
    return [(change["run"], change["verdict"], change["rows"][0]["name"]) for change in report["changes"]]


def test_a_step_gets_its_run_its_size_and_its_function(pk):
    totals = store(pk, STEP, tags=["bench=parse"])
    report = pk.json("trend", "--tag=bench=parse")
    assert (report["measure"], report["unit"], report["group"]) == ("cpu", "ns", "function")
    assert [(p["run"], p["tags"], p["total"]) for p in report["points"]] == [
        (f"r{index}", {"bench": "parse"}, total) for index, total in enumerate(totals)
    ]
    assert all(point["low"] < point["total"] < point["high"] for point in report["points"])
    assert places(report) == [("r12", "regressed", "parse")]
    (change,) = report["changes"]
    assert change["before"] == pytest.approx(statistics.mean(totals[:12]), rel=2e-3)
    assert change["after"] == pytest.approx(statistics.mean(totals[12:]), rel=2e-3)
    assert 80 * MS < change["low"] < 100 * MS < change["high"] < 120 * MS
    assert change["rows"][0]["self_delta"] == pytest.approx(100 * MS, rel=0.05)
    sizes = [abs(row["self_delta"]) for row in change["rows"]]
    assert sizes == sorted(sizes, reverse=True)


def test_a_change_and_its_reversal_are_two_changes(pk):
    store(pk, [{}] * 10 + [parse(150)] * 8 + [{}] * 10)
    assert places(pk.json("trend")) == [("r10", "regressed", "parse"), ("r18", "improved", "parse")]


@pytest.mark.parametrize("at", [0, 9, 19])
def test_one_outlier_is_no_change(pk, at):
    store(pk, [parse(500 * (index == at)) for index in range(20)])
    report = pk.json("trend")
    assert report["changes"] == report["drifts"] == []
    assert report["points"][at]["outlier"] and report["pending"] == (at == 19)


def test_drift_is_called_drift(pk):
    store(pk, [parse(5 * index) for index in range(40)])
    report = pk.json("trend")
    (drift,) = report["drifts"]
    assert report["changes"] == [] and drift["rows"][0]["name"] == "parse"
    assert drift["delta"] == pytest.approx(195 * MS, rel=0.15)
    assert [drift["rows"][0][key] for key in ("before", "after")] == pytest.approx([200 * MS, 395 * MS], rel=0.03)
    assert "Drift up from r0 to r39" in pk("trend").stdout


def test_a_place_that_the_data_cannot_tell_is_a_range(pk):
    half, whole = ({stack: ms * share for stack, ms in USUAL.items()} for share in (0.03, 0.06))
    store(pk, [{}] * 15 + [half] * 2 + [whole] * 15, noise=0.015)
    (change,) = pk.json("trend")["changes"]
    assert change["uniform"] and change["earliest"] != change["latest"]
    assert f"runs from {change['earliest']} to {change['latest']}" in pk("trend").stdout


def test_a_change_spread_over_callees_names_their_caller(pk):
    store(pk, [{}] * 10 + [{f"main;load;part{i}": 20 for i in range(10)}] * 10)
    assert pk.json("trend")["changes"][0]["under"] == "load"


def test_too_much_noise_and_too_few_runs_point_to_compare(pk):
    store(pk, [{}] * 12, noise=0.15)
    (note,) = pk.json("trend")["notes"]
    assert "too great to see a change of 5%" in note and "profkit compare" in note
    pk("rm", *(f"r{index}" for index in range(9)))
    assert "3 runs cannot show a lasting change" in pk("trend").stdout


def test_exact_figures_need_no_statistics(pk):
    store(pk, [{}, {}, parse(0.001), parse(0.001)], noise=0)
    report = pk.json("trend", "--assume=exact")
    assert places(report) == [("r2", "regressed", "parse")]
    assert [report["changes"][0][key] for key in ("low", "delta", "high")] == [1000] * 3


def test_recorded_bytes_are_exact_for_derived_measures_too(pk):
    compile_program(PROGRAMS / "diff_app.c", pk.folder / "app")
    for commit, blocks in ("aaa", 100), ("bbb", 100), ("ccc", 101):
        pk("record", "--heap=exact", f"--tag=commit={commit}", "--", "./app", blocks, 0)
    report = pk.json("trend", "--by=bytes", "--focus=fill_cache", "--fail-over=0.5%", status=1)
    assert [point["total"] for point in report["points"]] == [100_000, 100_000, 101_000]
    assert report["exact"] and places(report) == [("app-3", "regressed", "fill_cache")]
    for question in ["--by=peak"], ["--by=leaked"], ["--by=temporary"], ["--by=bytes", "--min-size=1001"]:
        points = pk.json("trend", *question)["points"]
        assert [point["total"] for point in points] == [pk.top(point["run"], *question)["total"] for point in points]
    assert pk("trend", "--by=bytes", "--fail-over=999B", status=1).stdout.startswith("Failed: ccc is over")
    assert pk("trend", "--by=bytes", "--fail-over=1000B").stdout.startswith("Passed: ccc is within")


@pytest.mark.parametrize(("added", "status", "result"), [(0, 0, "passed"), (55, 3, "undecided"), (150, 1, "failed")])
def test_the_gate_holds_the_last_run_against_the_stretch_before_it(pk, added, status, result):
    store(pk, [*STEP, parse(100) | {"main;write": added}])
    gate = pk.json("trend", "--fail-over=5%", status=status)["gate"]
    assert (gate["result"], gate["run"], gate["from"], gate["to"]) == (result, "r24", "r12", "r23")
    assert gate["low"] < added * MS < gate["high"]
    assert not added or gate["rows"][0]["name"] == "write"


def test_no_samples_rule_out_only_what_sampling_would_have_seen(pk):
    compile_program(PROGRAMS / "diff_app.c", pk.folder / "app")
    for _ in range(4):
        pk("record", "--heap=64K", "--", "./app", 0, 0)
    for limit, status in ("1KB", 3), ("1MB", 0):
        report = pk.json("trend", "--by=bytes", "--focus=fill_cache", f"--fail-over={limit}", status=status)
        assert report["gate"]["high"] == report["points"][0]["high"] == pytest.approx(1.96**2 * 65536, rel=0.01)


def test_a_lone_run_leaves_the_gate_undecided(pk):
    store(pk, [{}])
    assert "no earlier run" in pk("trend", "--fail-over=5%", status=3).stdout


def test_filters_transforms_and_groups_apply(pk):
    store(pk, STEP)
    assert pk.json("trend", "--ignore=parse")["changes"] == []
    assert pk.json("trend", "--focus=load")["changes"][0]["after"] == pytest.approx(300 * MS, rel=0.02)
    assert places(pk.json("trend", "--prune=load")) == [("r12", "regressed", "load")]
    assert places(pk.json("trend", "--group=stack")) == [("r12", "regressed", "main;load;parse")]


def test_the_order_follows_a_tag_and_says_what_it_left_out(pk):
    store(pk, [{}] * 4)
    for run, version in ("r0", "1.10"), ("r1", "1.9"), ("r3", "1.2"):
        pk("tag", run, f"version={version}")
    report = pk.json("trend", "--order=version")
    assert [point["run"] for point in report["points"]] == ["r3", "r1", "r0"]
    assert "Left out for lack of the tag 'version': 1 run." in report["notes"]


def test_runs_without_the_measure_are_left_out_with_a_note(pk):
    totals = store(pk, [{}] * 3)
    pk("import", "--measure=bytes:bytes", pk.write("heap.folded", "main 5\n"))
    report = pk.json("trend", "--by=cpu")
    assert len(report["points"]) == 3 and any("'heap'" in note for note in report["notes"])
    assert [run["total"] for run in pk.json("runs", "--by=cpu")["runs"]] == [*totals, None]


def test_a_steady_history_is_answered_without_its_stacks(pk):
    totals = store(pk, [{}] * 8)
    shell(pk, "UPDATE pk_node_blocks SET frames = 'lost'; VACUUM")
    assert [point["total"] for point in pk.json("trend")["points"]] == totals
    assert "damaged" in pk.refuses("trend", "--focus=parse")


def test_a_released_store_has_a_trend(pk):
    put(pk, RELEASED)
    points = pk.json("trend", "--by=bytes")["points"]
    assert points and [p["total"] for p in points] == [pk.top(p["run"], "--by=bytes")["total"] for p in points]


def test_every_format_shows_the_change_and_names_stay_text(pk):
    name = "<b>|*x*"
    totals = store(pk, [{}] * 6 + [{f"main;{name}": 200}] * 6)
    for index in range(12):
        pk("tag", f"r{index}", f"commit={index:x}" + "e" * 39)
    assert "Regressed at 6eeeeeeeee: +" in pk("trend").stdout
    markdown = pk("trend", "--format=markdown").stdout
    assert markdown.startswith("**cpu over 12 runs: 1 lasting change.") and name not in markdown
    rows = list(csv.DictReader(pk("trend", "--format=csv").stdout.splitlines()))
    assert [int(row["total"]) for row in rows] == totals and rows[6]["remark"] == "regressed"
    pk("trend", "-o", "trend.svg")
    words = chart_words((pk.folder / "trend.svg").read_text())
    assert name in words and any(word.startswith("6eeeeeeeee +") for word in words)


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--tag=bench=prase"], "Its values are parse"),
        (["--order=day"], "no run has such a tag"),
        (["--by=peak"], "peak"),
        (["--fail-over=5MB"], "--fail-over takes"),
        (["--focus=absent", "--fail-over=5%"], "a share of nothing"),
        (["--group=absent"], "absent"),
    ],
)
def test_a_question_that_has_no_answer_is_refused(pk, args, message):
    store(pk, [{}] * 3, tags=["bench=parse"])
    assert message in pk.refuses("trend", *args)


@pytest.mark.parametrize("seed", range(24))
def test_any_series_gets_a_consistent_answer(pk, seed):
    rng = random.Random(seed)
    count, values = (
        rng.choice([2, 3, 5, 6, 9, 30]),
        rng.choice([[0, 1], [7], [0, 0, 0, 5], [1, 10**15], range(90, 110)]),
    )
    totals = [rng.choice(values) for _ in range(count)]
    totals = sorted(totals, reverse=seed % 2) if seed % 3 else totals
    pk("import", *(pk.write(f"r{index}.folded", f"main;f{index % 2} {total}\n") for index, total in enumerate(totals)))
    options = ["--assume=exact"] * (seed % 4 == 0) + ["--fail-over=3"]
    report = pk.json("trend", *options, status=None)
    assert [point["total"] for point in report["points"]] == totals
    for change in report["changes"]:
        assert min(totals) <= change["before"] <= max(totals) and min(totals) <= change["after"] <= max(totals)
        assert change["low"] <= change["delta"] <= change["high"]
        assert int(change["earliest"][1:]) <= int(change["run"][1:]) <= int(change["latest"][1:])
    status = {"passed": 0, "failed": 1, "undecided": 3}[report["gate"]["result"]]
    for form in "text", "svg":
        assert not re.search(r"\b(nan|inf)\b", pk("trend", *options, f"--format={form}", status=status).stdout)
