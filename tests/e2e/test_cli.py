import os
import pty
import re
import resource
import shlex
import subprocess

import pytest
from harness import FIXTURES, PROFKIT

RECURSION = FIXTURES / "cases/recursion.folded"
COMMANDS = """import record runs info rm sql top tree callers list flame timeline hist diff compare report export
    generate""".split()


def on_terminal(pk, *args, env=None):
    reader, writer = pty.openpty()
    done = subprocess.run(
        [PROFKIT, *args], cwd=pk.folder, env=pk.env | {"TERM": "xterm"} | (env or {}), stdout=writer, stderr=writer
    )
    return done.returncode, os.read(reader, 65536).decode()


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_examples_whose_options_exist(pk, command):
    assert re.search(rf"^  {command} ", pk("--help").stdout, re.M)
    text = pk(command, "--help").stdout
    assert text == pk("help", command).stdout
    examples = re.findall(rf"^  (?:.*\| )?profkit ({command}\b.*)", text.split("Examples:")[1], re.M)
    assert examples
    for example in examples:
        pk(command, "--help", *shlex.split(example.split(" | ")[0], comments=True)[1:])


@pytest.mark.parametrize(
    "args, hint",
    [
        (["tpo"], "Did you mean 'top'?"),
        (["flamegraph"], "Did you mean 'flame'?"),
        (["top", "--limt=3"], "Did you mean --limit?"),
        (["top", "-focus=x"], "Did you mean --focus?"),
        (["top", "-output=x"], "Did you mean --output?"),
        (["top", "--limit=many"], "whole number"),
        (["top", "--limit"], "needs a value"),
        (["top", "--sort=name"], "self|cum"),
        (["top", "--json=yes"], "takes no value"),
        (["top", RECURSION, "-o", "top.png"], "not png"),
        (["flame", RECURSION, "-o", "out.jpg"], "svg|png|pdf"),
        (["top", "a", "b"], "Usage: profkit top [RUN]"),
        (["timeline", "-", "--base=-"], "only one of the two runs"),
        (["import"], "missing"),
        (["import", "absent.pb.gz"], "absent.pb.gz: cannot open: No such file"),
        ([], "Commands:"),
    ],
)
def test_a_slip_gets_a_hint(pk, args, hint):
    assert hint in pk.refuses(*args)


@pytest.mark.parametrize("command, hz", [(["record", "true"], 100), (["compare", "--repeat=1", "true", "true"], 1000)])
def test_commands_that_record_list_what_applies_to_them(pk, command, hz):
    text = pk(command[0], "--help").stdout
    assert f"CPU time, {hz} times a second" in text and "--binary" in text
    assert ("--type" in text) == ("--measure" in text) == ("{profile}" in text) == (command[0] == "compare")
    pk(command[0], "--type=folded", "--measure=bytes", *command[1:])
    assert {run["format"] for run in pk.json("runs")["runs"]} == {"pkp"}


def test_version_names_the_libraries(pk):
    assert re.match(
        r"profkit \d+\.\d+\.\d+\nSQLite 3\.\d+.*Cairo 1\..*zlib 1\..*libdwarf \d", pk("--version").stdout, re.S
    )


def test_colour_is_for_terminals_that_want_it(pk):
    assert "\x1b[" in on_terminal(pk, "top", RECURSION)[1]
    assert "\x1b" not in on_terminal(pk, "top", RECURSION, env={"NO_COLOR": "1"})[1]
    assert "\x1b" not in pk("top", RECURSION).stdout


def test_only_text_is_fitted_to_the_width(pk):
    name = "a_function_with_a_name_that_is_longer_than_half_the_screen"
    runs = [pk.write(f"{weight}.folded", f"main;{name} {weight}\n") for weight in (1, 9)]
    narrow = {"COLUMNS": "40"}
    assert name not in pk("diff", *runs, env=narrow).stdout
    assert pk("diff", *runs, "--format=markdown", env=narrow).stdout == pk("diff", *runs, "--format=markdown").stdout


def test_a_picture_is_not_dumped_on_a_terminal(pk):
    status, text = on_terminal(pk, "flame", RECURSION)
    assert status == 2 and "-o flame.svg" in text


def test_a_failed_write_to_stdout_is_an_error(pk):
    with open("/dev/full", "w") as full:
        done = subprocess.run([PROFKIT, "top", RECURSION], stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 2 and "No space left" in done.stderr


@pytest.mark.parametrize("trap", ["", "trap '' PIPE;"])
def test_head_is_quiet(pk, trap):
    pk.write("wide", "".join(f"main;function{i} 1\n" for i in range(20_000)))
    script = f'{trap} "$0" top wide --limit=0 | head -n 1'
    done = subprocess.run(["sh", "-c", script, PROFKIT], cwd=pk.folder, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("samples of wide: 20,000\n", "")


def test_the_output_never_replaces_the_store(pk):
    pk("import", RECURSION)
    assert "is the store" in pk.refuses("top", "-o", pk.store)
    assert "is the store" in pk.refuses("record", "-o", pk.store, "true")
    assert pk.top()["total"] == 20


def test_a_failed_command_leaves_the_old_output_file(pk):
    old = pk.write("out.svg", "good")
    pk.refuses("flame", "absent", "-o", old)
    message = pk.refuses(
        "flame", RECURSION, "-o", old, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))
    )
    assert "out.svg" in message
    assert (old.read_text(), os.listdir(pk.folder)) == ("good", ["out.svg"])
    pk("flame", RECURSION, "-o", old)
    assert "</svg>" in old.read_text() and os.listdir(pk.folder) == ["out.svg"]
