"""Tags: where they show, how they choose runs, and how they travel between stores."""

import pytest


@pytest.fixture(autouse=True)
def runs(pk):
    for name, bench in ("a", "parse"), ("b", "sort"), ("c", "parse"):
        pk("import", pk.write(f"{name}.folded", "main;f 3\n"), f"--tag=bench={bench}", f"--tag=commit={name}=1")


def tags(pk, *args):
    return {run["name"]: run["tags"] for run in pk.json("runs", *args)["runs"]}


def test_tags_show_in_runs_and_sql(pk):
    assert tags(pk)["b"] == {"bench": "sort", "commit": "b=1"}
    assert "bench=sort commit=b=1" in pk("runs").stdout
    query = "SELECT run FROM tags WHERE key = 'bench' AND value = 'parse' ORDER BY run"
    assert pk("sql", "--format=csv", query).stdout.split() == ["run", "a", "c"]


def test_tags_show_in_info(pk):
    assert pk.json("info", "b")["tags"] == {"bench": "sort", "commit": "b=1"}
    assert "Tags: bench=sort, commit=b=1" in pk("info", "b").stdout


def test_keys_must_all_match_and_values_of_one_key_are_alternatives(pk):
    assert list(tags(pk, "--tag=bench=parse")) == ["a", "c"]
    assert list(tags(pk, "--tag=bench=parse", "--tag=commit=c=1", "--tag=commit=b=1")) == ["c"]
    done = pk("runs", "--tag=bench=absent")
    assert not done.stdout and "Its values are parse, sort" in done.stderr


def test_tag_sets_and_removes(pk):
    pk("tag", "a", "bench=lex", "commit=", "host=x y")
    assert tags(pk)["a"] == {"bench": "lex", "host": "x y"}


@pytest.mark.parametrize("tag", ["bench", "=x", "k=\x1b[2J", "k=a\nb", "k=" + "x" * 4097])
def test_a_bad_tag_changes_nothing(pk, tag):
    before = tags(pk)
    assert "tag" in pk.refuses("tag", "a", "good=1", tag)
    assert "tag" in pk.refuses("import", "a.folded", f"--tag={tag}")
    assert tags(pk) == before


def test_rm_removes_the_chosen_runs_and_refuses_a_slip(pk):
    pk.refuses("rm", "--tag=bench=")
    pk.refuses("rm", "--tag=bench=prase")
    pk("rm", "--tag=bench=parse")
    assert list(tags(pk)) == ["b"]


def test_a_store_is_imported_whole_and_once(pk):
    pk("record", "--db=job.db", "--heap=exact", "--repeat=2", "--name=a", "--tag=job=7", "--", "ls")
    for _ in range(2):
        pk("import", "job.db")
        assert list(tags(pk)) == ["a", "b", "c", "a-2"] and tags(pk)["a-2"] == {"job": "7"}
    for question in ["--by=peak"], ["--by=bytes", "--min-size=100"]:
        copied, source = pk.top("a-2", *question), pk.top("a", "--db=job.db", *question)
        assert copied["rows"] == source["rows"] and copied["total"] > 0
    assert pk.json("runs")["runs"][-1]["profiles"] == 2
