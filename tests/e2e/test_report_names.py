"""Real names in the pictures: each finds itself, and no two look the same side by side.

tests/fixtures/languages has recordings of the C++ and the Rust program beside them, exported to pprof."""

import json
import re
from collections import defaultdict
from itertools import pairwise

import pytest
from browser import browser  # noqa: F401
from harness import FIXTURES
from pictures import Flame
from report_page import page  # noqa: F401

# ruff: noqa: F811

PROFILES = {
    "c++": "languages/shop.pb.gz",
    "rust": "languages/ledger.pb.gz",
    "go": "corpus/pprof/postroom-cpu.pb.gz",
    "python": "corpus/pstats/bakery.pstats",
    "java": "corpus/jfr/orchard.jfr",
}
SEARCH_EACH = """
const box = document.getElementById('search');
return arguments[0].filter(name => {
  box.value = name;
  box.dispatchEvent(new Event('input'));
  return !(FOUND);
});"""
IN_PAGE = """[...document.querySelectorAll('#table-body .name')].some(cell => cell.title === name) ||
  document.getElementById('table').ariaRowCount > 12"""
IN_SVG = "[...document.querySelectorAll('.match > title')].some(title => title.textContent.startsWith(name + ' ('))"
READ_SCREENS = """
const table = document.getElementById('table'), screens = [];
for (let top = 0; top < table.scrollHeight; top += table.clientHeight / 2) {
  table.scrollTop = top;
  table.dispatchEvent(new Event('scroll'));
  screens.push([...document.querySelectorAll('#table-body .name')].map(
    cell => cell.scrollWidth > cell.clientWidth + 1 ? 'cut off' : cell.textContent));
}
return screens;"""


@pytest.fixture(params=PROFILES)
def names(pk, request):
    pk("import", FIXTURES / PROFILES[request.param])
    return [name for name, row in pk.top()["rows"].items() if row["cum"]]


def test_in_a_browser(pk, page, names):
    page.open()
    for screen in page.run(READ_SCREENS):
        assert len(set(screen)) == len(screen) and "cut off" not in screen
    assert page.run(SEARCH_EACH.replace("FOUND", IN_PAGE), names) == []
    page.go(select=max(names, key=len))
    assert page.find("#neighbours h2").size["height"] < 80
    svg = pk("flame", "--min-width=0").stdout
    page.driver.open(pk.write("flame.svg", svg))
    assert page.run(SEARCH_EACH.replace("FOUND", IN_SVG), sorted(set(Flame(svg).names) - {"all"})) == []


def test_in_files_and_filters(pk, names):
    for name in names[:: len(names) // 12 + 1]:
        assert name in pk.top(f"--focus={name}")["rows"]
    rows = defaultdict(list)
    for box in Flame(pk("flame").stdout).boxes:
        rows[box.y] += [box] if box.label else []
    for row in rows.values():
        for a, b in pairwise(sorted(row, key=lambda box: box.x)):
            assert a.name == b.name or a.label != b.label
    dot = pk("graph", "--format=dot", "--limit=0", "--min-share=0").stdout
    labels = re.findall(r'n\d+ \[label="([^ ].*?)(?:\\n(?:self|cum|\(inlined)[^"]*)?" tooltip', dot)
    assert len(set(labels)) == len(labels) == dot.count("tooltip=")
    assert ">program<" in dot


def test_one_name_has_the_colour_of_each_file_that_it_is_in(pk, page):
    files = ["/srv/job.py", "/usr/lib/python3/dist-packages/numpy/__init__.py"]
    profile = {"type": "sampled", "name": "job", "unit": "none", "samples": [[0, 1]], "weights": [1]}
    frames = [{"name": "<module>", "file": file, "line": 1} for file in files]
    schema = "https://www.speedscope.app/file-format-schema.json"
    path = pk.write("a.json", json.dumps({"$schema": schema, "shared": {"frames": frames}, "profiles": [profile]}))
    graph = Flame(pk("flame", path).stdout)
    assert graph.captions.endswith("program libraries")
    assert [box.tooltip.split("\n")[-1] for box in graph.boxes[1:]] == files
    page.open(path)
    assert [page.colour(0.9, row) for row in (1, 2)] == [box.fill for box in graph.boxes[1:]]
