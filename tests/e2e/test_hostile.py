"""Names that look like markup, and input at the limits, through every command."""

import csv
import gzip
import io
import json
import os
import re
import subprocess
import xml.etree.ElementTree as ElementTree

import pytest
from harness import PROFKIT, SANITIZED
from pprof_writer import message, number, pprof, varint

NAMES = [
    "red\x1b[31m\x07\x9b",
    "two\nlines\r",
    "=cmd|' /C calc'!A0",
    "@SUM(1,2)",
    "</script><img src=x onerror=alert(1)>",
    "]]>&amp\"'",
    "a|b`c`*d*[e](f)",
    "x') DROP TABLE pk_runs --",
    "\u202eevil",
    "%s%n",
    "caf\udce9",
]
TABLES = [
    ["top"],
    ["top", "--group=stack"],
    ["top", "--group=line,thread"],
    ["tree"],
    ["callers", "main"],
    ["list", "red"],
    ["info"],
    ["runs"],
    ["hist"],
    ["diff", "old", "new"],
    ["sql", "SELECT function, stack, labels FROM samples"],
]
PICTURES = [
    ["flame"],
    ["flame", "--base=old", "--group=thread"],
    ["timeline"],
    ["timeline", "--group=thread"],
    ["hist", "--format=svg"],
]


@pytest.fixture
def hostile(pk):
    for run, scale in (("old", 1), ("new", 3)):
        samples = [(f"main;{name}", [scale * 1000, 1], {"thread": name, "bytes": 64}) for name in NAMES]
        dump = pk.write("\x1b[1m<b>.pb", pprof([("inuse_space", "bytes"), (NAMES[0], NAMES[4])], samples))
        assert "\x1b" not in pk("import", f"--name={run}", "--as=series", dump, dump).stderr
    return pk


def test_json_has_the_names_unchanged_but_for_bad_bytes(hostile):
    assert set(hostile.top()["rows"]) == {"main", *NAMES[:-1], "caf\\xe9"}


@pytest.mark.parametrize("args", TABLES, ids=" ".join)
def test_names_stay_text_in_tables(hostile, args):
    def output(form, **env):
        done = hostile(*args, f"--format={form}", text=False, env=env)
        text = (done.stdout + done.stderr).decode()
        assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]", text) and "two\nlines" not in text
        return done.stdout.decode()

    output("text")
    output("text", COLUMNS="50")
    json.loads(output("json"))
    rows = list(csv.reader(io.StringIO(output("csv"))))
    assert len({len(row) for row in rows}) == 1
    assert not [cell for row in rows for cell in row if re.match(r"\s*([=@]|[+-][^\d])", cell)]
    outside_code = re.sub(r"(?<![\\`])(`+)(?!`).*?(?<!`)\1(?!`)", "", output("markdown"))
    assert "<img" not in outside_code and "[e](f)" not in outside_code and "a|b" not in output("markdown")


@pytest.mark.parametrize("args", PICTURES, ids=" ".join)
def test_names_stay_text_in_pictures(hostile, args):
    tags = {element.tag.split("}")[1] for element in ElementTree.fromstring(hostile(*args, text=False).stdout).iter()}
    assert "svg" in tags and "img" not in tags
    assert hostile(*args, "--format=png", text=False).stdout.startswith(b"\x89PNG")


def test_names_stay_text_in_errors(hostile):
    for args in (["callers", "e"], ["top", "--by=absent"], ["top", "\x1b[1m"]):
        assert "\x1b" not in hostile.refuses(*args)


@pytest.mark.parametrize(
    "args",
    [
        ["top"],
        ["top", "--group=stack", "--hide=f1"],
        ["tree", "--limit=0"],
        ["tree", "--inverted"],
        ["callers", "f1"],
        ["info"],
        ["flame"],
        ["flame", "--inverted"],
        ["flame", "--format=png"],
        ["flame", "--format=pdf"],
        ["flame", "--base=deep"],
        ["diff", "deep", "deep-2"],
        ["report"],
        ["export", "--format=pprof"],
        ["export", "--format=folded"],
        ["export", "--format=speedscope"],
        ["sql", "SELECT * FROM functions"],
    ],
    ids=" ".join,
)
def test_a_stack_100000_frames_deep_works(pk, args):
    stack = ";".join(f"f{i % 7}" for i in range(100_000))
    pk("import", pk.write("deep", f"{stack} 5\n"))
    pk("import", pk.write("deep", f"{stack} 50\n{stack};g 1\n"))
    assert pk(*args, text=False).stdout


def endless_line():
    return gzip.compress(b"main;f" * (12 << 20), 1)


def nested_gzip():
    return gzip.compress(gzip.compress(gzip.compress(gzip.compress(b"main 1\n"))))


def expanding_comments():
    return gzip.compress(b"main;f 1\n") + gzip.compress((b"#" * 1023 + b"\n") * (16 << 10)) * 400


def too_many_nodes():
    tail = gzip.compress(b";f" * 150_000 + b" 1\n")
    return b"".join(gzip.compress(b"root%d" % n) + tail for n in range(300))


def huge_record():
    return message(1, number(1, 1)) + varint(2 << 3 | 2) + varint(1 << 40) + bytes(100)


def refusal_within_a_gigabyte(pk, content):
    child = subprocess.Popen(
        [PROFKIT, "import", pk.write("big", content)], cwd=pk.folder, env=pk.env, stderr=subprocess.PIPE
    )
    words = child.stderr.read()
    _, status, usage = os.wait4(child.pid, 0)
    assert os.waitstatus_to_exitcode(status) == 2, words
    assert SANITIZED or usage.ru_maxrss < 10**6
    assert not pk.store.exists()
    return words.decode()


@pytest.mark.parametrize("make", [endless_line, nested_gzip, expanding_comments, too_many_nodes, huge_record])
def test_input_past_a_limit_is_refused_within_a_gigabyte(pk, make):
    assert "limit" in refusal_within_a_gigabyte(pk, make())


@pytest.mark.parametrize(
    "what, line, most",
    [
        ("strings", b"s\n", 8 << 20),
        ("frames", b"i 0 0 1\n", 8 << 20),
        ("stack nodes", b"t 0 0\n", 32 << 20),
        ("allocation classes", b"a 8 0\n", 16 << 20),
    ],
    ids=["strings", "frames", "nodes", "classes"],
)
def test_repeated_heaptrack_definitions_count_towards_a_limit(pk, what, line, most):
    if SANITIZED and what != "strings":
        pytest.skip("tens of millions of lines take a minute under a sanitizer")
    content = gzip.compress(b"v 10400 2\ns f\n" + line) + gzip.compress(line * 2**20, 1) * (most >> 20)
    assert f"more than {most} {what}, which is the limit" in refusal_within_a_gigabyte(pk, content)
