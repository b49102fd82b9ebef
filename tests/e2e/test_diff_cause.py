"""`diff` names the function to blame, and takes unchanged code for the same wherever it has moved."""

import random
import resource

import pytest
from harness import FIXTURES, SANITIZED
from test_diff import MS, diff, exact, flagged, repeats, store

TILL = FIXTURES / "cases" / "go-regression"


@pytest.fixture
def till(pk):
    """Version 2 compiles an expression in each call of validSKU: 1, 0 and 2 samples become 26, 28 and 17."""
    for version in ("v1", "v2"):
        pk("import", f"--name={version}", "--as=repeats", *sorted(TILL.glob(f"{version}-*")))
    return pk


def test_a_regression_spread_over_a_library_is_blamed_on_its_caller(till):
    report = diff(till, "v1", "v2")
    row = report["by_name"]["main.validSKU"]
    assert (report["verdict"], report["cause"], row["cum_verdict"]) == ("inconclusive", "main.validSKU", "regressed")
    assert (row["base_cum"], row["new_cum"]) == (10 * MS, pytest.approx(710 * MS / 3))
    assert 0 < row["cum_low"] < row["cum_delta"] < row["cum_high"]
    assert "main.validSKU regressed" in report["summary"][0]
    text = till("diff", "v1", "v2").stdout
    assert text.split("\n\n")[1].splitlines()[1].endswith("cum regressed  main.validSKU")
    assert "main.validSKU improved" in diff(till, "v2", "v1")["summary"][0]


def test_sort_cum_orders_by_the_cumulative_change(till):
    sizes = [abs(row["cum_delta"]) for row in diff(till, "v1", "v2", "--sort=cum")["rows"]]
    assert sizes == sorted(sizes, reverse=True)
    assert sizes[0] >= 226 * MS
    assert "base cum" in till("diff", "v1", "v2", "--sort=cum").stdout


def test_a_function_with_many_callers_is_the_cause(pk):
    def profile(cost):
        stacks = [f"main;{caller};format;std::{part} {cost}" for caller in "abc" for part in ("x", "y", "z")]
        return "\n".join([*stacks, "main;rest 500\n"])

    report = diff(pk, *exact(pk, profile(10), profile(30)))
    assert report["summary"][1] == "Where: format and what it calls: +180, all of the change."


def test_a_function_that_holds_the_whole_run_is_no_cause(pk):
    def profile(cost):
        return "".join(f"main;{name} {cost}\n" for name in "abc") + "start 50\n"

    assert diff(pk, *exact(pk, profile(100), profile(130)))["cause"] is None


def test_an_inlined_function_is_no_cause(pk):
    report = diff(pk, *exact(pk, "main;a;memcpy 50\nmain;b 50\n", "main;a;helper;memcpy 50\nmain;b 50\n"))
    row = report["by_name"]["helper"]
    assert (report["cause"], row["cum_verdict"], row["cum_reason"]) == (None, "unchanged", "moved")


def test_noise_alone_names_no_cause(pk):
    chance = random.Random(5)

    def profile():
        speed = chance.gauss(1, 0.08)
        stacks = [f"main;f{i};g{i}_{j}" for i in range(8) for j in range(4)]
        return {stack: sum(chance.random() < 0.02 * speed for _ in range(400)) for stack in stacks}

    alarms = 0
    for trial in range(30):
        for side in "ab":
            store(pk, f"{side}{trial}", profile(), profile(), profile())
        rows = diff(pk, f"a{trial}", f"b{trial}")["rows"]
        alarms += any(row["cum_verdict"] in ("regressed", "improved") for row in rows)
    assert alarms <= 1


def test_a_row_that_rose_and_is_not_flagged_says_why(pk):
    report = diff(pk, *exact(pk, "main;big 60000\nmain;tiny 10\n", "main;big 60000\nmain;tiny 43\n"))
    assert (report["by_name"]["tiny"]["verdict"], report["by_name"]["tiny"]["reason"]) == ("unchanged", "small")
    sides = exact(pk, "main;f 90\nmain;f;g 10\n", "main;f 57\nmain;f;g 43\n")
    assert diff(pk, *sides)["by_name"]["g"]["reason"] == "moved"
    assert "moved" in pk("diff", *sides).stdout


@pytest.mark.parametrize(("starts", "noted"), [([1, 2, 3, 4, 5], True), ([11, 21, 31, 41, 51], False)])
def test_repeats_that_did_not_take_turns_get_a_note(pk, starts, noted):
    store(pk, "a", *repeats({"main;f": 1000}), starts=starts)
    store(pk, "b", *repeats({"main;f": 1300}), starts=[12, 22, 32, 42, 52])
    report = diff(pk, "a", "b")
    assert report["verdict"] == "regressed"
    assert any("drift" in note for note in report["notes"]) == noted


