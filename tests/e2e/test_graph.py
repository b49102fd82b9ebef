"""The call graph: its figures against sums made here, its trimming, and what Graphviz makes of it."""

import json
import random
import re
import subprocess
import xml.etree.ElementTree as ElementTree
from collections import Counter
from itertools import pairwise

import pytest
from harness import FIXTURES
from pprof_writer import pprof

SHOP = "main;parse;lex 500\nmain;parse;parse;lex 100\nmain;parse 50\nmain;emit;write 300\nmain;emit;lex 50\n"


def number(text):
    return int(text.replace(",", ""))


def graph(pk, *args):
    """Boxes by name and arrows by the names of their ends, as Graphviz itself reads the DOT."""
    dot = pk("graph", "--format=dot", *args).stdout
    read = json.loads(
        subprocess.run(["dot", "-Tdot_json"], input=dot, capture_output=True, text=True, check=True).stdout
    )
    boxes = read.get("objects", [])
    for box in boxes:
        figures = {word: number(amount) for word, amount in re.findall(r"\\n(self|cum) ([-+\d,]+)", box["label"])}
        box["self"] = figures.get("self", 0)
        box["cum"] = figures.get("cum", box["self"])
    arrows = {(boxes[edge["tail"]]["tooltip"], boxes[edge["head"]]["tooltip"]): edge for edge in read.get("edges", [])}
    return {box["tooltip"]: box for box in boxes}, arrows


@pytest.mark.parametrize("seed", range(3))
def test_boxes_and_arrows_count_a_recursive_stack_once(pk, seed):
    chance = random.Random(seed)
    stacks = [(chance.choices("abcdefg", k=chance.randint(1, 9)), chance.randint(1, 999)) for _ in range(60)]
    own, cum, calls = Counter(), Counter(), Counter()
    for names, weight in stacks:
        own[names[-1]] += weight
        cum.update(dict.fromkeys(names, weight))
        calls.update({pair: weight for pair in pairwise(names) if pair[0] != pair[1]})
    path = pk.write("p.folded", "".join(f"{';'.join(names)} {weight}\n" for names, weight in stacks))
    boxes, arrows = graph(pk, path, "--limit=0", "--min-share=0")
    assert {name: (box["self"], box["cum"]) for name, box in boxes.items()} == {n: (own[n], cum[n]) for n in cum}
    assert {ends: number(arrow["label"]) for ends, arrow in arrows.items()} == calls


def test_sizes_follow_the_weights(pk):
    boxes, arrows = graph(pk, pk.write("p.folded", SHOP))
    sizes = [float(boxes[name]["fontsize"]) for name in ("lex", "write", "parse", "main")]
    widths = [float(arrows[ends]["penwidth"]) for ends in (("main", "parse"), ("emit", "write"), ("emit", "lex"))]
    assert sizes == sorted(set(sizes), reverse=True)
    assert widths == sorted(set(widths), reverse=True)


def test_a_call_through_what_was_trimmed_is_dashed(pk):
    path = pk.write("p.folded", "main;a;b;hot 900\nmain;cold 99\nmain;speck 1\n")
    boxes, arrows = graph(pk, path, "--limit=3")
    assert set(boxes) == {"main", "hot", "cold"}
    assert {ends: (number(a["label"]), a.get("style")) for ends, a in arrows.items()} == {
        ("main", "hot"): (900, "dashed"),
        ("main", "cold"): (99, None),
    }
    assert "speck" not in graph(pk, path)[0]


def test_the_programs_functions_outrank_chains_and_specks_of_libraries(pk):
    start = ";".join(f"std::rt::start{i}" for i in range(9))
    lines = []
    for name, weight in (("order", 350), ("index", 280), ("match", 110)):
        chain = ";".join(f"std::{name}{i}" for i in range(6))
        lines.append(f"{start};main;shop::{name};{chain};memcmp {weight}\n")
    lines += [f"{start};main;shop::load;std::speck{i} 13\n" for i in range(20)]
    path = pk.write("p.folded", "".join(lines))
    boxes, arrows = graph(pk, path, "--limit=9")
    assert {"main", "shop::order", "shop::index", "shop::match", "shop::load", "memcmp"} <= set(boxes)
    assert [name for name in boxes if "start" in name or "speck" in name] == ["std::rt::start0"]
    assert "whose self weight is 74.0% of the total" in pk("graph", path, "--limit=9", "--format=dot").stdout

    def redness(item):
        red, green, _ = bytes.fromhex(item["color"][1:])
        return red - green

    assert redness(arrows["main", "shop::order"]) > redness(arrows["main", "shop::match"]) > 0
    assert redness(graph(pk, path)[0]["std::speck0"]) == 0


