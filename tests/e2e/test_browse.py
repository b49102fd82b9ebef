"""The terminal browser, in a real terminal. Figures are those of the profiles written here."""

import os
import re
import signal
import subprocess
import unicodedata

import pytest
from harness import PROFKIT, PROGRAMS, compile_program
from memtrace_writer import Trace, at
from pprof_writer import pprof
from terminal import Terminal

SHOP = [
    ("main;parse;lex", [500, 1], {"thread": "reader"}),
    ("main;parse", [50, 1], {"thread": "reader"}),
    ("main;emit;write", [300, 7], {"thread": "writer"}),
    ("main;emit;lex", [150, 1], {"thread": "writer"}),
]
MEASURES = [("samples", "count"), ("retries", "count")]


@pytest.fixture
def terminal(pk):
    opened = Terminal(pk.folder, pk.env | {"P": str(PROFKIT)})
    yield opened
    opened.close()


def browse(terminal, args):
    terminal.type(f'$P browse {args}; echo "status $?."')
    terminal.wait("1 Table", "q quit")


def leave(terminal):
    terminal.keys("q")
    terminal.wait("status 0.")


@pytest.fixture
def shop(pk, terminal):
    pk.write("shop.pb", pprof(MEASURES, SHOP))
    browse(terminal, "./shop.pb --by=samples")
    yield terminal
    leave(terminal)


def test_each_pane_has_the_profiles_figures(shop):
    shop.wait("650 65.0% 650 65.0% lex", "300 30.0% 300 30.0% write", "50 5.0% 550 55.0% parse")
    shop.keys("Enter")
    shop.wait("Called by\n500 50.0% parse\n150 15.0% emit\n650 65.0% 650 65.0% lex")
    shop.keys("k", "Enter")
    shop.wait("450 45.0% main", "Calls\n300 30.0% write\n150 15.0% lex")
    shop.keys("2")
    shop.wait("550 55.0% - parse\n500 50.0% 500 50.0% lex\n0 0.0% 450 45.0% - emit")
    shop.wait_chosen("emit")
    shop.keys("Left")
    shop.wait("+ emit", that=lambda lines: "write" not in "".join(lines))
    shop.keys("3")
    shop.wait("650 65.0% - lex\n500 50.0% - parse")
    shop.keys("4")
    lines = shop.wait("450 (45.0%) emit")
    assert next(line for line in lines if "▏parse" in line).index("▏emit") == 44
    shop.keys("Down", "Enter")
    shop.wait("300 (30.0%) write", that=lambda lines: "parse" not in "".join(lines))


def test_filters_apply_and_are_undone(shop):
    shop.keys("/", "emit", "Enter")
    shop.wait_chosen("emit")
    shop.keys("f")
    shop.wait("--focus=^emit$", "300 66.7% 300 66.7% write")
    shop.keys("x")
    shop.wait("--hide=^write$", "300 66.7% 450 100.0% emit")
    shop.keys("u", "BSpace")
    shop.wait("650 65.0% lex")
    shop.wait_chosen("emit")
    shop.keys("i")
    shop.wait("500 90.9% lex")
    shop.keys("c", "s")
    shop.wait("by cum\n0 0.0% 1,000 100.0% main")
    shop.keys("/", "absent", "Enter")
    shop.wait("nothing here has 'absent'")


def test_measure_group_and_thread_are_chosen_from_lists(shop):
    shop.keys("m", "j", "Enter")
    shop.wait("7 70.0% 7 70.0% write")
    shop.keys("t")
    shop.wait("(all threads)\nwriter\nreader")
    shop.keys("G", "Enter")
    shop.wait("--thread=reader", "1 50.0% 2 100.0% parse")
    shop.keys("u", "r")
    row = [line.strip() for line in shop.wait("Group", "thread")].index("thread")
    shop.mouse(row, 3)
    shop.wait("8 80.0% 8 80.0% writer")
    shop.keys("Enter")
    shop.wait("7 87.5% 7 87.5% write")


def test_the_mouse_chooses_and_opens(shop):
    row = next(i for i, line in enumerate(shop.wait("write")) if line.endswith("write"))
    shop.mouse(row, 40)
    shop.wait_chosen("write")
    shop.mouse(row, 40)
    shop.wait("Called by\n300 30.0% emit")
    shop.mouse(0, 14)
    shop.wait("calls, from the root")


def test_a_resize_is_followed(shop):
    for columns, rows in ((20, 5), (1, 1), (132, 40)):
        shop.tmux("resize-window", "-x", columns, "-y", rows)
        shop.keys("4", "j", "2", "G", "1")
    shop.wait("650 65.0% lex", that=lambda lines: len(lines) == 40 and "q quit" in lines[-1])


def test_a_base_shows_changes(pk, terminal):
    pk.write("a.folded", "main;parse 5000\nmain;emit 3000\n")
    pk.write("b.folded", "main;parse 5000\nmain;emit 9000\n")
    browse(terminal, "./b.folded --base=./a.folded --assume=counts")
    terminal.wait("Regressed", "9,000 +6,000 9,000 +6,000 ! emit")
    terminal.keys("2")
    terminal.wait("14,000 +6,000 - main")
    leave(terminal)


