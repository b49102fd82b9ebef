"""The commands of docs/languages.md, run as printed, name the functions that each example program was given."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from addresses import output
from attaching import has_perf_events
from harness import BUILD, PROGRAMS, ROOT

SECTIONS = dict(part.split("\n", 1) for part in (ROOT / "docs" / "languages.md").read_text().split("\n## ")[1:])


def follow(pk, heading, suffix=None):
    """Runs a section's commands, and returns the output of each."""
    if suffix:
        shutil.copy(PROGRAMS / f"language_mill.{suffix}", pk.folder / f"app.{suffix}")
    env, printed = pk.env | {"PATH": f"{BUILD}:{os.environ['PATH']}"}, {}
    for command in "".join(re.findall(r"```sh\n(.*?)```", SECTIONS[heading], re.DOTALL)).splitlines():
        done = subprocess.run(
            command, shell=True, cwd=pk.folder, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        printed[command.removeprefix("profkit ")] = done.stdout
        if re.search("--perf-basic-prof|DumpPerfMap", command):
            Path(f"/tmp/perf-{int(done.stdout)}.map").unlink()
    return printed


def share(table, name):
    """The largest percentage of a row that has the name, other than its error."""
    rows = [line for line in table.splitlines() if name in line]
    return max((float(found) for row in rows for found in re.findall(r" ([\d.]+)%", row)), default=0)


def test_every_section_with_commands_is_followed():
    with_commands = [heading for heading, text in SECTIONS.items() if "```" in text]
    assert with_commands == ["C and C++", "Rust", "Go", "Python", "Node", "Java"]


def test_c_and_cxx(pk):
    printed = follow(pk, "C and C++", "cpp")
    assert share(printed["top --by=cpu"], "grind()") > 50 and share(printed["top --by=peak"], "fill_sacks") > 90


def test_rust(pk):
    printed = follow(pk, "Rust", "rs")
    assert share(printed["top --by=cpu"], "app::grind") > 50 and share(printed["top --by=peak"], "app::fill_sacks") > 90


def test_go(pk):
    printed = follow(pk, "Go", "go")
    assert share(printed["top --by=cpu"], "main.grind") > 40
    assert "touched of app" in printed["top --by=touched"]
    if has_perf_events("nothing"):
        assert share(printed["top --by=touched"], "main.fillSacks") > 40
    assert share(printed["top heap.pb.gz --by=live"], "main.fillSacks") > 70


def test_python(pk):
    printed = follow(pk, "Python", "py")
    assert share(printed["top --by=cpu --group=line"], "app.py:8") > 30
    assert share(printed["top --by=peak --group=line"], "app.py:12") > 60
    assert "fill_sacks" in (pk.folder / "memory.svg").read_text()


def test_node(pk):
    printed = follow(pk, "Node", "js")
    assert share(printed["top --by=cpu"], "grind") > 30
    assert share(printed["top --by=cpu --group=language"], "javascript") > 50
    assert share(printed["top --by=peak --sort=cum --limit=40"], "fillSacks") > 60
    assert share(printed["top app.heapprofile --by=live"], "labelSacks") > 40


def test_java(pk):
    output("javac", "-d", pk.folder, PROGRAMS / "LanguageMill.java")
    output("jar", "cfe", "app.jar", "LanguageMill", "LanguageMill.class", cwd=pk.folder)
    printed = follow(pk, "Java")
    assert share(printed["top --by=cpu"], "LanguageMill.grind") > 30
    assert share(printed["top app.jfr --by=bytes"], "LanguageMill.fillSacks") > 50
