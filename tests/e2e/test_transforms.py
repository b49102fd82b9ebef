"""Transforms, against a model in Python, and in every kind of report."""

import random
from collections import Counter

import pytest
from harness import FIXTURES, compile_program
from pprof_writer import pprof

SAMPLES = [("samples", "count")]


def folded(stacks):
    return "".join(f"{stack} {weight}\n" for stack, weight in stacks.items())


def exported(pk, *args):
    lines = pk("export", "--format=folded", *args).stdout.splitlines()
    stacks = Counter()
    for line in lines:
        stack, weight = line.rsplit(" ", 1)
        assert stack not in stacks
        stacks[stack] = int(weight)
    return stacks


def selves(pk, *args):
    return {name: row["self"] for name, row in pk.top(*args)["rows"].items() if row["self"]}


def model(frames, root, prune, hide, show, rename, recursion):
    pairs = [(f, "x" if f == rename else f) for f in frames]
    if root:
        if root not in frames:
            return "[other]"
        pairs = pairs[frames.index(root) :]
    ends = [i for i, (old, _) in enumerate(pairs) if old == prune]
    kept = []
    for old, new in pairs[: ends[0] + 1] if ends else pairs:
        if old != hide and (not show or old in show):
            kept = [*(kept[: kept.index(new)] if recursion and new in kept else kept), new]
    return ";".join(kept) or "[no stack]"


@pytest.mark.parametrize("seed", range(40))
def test_any_mix_of_transforms_equals_the_model(pk, seed):
    rng = random.Random(seed)
    stacks = {";".join(rng.choices("abcdex", k=rng.randint(1, 8))): rng.randint(1, 99) for _ in range(60)}
    pk.write("p.folded", folded(stacks))
    root, prune, hide, rename, focus = (rng.choice("abcde") if rng.random() < 0.4 else None for _ in range(5))
    show, recursion = rng.choice([None, None, "abc"]), rng.random() < 0.5
    given = {"root": root, "prune": prune, "hide": hide, "focus": focus, "show": show and f"[{show}]"}
    given |= {"rename": rename and f"{rename}=x", "collapse": recursion and "recursion"}
    args = [f"--{option}={value}" for option, value in given.items() if value]
    expected, leaves = Counter(), Counter()
    for stack, weight in stacks.items():
        if not focus or focus in stack:
            result = model(stack.split(";"), root, prune, hide, show, rename, recursion)
            expected[result] += weight
            leaves[result.split(";")[-1]] += weight
    assert exported(pk, "p.folded", *args) == expected
    assert selves(pk, "p.folded", "--group=stack", *args) == expected
    assert selves(pk, "p.folded", *args) == leaves


def test_every_report_takes_transforms(pk):
    pk.write("a.folded", "main;work;deep;deeper 30\nmain;idle 10\n")
    pk.write("b.folded", "main;work;deep;deeper 90\nmain;idle 10\n")
    args = ["--root=work", "--prune=deep", "--rename=^deep$=renamed"]
    assert [row["name"] for row in pk.json("tree", "a.folded", *args)["rows"]] == ["work", "renamed", "[other]"]
    assert pk.json("callers", "renamed", "a.folded", *args)["callers"] == [{"name": "work", "weight": 30}]
    assert pk.json("diff", "a.folded", "b.folded", *args)["rows"][0]["name"] == "renamed"
    for command in [["info"], ["flame"], ["export", "--format=speedscope"]]:
        text = pk(*command, "a.folded", *args).stdout
        assert "renamed" in text and "deeper" not in text
    pk("export", "a.folded", "-o", "a.pb.gz", *args)
    assert exported(pk, "a.pb.gz") == {"work;renamed": 30, "[other]": 10}


@pytest.mark.parametrize("measure", ["live", "bytes"])
def test_a_timeline_takes_transforms(pk, measure):
    story = FIXTURES / "memory" / "story.heaptrack.zst"
    plain = pk.json("timeline", story, f"--by={measure}")
    pruned = pk.json("timeline", story, f"--by={measure}", "--prune=^main$", "--root=^main$", "--rename=^main$=all")
    assert {band["name"] for band in pruned["bands"]} <= {"all", "[other]"}
    assert pruned["peak"] == plain["peak"]


def test_inlined_frames_join_their_caller(pk):
    pk.write("p.pb", pprof(SAMPLES, [("main;f inlines g;h", [3]), ("main;f inlines g", [4])]))
    assert exported(pk, "p.pb", "--collapse=inlined") == {"main;f;h": 3, "main;f": 4}


def test_frames_of_one_module_merge_alike_in_trees_and_exports(pk):
    frames = [("four", "b"), ("three", "b"), ("two", "a"), ("one", "a")]
    pk.write("p.perf", "app 1 1.0: 5 cycles:\n" + "".join(f"\t1000 {f}+0x1 (/lib/{m})\n" for f, m in frames))
    assert exported(pk, "p.perf", "--group=module") == {"a;b": 5}
    assert [row["name"] for row in pk.json("tree", "p.perf", "--group=module")["rows"]] == ["a", "b"]
    assert exported(pk, "p.perf", "--collapse=modules") == {"one;three": 5}