def test_callers_and_source_show_changes_too(pk, terminal):
    pk.write("app.py", "".join(f"statement {number}\n" for number in range(1, 20)))
    pk.write("a.folded", "main (app.py:1);emit (app.py:5) 3000\nmain (app.py:1);emit (app.py:7) 800\n")
    pk.write("b.folded", "main (app.py:3);emit (app.py:7) 9000\nmain (app.py:3);emit (app.py:9) 800\n")
    browse(terminal, "./b.folded --base=./a.folded --assume=counts")
    terminal.wait("! emit")
    terminal.keys("5")
    terminal.wait("Called by", "9,800 +6,000 ! main")
    terminal.keys("6")
    terminal.wait("9,000 +6,000 9,000 +6,000 ! 7 statement 7", "800 0 800 0 9 statement 9")
    leave(terminal)


def test_the_strip_chooses_a_window_or_the_peak(pk, terminal):
    trace = Trace(rate=1)  # so that a sample is one word
    main = trace.domains[0]
    main.alloc(1, [at("early")], words=9, samples=10)
    main.collect(5_000_000, main.alloc(4_000_000, [at("burst")], words=69, samples=70))
    main.alloc(8_000_000, [at("late")], words=2, samples=3)
    pk.write("t.ctf", trace.finish())
    browse(terminal, "./t.ctf --by=live")
    terminal.wait("80 B 76.9% early")
    terminal.keys("p")
    terminal.wait("--at=peak", "560 B 87.5% burst")
    leave(terminal)
    terminal.type("clear")
    browse(terminal, "./t.ctf --by=bytes")
    terminal.mouse(3, 60, 79)
    terminal.wait("--from=", "24 B 100.0% late")
    terminal.keys("w", "g", "Space", "Right", "Right", "Enter")
    terminal.wait("--from=0s", "80 B 100.0% early")
    leave(terminal)


def test_wide_and_hostile_names_keep_the_layout_without_colour(pk, terminal):
    names = ["計算" * 40, "red\x1b[31m\x1b[2J\x07", "two\nlines", "%s%n", "operator()(int*) [clone .cold]"]
    pk.write("n.pb", pprof(MEASURES[:1], [(f"main;{name}", [50 - i], {}) for i, name in enumerate(names)]))
    terminal.type("export NO_COLOR=1")
    browse(terminal, "./n.pb")
    lines = terminal.wait("計算", "%s%n", "[31m")
    first = next(i for i, line in enumerate(lines) if "計算" in line)
    assert [line.split()[0] for line in lines[first : first + 5]] == ["50", "49", "48", "47", "46"]
    assert 76 <= sum(1 + (unicodedata.east_asian_width(c) == "W") for c in lines[first]) <= 80
    assert not re.search(r"\x1b\[[34][0-7]m", "".join(terminal.lines("-e")))
    terminal.type("/" + names[4])
    terminal.keys("f")
    terminal.wait("46 100.0% 46 100.0% operator()")
    leave(terminal)


@pytest.mark.parametrize("ending", ["q", "C-c", signal.SIGTERM, signal.SIGHUP, "error"])
def test_the_terminal_is_left_as_it_was(pk, terminal, ending):
    pk.write("p.folded", "main;work 1\n")
    by = "--by=absent" if ending == "error" else ""
    pk.write(
        "run", f"trap : INT\nstty -g >before\nsh -c 'echo $$ >pid; exec $P browse ./p.folded {by}'\nstty -g >after\n"
    )
    terminal.type("dash run; echo back$?")
    if ending != "error":
        terminal.wait("q quit")
        assert terminal.state("alternate_on") == terminal.state("mouse_any_flag") == "1"
    if isinstance(ending, signal.Signals):
        os.kill(int((pk.folder / "pid").read_text()), ending)
    elif ending != "error":
        terminal.keys(ending)
    terminal.wait("dash run", "absent" if ending == "error" else "", that=lambda lines: "back0" in "".join(lines))
    assert (pk.folder / "after").read_text() == (pk.folder / "before").read_text()
    assert [terminal.state(name) for name in ("alternate_on", "mouse_any_flag", "cursor_flag")] == ["0", "0", "1"]


def test_a_recording_is_followed_while_it_is_written(pk, terminal):
    program = compile_program(PROGRAMS / "browse_steps.c", pk.folder / "steps")
    command = [PROFKIT, "record", "--heap=exact", "-o", "live.pkp", "--", program]
    with subprocess.Popen(command, cwd=pk.folder, env=pk.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as record:
        assert record.stdout.read(1) == b"."
        browse(terminal, "./live.pkp --by=bytes")
        terminal.wait("1.00 MiB 100.0% first_step")
        record.stdin.write(b".")
        record.stdin.flush()
        terminal.wait("3.00 MiB 75.0% second_step")
        terminal.keys("/", "second", "Enter", "a")
        terminal.wait("3.00 MiB 3.00 MiB", "kept[1] = malloc(3 << 20);")
    leave(terminal)


def test_off_a_terminal_it_says_what_to_use(pk):
    assert "profkit top" in pk.refuses("browse", pk.write("p.folded", "main 1\n"))
