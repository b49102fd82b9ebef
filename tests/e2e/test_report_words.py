"""What both the C code and the scripts do is held to one table: amounts, shares, ranges of sizes, labels and search."""

import json
import math
import random
import re
import subprocess
from collections import defaultdict

import pytest
from harness import FIXTURES, ROOT
from pictures import SVG, Flame
from pprof_writer import pprof

SCRIPTS = ["labels.js", "report_words.js", "report_panels.js"]
LANGUAGES = [FIXTURES / "languages" / name for name in ("shop.pb.gz", "ledger.pb.gz")]


def in_script(function, cases):
    """The results of a JavaScript function for each list of arguments."""
    code = "".join((ROOT / "src" / "render" / "assets" / name).read_text() for name in SCRIPTS)
    code += f"console.log(JSON.stringify({json.dumps(cases)}.map(args => ({function})(...args))))"
    return json.loads(subprocess.run(["node"], input=code, capture_output=True, encoding="utf-8", check=True).stdout)


@pytest.mark.parametrize(("unit", "spelled"), [("ns", "nanoseconds"), ("bytes", "bytes"), ("count", "count")])
def test_amounts(pk, unit, spelled):
    rng = random.Random(5)
    edges = [
        base**power * step
        for base in (1000, 1024)
        for power in range(5)
        for step in (1, 1.125, 9.995, 10.25, 99.95, 100.5, 999.5)
    ]
    values = {int(edge) + nudge for edge in edges for nudge in (-1, 0, 1)} | {
        int(10 ** rng.uniform(0, 15)) for _ in range(200)
    }
    values = sorted(values - {0})
    path = pk.write("a.pb", pprof([("weight", spelled)], [(f"f{value}", [value]) for value in values]))
    lines = re.findall(r"^ *(\S+(?: \w+)?) +[\d.]+%.* f(\d+)$", pk("top", path, "--limit=0").stdout, re.MULTILINE)
    assert len(lines) == len(values)
    assert in_script("amount", [[int(value), unit] for _, value in lines]) == [text for text, _ in lines]


def test_a_share_is_rounded_as_printf_does():
    parts = [[part, total] for total in (16, 80, 400, 2000, 3) for part in range(total + 1)]
    assert in_script("percent", parts) == [f"{100 * part / total:.1f}%" for part, total in parts]


def test_ranges_of_sizes(pk):
    sizes = [size for power in range(50) for size in (2**power, 2**power + 1)]
    samples = [("f", [1], {"bytes": size}) for size in sizes]
    buckets = pk.json("hist", pk.write("a.pb", pprof([("alloc_objects", "count")], samples)))["buckets"]
    expected = [next(b["name"] for b in buckets if b["low"] <= size <= b["high"]) for size in sizes]
    assert in_script("size => sizeBucket(size)[1]", [[size] for size in sizes]) == expected


@pytest.mark.parametrize("path", LANGUAGES, ids=lambda path: path.name)
@pytest.mark.parametrize("width", [700, 5000])
def test_labels(pk, path, width):
    graph = Flame(pk("flame", path, f"--width={width}").stdout)
    groups = graph.root.find(f"{SVG}g")
    forms, slots, rows = {}, [], defaultdict(list)
    for box, group in zip(graph.boxes, groups, strict=True):
        if shorter := group.get("data-forms"):
            forms[box.name] = shorter.split("\n")
        parent, _, size = group.get("data-box").split()
        columns = math.floor((float(size) * (width - 20) - 6) / 6.63)
        slots.append({"name": box.name, "forms": forms.get(box.name, []), "columns": columns})
        if columns >= 3:
            rows[box.y].append((box.x, box.label, slots[-1] | {"caller": slots[int(parent)]}))
    rows = [sorted(row, key=lambda box: box[0]) for row in rows.values()]
    texts = in_script(
        "slots => (labelRow(slots), slots.map(slot => slot.text))", [[[slot for *_, slot in row]] for row in rows]
    )
    assert texts == [[label for _, label, _ in row] for row in rows]


def test_search(pk):
    names = ["f(int)", "fint", "main.(*Cache).Add", "a.b", "axb", "[unknown]", "operator|(A, B)", "v[3]", "Abc9", "x+y"]
    path = pk.write("a.folded", "".join(f"{name} 1\n" for name in names))
    texts = [*names, "^a", "f.*t$", "(*Cache", "[[:digit:]]$", "a|v", "abc", "r|(A", "x\\+", "[a-c]{2}"]
    found = in_script("(text, names) => names.filter(nameTest(text, names))", [[text, names] for text in texts])
    assert [set(some) for some in found] == [set(pk.top(path, f"--focus={text}")["rows"]) for text in texts]