def test_a_recording_has_one_margin(pk):
    for name in "ab":
        pk("record", "--cpu", f"--name={name}", "--", "sh", "-c", "i=0; while [ $i -lt 200000 ]; do i=$((i+1)); done")
    top = pk.top("a", "--by=cpu")
    tick = top["total"] / top["samples"]
    assert top["margin"] < 1.96 * tick * min(3, top["samples"] ** 0.5) + 1
    whole = max(top["rows"].values(), key=lambda row: row["cum"])
    assert whole["cum"] < top["total"] or whole["cum_margin"] == top["margin"]


def script(folder, load, parse, rest, extra=""):
    """Three functions of one file, which start at these lines."""
    place = f"{folder}/app.py"
    main = f"<module> ({place}:{rest})"
    return (
        f"{main};load ({place}:{load}) 500\n{main};load ({place}:{load + 2}) 70\n"
        f"{main};load ({place}:{load + 3});parse ({place}:{parse}) 200\n"
        f"<module> ({place}:{rest + 1}) 30\n{extra}"
    )


@pytest.mark.parametrize("lines", [(12, 22, 32), (10, 23, 33), (7, 17, 40)], ids=str)
def test_lines_that_were_only_shifted_are_the_same_rows(pk, lines):
    report = diff(pk, *exact(pk, script("src", 10, 20, 30), script("src", *lines)), "--group=line")
    assert {row["status"] for row in report["rows"]} == {"same"}
    assert report["by_name"][f"load (src/app.py:{lines[0] + 2})"]["base_self"] == 70


def test_a_new_line_among_shifted_ones_is_new(pk):
    new = script("src", 12, 22, 32, "<module> (src/app.py:32);load (src/app.py:13) 400\n")
    report = diff(pk, *exact(pk, script("src", 10, 20, 30), new), "--group=line")
    assert flagged(report) == {"load (src/app.py:13)": "regressed"}


def test_weight_that_passes_to_the_next_line_is_no_shift(pk):
    sides = exact(pk, "f (a.py:10) 100\nf (a.py:11) 10\n", "f (a.py:10) 10\nf (a.py:11) 100\n")
    assert flagged(diff(pk, *sides, "--group=line")) == {"f (a.py:10)": "improved", "f (a.py:11)": "regressed"}


def test_a_go_file_that_gained_two_comment_lines_keeps_its_rows(till):
    rows = diff(till, "v1", "v2", "--group=line")["rows"]
    large = [row for row in rows if row["name"].startswith("main.") and row["base_cum"] > 100 * MS]
    assert len(large) >= 5
    assert all(row["new_cum"] for row in large)


@pytest.mark.parametrize("group", ["function", "line", "file", "stack"])
def test_a_script_in_another_folder_has_the_same_names(pk, group):
    report = diff(pk, *exact(pk, script("/srv/v1", 10, 20, 30), script("/srv/v2", 10, 20, 30)), f"--group={group}")
    assert {row["status"] for row in report["rows"]} == {"same"}
    assert any("/srv/v1/app.py is /srv/v2/app.py" in note for note in report["notes"])


def test_other_files_of_one_name_stay_apart(pk):
    report = diff(pk, *exact(pk, "read (a/mod.py:1) 5\n", "write (b/mod.py:1) 5\n"), "--group=file")
    assert {row["name"]: row["status"] for row in report["rows"]} == {"a/mod.py": "gone", "b/mod.py": "new"}


@pytest.mark.parametrize(
    ("base", "new", "same"),
    [
        ("lib/json/__init__.py", "lib/re/__init__.py", False),
        ("/x/site-packages/a/util.py", "/x/site-packages/b/util.py", False),
        ("v1/shop/__init__.py", "v2/shop/__init__.py", True),
        ("v1/app.py", "v2/app.py", True),
    ],
)
def test_top_level_code_alone_does_not_make_two_modules_one(pk, base, new, same):
    report = diff(pk, *exact(pk, f"<module> ({base}:1) 5\n", f"<module> ({new}:1) 5\n"), "--group=file")
    assert len(report["rows"]) == (1 if same else 2)


def comb(depth, extra):
    """A V8 profile of a recursion that was sampled at every depth."""
    nodes = ",".join(
        f'{{"id":{i},"callFrame":{{"functionName":"{"walk" if i > 1 else "(root)"}"}},'
        f'"children":[{i + 1 if i < depth else ""}]}}'
        for i in range(1, depth + 1)
    )
    samples = [*range(2, depth + 1), *[3] * extra]
    deltas = [1000] * len(samples)
    return f'{{"nodes":[{nodes}],"startTime":0,"endTime":{sum(deltas)},"samples":{samples},"timeDeltas":{deltas}}}'


def test_whole_stacks_are_spelled_only_when_shown(pk):
    sides = [pk.write(f"{extra}.cpuprofile", comb(30000, extra)) for extra in (0, 500)]

    def limit_memory():
        resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))

    report = pk.json("diff", *sides, "--group=stack", "--limit=1", preexec_fn=None if SANITIZED else limit_memory)
    assert report["rows"][0]["name"] == "walk;walk"