TEMPLATES = {
    "int f<int>(int)": "f<…>(…)",
    "std::pair<a, b> f<std::pair<a, b> >(std::pair<a, b>)": "f<…>(…)",
    "std::vector<int, std::allocator<int> >::size() const": "std::vector<…>::size() const",
    "bool operator< <Key>(Key const&, Key const&)": "operator< <…>(…)",
    "<alloc::vec::Vec<T,A> as core::ops::Drop>::drop": "<alloc::vec::Vec<…> as core::ops::Drop>::drop",
    "core::ptr::drop_in_place::<fn() -> u8>": "core::ptr::drop_in_place::<…>",
    "main.Map[go.shape.int]": "main.Map[…]",
}
NO_TEMPLATES = ["operator<<(std::ostream&, int)", "<module>", "Cache.<locals>.load", "a<b", "run (app.py:3)"]


@pytest.mark.parametrize("option", ["--root={}", "--prune={}", "--show={}", "--rename={}=x"])
def test_a_transform_that_matches_nothing_says_so(pk, option):
    path = pk.write("a.folded", "main;parse 5\n")
    assert any("No function matches 'prase'" in note for note in pk.json("top", path, option.format("prase"))["notes"])
    assert not any("matches" in note for note in pk.json("top", path, option.format("parse"))["notes"])


def test_templates_collapse(pk):
    pk.write("p.folded", folded(dict.fromkeys([*TEMPLATES, *NO_TEMPLATES], 1)))
    assert selves(pk, "p.folded", "--collapse=templates") == Counter([*TEMPLATES.values(), *NO_TEMPLATES])


def test_paths_are_trimmed_at_a_folder(pk):
    pk.write("p.folded", "run (/srv/v1/app.py:3) 1\nrun (/srv/v2/app.py:3) 2\nrun (/srv/v10/app.py:3) 4\n")
    args = ["p.folded", "--trim-path=/srv/v1", "--trim-path=/srv/v2/"]
    assert selves(pk, *args) == {"run (app.py:3)": 3, "run (/srv/v10/app.py:3)": 4}
    assert selves(pk, *args, "--group=file") == {"app.py": 3, "/srv/v10/app.py": 4}


@pytest.mark.parametrize("option", ["--collapse=loops", "--collapse=", "--rename=a", "--root=(", "--rename=(=b"])
def test_a_bad_transform_is_named(pk, option):
    pk.write("p.folded", "a 1\n")
    assert option.split("=")[0] in pk.refuses("top", "p.folded", option)


PACKAGES = {
    "github.com/acme/shop/cart.(*Cart).Add": "github.com/acme/shop/cart",
    "runtime.mallocgc": "runtime",
    "java/util/HashMap.get": "java.util",
    "com.acme.shop.Cart$Line.total": "com.acme.shop",
    "load (/usr/lib/python3.11/json/decoder.py:3)": "json.decoder",
    "get (/venv/lib/python3.11/site-packages/requests/__init__.py:3)": "requests",
    "main (/srv/app/shop.py:3)": "shop",
    "serde_json::de::from_str": "serde_json",
    "<T as core::any::Any>::type_id": "core",
    "std::string shop::index::build<int>(int)": "shop",
    "parse.part.0": "[no package]",
    "libz.so.1+0x1f0": "[no package]",
    "take(std::string)": "[no package]",
}


def test_packages(pk):
    pk.write("p.folded", folded({name: 2**i for i, name in enumerate(PACKAGES)}))
    expected = Counter()
    for i, package in enumerate(PACKAGES.values()):
        expected[package] += 2**i
    assert selves(pk, "p.folded", "--group=package") == expected


@pytest.mark.parametrize("kind", ["parts", "repeats"])
def test_each_profile_is_a_row(pk, kind):
    for host, text in {"a": "main;f 3\nmain;g 6\n", "b": "main;f 300\n", "c": "main;g 30\nmain;h 9\n"}.items():
        pk.write(host, text)
    pk("import", "--name=fleet", f"--as={kind}", "a", "b")
    pk("import", "--name=fleet", "--append", "c")
    n = 3 if kind == "repeats" else 1
    assert selves(pk, "--group=profile") == {"a": 9 // n, "b": 300 // n, "c": 39 // n}
    assert selves(pk, "--group=profile,function", "--focus=^g") == {"a | g": 6 // n, "c | g": 30 // n}


def test_profiles_of_a_timeline_and_a_window(pk):
    story = FIXTURES / "memory" / "story.heaptrack.zst"
    pk("import", "--name=two", story, story)
    for window in [[], ["--to=1h"]]:
        whole = pk.top(story, "--by=bytes")["total"]
        assert selves(pk, "--group=profile", "--by=bytes", *window) == {str(story): whole, f"{story} #2": whole}
    assert [band["name"] for band in pk.json("timeline", "--group=profile")["bands"]] == [str(story), f"{story} #2"]


def test_a_namespace_called_alloc_is_the_programs_own(pk, tmp_path):
    source = "#include <cstdlib>\nnamespace alloc { void *volatile kept;\n"
    source += "__attribute__((noinline)) void seats(int n) { kept = std::malloc(n); } }\n"
    source += "int main(int argc, char **) { alloc::seats(6400 * argc); }\n"
    pk("record", "--heap=exact", "--", compile_program(pk.write("seats.cpp", source), tmp_path / "seats"))
    assert selves(pk, "--by=bytes")["alloc::seats(int)"] == 6400
    pk.write("rust.folded", "app::load;alloc::vec::Vec<T>::push;<alloc::raw_vec::RawVec<T> as X>::grow 5\n")
    assert selves(pk, "rust.folded", "--measure=bytes") == {"app::load": 5}


def test_collapsing_modules_where_there_are_none_gets_a_note(pk):
    assert "names no modules" in str(pk.top(pk.write("a", "main;f 1\n"), "--collapse=modules")["notes"])