def test_the_entry_is_on_top_though_it_is_in_a_cycle(pk):
    dot = pk("graph", pk.write("p.folded", "entry;work 900\nentry;work;entry 10\n"), "--format=dot").stdout
    plain = subprocess.run(["dot", "-Tplain"], input=dot, capture_output=True, text=True, check=True).stdout
    heights = {name: float(y) for y, name in re.findall(r'^node \S+ \S+ (\S+) \S+ \S+ "(\w+)', plain, re.MULTILINE)}
    assert heights["entry"] > heights["work"]


def test_a_base_leaves_what_changed(pk):
    base = pk.write("a.folded", SHOP)
    new = pk.write("b.folded", SHOP.replace("write 300", "write 900").replace("lex 100", "lex 20"))
    boxes, arrows = graph(pk, new, f"--base={base}", "--assume=exact")
    assert {name: box["cum"] for name, box in boxes.items()} == {
        "main": 520,
        "emit": 600,
        "write": 600,
        "parse": -80,
        "lex": -80,
    }
    assert arrows["emit", "write"]["color"] != arrows["parse", "lex"]["color"]


def test_names_stay_text(pk):
    names = ['a" URL="y', "back\\", "\\N\\G", "<b>&amp</b>", "red\x1b[31m", "日本語"]
    path = pk.write("p.pb", pprof([("samples", "count")], [(f"main;{name}", [10]) for name in names]))
    root = ElementTree.fromstring(pk("graph", path, "--title=<&amp;>\\").stdout)
    texts = [element.text for element in root.iter("{http://www.w3.org/2000/svg}text")]
    assert {*names, "<&amp;>\\"} - set(texts) == {"red\x1b[31m"}
    assert not [a for a in root.iter() if "{http://www.w3.org/1999/xlink}href" in a.attrib]


@pytest.mark.parametrize(("extension", "start"), [("png", b"\x89PNG"), ("pdf", b"%PDF"), ("dot", b"digraph")])
def test_the_extension_chooses_the_format(pk, extension, start):
    pk("graph", FIXTURES / "corpus/pprof/postroom-cpu.pb.gz", "-o", f"calls.{extension}")
    assert (pk.folder / f"calls.{extension}").read_bytes().startswith(start)


def test_without_graphviz_it_says_what_to_install(pk):
    path, bare = pk.write("p.folded", SHOP), {"PATH": str(pk.folder)}
    assert "Install the package graphviz" in pk.refuses("graph", path, "-o", "calls.svg", env=bare)
    assert not (pk.folder / "calls.svg").exists()
    assert pk("graph", path, "--format=dot", env=bare).stdout.startswith("digraph")


def test_a_file_of_calls_gives_its_own_figures(pk):
    calls = {"main": (1, {"a": 905, "b": 105}), "a": (5, {"shared": 900}), "b": (5, {"shared": 100})}
    calls |= {"shared": (350, {"deep": 650}), "deep": (650, {})}
    text = "events: Ir\n"
    for name, (own, callees) in calls.items():
        text += f"fn={name}\n1 {own}\n" + "".join(f"cfn={c}\ncalls=1 1\n1 {w}\n" for c, w in callees.items())
    path = pk.write("callgrind.out.1", text)
    boxes, arrows = graph(pk, path, "--limit=0", "--min-share=0")
    assert {name: box["cum"] for name, box in boxes.items()} == {
        n: own + sum(c.values()) for n, (own, c) in calls.items()
    }
    assert {ends: number(a["label"]) for ends, a in arrows.items()} == {
        (name, callee): weight for name, (_, callees) in calls.items() for callee, weight in callees.items()
    }
    assert graph(pk, path, "--limit=3")[1]["main", "shared"]["label"].strip() == "~1,000"
