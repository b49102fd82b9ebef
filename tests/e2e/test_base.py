"""`tree`, `callers` and `list` against a base."""

import csv
import io
import random

import pytest
from harness import FIXTURES
from test_diff import MS, diff, exact, store

BEFORE = "main;load;parse 100\nmain;save;parse 50\nmain;save;parse;lex 20\nmain;idle 900\nmain;old;parse;skip 5\n"
AFTER = "main;load;parse.isra.0 100\nmain;save;parse 50\nmain;save;parse;lex 320\nmain;idle 900\n"


def versus(pk, command, before, after, *more):
    base, new, *options = exact(pk, before, after)
    return pk.json(*command, new, f"--base={base}", *options, *more)


def test_tree_leads_to_what_changed_most(pk):
    report = versus(pk, ["tree"], BEFORE, AFTER)
    assert (report["base_total"], report["total"], report["total_delta"]) == (1075, 1370, 295)
    assert [(row["name"], row["depth"], row["cum_delta"], row["change"]) for row in report["rows"]] == [
        ("main", 0, 295, "grew"),
        ("save", 1, 300, "grew"),
        ("parse", 2, 300, "grew"),
        ("lex", 3, 300, "grew"),
        ("old", 1, -5, "shrank"),
        ("parse", 2, -5, "shrank"),
        ("skip", 3, -5, "shrank"),
    ]
    rows = versus(pk, ["tree"], BEFORE, AFTER, "--limit=0")["rows"]
    assert (sum(row["base_self"] for row in rows), sum(row["self"] for row in rows)) == (1075, 1370)
    leaf = versus(pk, ["tree"], BEFORE, AFTER, "--inverted")["rows"][0]
    assert (leaf["name"], leaf["base_self"], leaf["self"]) == ("lex", 20, 320)


@pytest.mark.parametrize("typed", ["parse", "pars", "parse.isra.0"])
def test_callers_shows_which_call_changed(pk, typed):
    report = versus(pk, ["callers", typed], BEFORE, AFTER)
    assert (report["base_cum"], report["cum"], report["change"], report["self_delta"]) == (175, 470, "grew", 0)
    assert [(row["name"], row["base_weight"], row["weight"], row["change"]) for row in report["callers"]] == [
        ("save", 70, 370, "grew"),
        ("old", 5, 0, "shrank"),
        ("load", 100, 100, None),
    ]
    assert [(row["name"], row["weight_delta"]) for row in report["callees"]] == [("lex", 300), ("skip", -5)]


def test_a_function_that_only_the_base_has_is_found(pk):
    report = versus(pk, ["callers", "old"], BEFORE, AFTER)
    assert (report["base_cum"], report["cum"]) == (5, 0)


def test_nothing_is_marked_where_the_noise_is_unknown(pk):
    base, new = pk.write("a.folded", BEFORE), pk.write("b.folded", AFTER)
    assert not any(row["change"] for row in pk.json("tree", new, f"--base={base}")["rows"])
    assert not any(row["change"] for row in pk.json("callers", "parse", new, f"--base={base}")["callers"])


def test_list_follows_lines_that_were_shifted(pk):
    pk.write("app.py", "".join(f"statement {number}\n" for number in range(1, 30)))
    before = "load (app.py:10) 500\nload (app.py:12) 70\nload (app.py:13);parse (app.py:20) 200\n"
    after = "load (app.py:12) 500\nload (app.py:14) 70\nload (app.py:15);parse (app.py:22) 600\n"
    rows = versus(pk, ["list", "load"], before, after, "--context=0")["rows"]
    assert [(row["source"], row["base_cum"], row["cum"], row["change"]) for row in rows] == [
        ("statement 12", 500, 500, None),
        ("statement 14", 70, 70, None),
        ("statement 15", 200, 600, "grew"),
    ]


def test_they_agree_with_diff_on_a_go_program(pk):
    for version in ("v1", "v2"):
        pk("import", f"--name={version}", "--as=repeats", *sorted(FIXTURES.glob(f"cases/go-regression/{version}-*")))
    row = diff(pk, "v1", "v2")["by_name"]["main.validSKU"]
    for command in ("callers", "list"):
        report = pk.json(command, "validSKU", "v2", "--base=v1")
        assert (report["base_cum"], report["cum_delta"], report["change"]) == (10 * MS, row["cum_delta"], "grew")
    assert [line["line"] for line in report["rows"] if line["change"]] == [29]
    marks = {row["name"]: row["change"] for row in pk.json("tree", "v2", "--base=v1")["rows"]}
    assert (marks["main.validSKU"], marks["main.search"]) == ("grew", None)


def test_noise_alone_is_seldom_marked(pk):
    chance = random.Random(3)

    def profile():
        speed = chance.gauss(1, 0.08)
        stacks = [f"main;f{i};work;g{j}" for i in range(6) for j in range(4)]
        return {stack: sum(chance.random() < 0.03 * speed for _ in range(400)) for stack in stacks}

    alarms = 0
    for trial in range(30):
        for side in "ab":
            store(pk, f"{side}{trial}", profile(), profile(), profile())
        report = pk.json("callers", "work", f"b{trial}", f"--base=a{trial}")
        alarms += any(row["change"] for row in [report, *report["callers"], *report["callees"]])
    assert alarms <= 3


@pytest.mark.parametrize("command", [["tree"], ["callers", "parse"], ["list", "parse"]], ids=lambda words: words[0])
def test_every_format_has_the_change(pk, command):
    base, new, *options = exact(pk, "main;parse (a.py:3) 175\n", "main;parse (a.py:3) 470\n")
    words = [*command, new, f"--base={base}", *options]
    for name in ("text", "markdown"):
        text = pk(*words, f"--format={name}").stdout
        assert text.startswith("Regressed") and "+295" in text and "grew" in text
    rows = list(csv.DictReader(io.StringIO(pk(*words, "--format=csv").stdout)))
    assert any(row["change"] == "grew" and row.get("cum_delta", row.get("weight_delta")) == "295" for row in rows)
    assert "--base" in pk(*command, new, "--normalize", status=2).stderr
