"""The HTML report's transforms, source, lanes, kinds and tiles. Each view is held to the command line that it gives."""

import random

import pytest
from browser import browser  # noqa: F401
from harness import FIXTURES, PROGRAMS
from pictures import Flame
from pprof_writer import pprof
from recording import program
from report_page import page  # noqa: F401
from selenium.webdriver import ActionChains, Keys

# ruff: noqa: F811

SHOP = FIXTURES / "languages" / "shop.pb.gz"
READ_SOURCE = """return [...document.querySelectorAll('.listing .source-line')].map(
  ({children: [self, cum, line, text]}) =>
    [Number(line.textContent), Number(self.title), Number(cum.title), text.textContent])"""


def test_transforms_give_the_stacks_of_the_command_line(pk, page):
    rng = random.Random(3)
    names = ["a", "ab", "b(int)", "c.d", "e's", "f"]
    stacks = "".join(f"{';'.join(rng.choices(names, k=rng.randint(1, 9)))} {rng.randint(1, 99)}\n" for _ in range(200))
    page.open(pk.write("r 1.folded", stacks), "--hide=f")
    for _ in range(8):
        chosen = {
            option: rng.sample(names, rng.randint(0, 1 + (option == "hide"))) for option in ("root", "prune", "hide")
        }
        page.go(**chosen, collapse=rng.choice([[], "recursion"]))
        page.assert_equals_its_command()


def test_the_menu_of_a_frame(pk, page):
    page.open(pk.write("a.folded", "main;parse;lex 30\nmain;parse;parse 20\nmain;draw 50\n"))
    ActionChains(page.driver, duration=0).context_click(page.centred("#row-2")).perform()
    page.choose("Root here")
    assert {name: row["cum"] for name, row in page.rows().items()} == {"[other]": 50, "lex": 30, "parse": 50}
    page.find("#flame").send_keys(Keys.DOWN, Keys.RIGHT, "m")
    page.keys(Keys.DOWN, Keys.ENTER)
    assert page.command()[2:] == ["--by=samples", "--root=^parse$", "--prune=^parse$"]
    assert page.rows()["parse"]["self"] == 50
    page.click("#chips button")
    assert page.state() == {"prune": "parse"}


def test_a_library_collapses_into_its_first_frame(pk, page):
    page.open(SHOP)
    before = page.rows()
    page.go(select=next(name for name in before if name.startswith("std::")))
    page.click("#open-menu")
    page.choose("Collapse package std")
    assert len(page.assert_equals_its_command()["rows"]) < len(before) / 2
    for group in ("line", "module"):
        page.go(group=group, collapse=["module:libc.so.6", "package:std", "recursion"])
        page.assert_equals_its_command()
    assert "has no such module" in pk.refuses("top", SHOP, "--collapse=module:libnone.so")


def test_source_is_in_the_file_only_if_asked_for(pk, page):
    pk("record", "--heap=exact", "--", program("report_phases.c", "phases"))
    for options in ((), ("--source",)):
        page.open("--by=bytes", *options)
        page.go(select="main")
        lines = pk.json(*page.command("list"))["rows"]
        expected = [[line["line"], line["self"], line["cum"], line["source"] if options else ""] for line in lines]
        assert page.run(READ_SOURCE) == [line for line in expected if options or line[2]]
        data = page.driver.execute_async_script("loadProfile().then(p => arguments[0](JSON.stringify(p.data)))")
        assert ("    spike();" in data) == bool(options)
    assert "add --source" in pk.refuses("report", f"--source-dir={PROGRAMS}")


def test_samples_without_a_clock_have_lanes(pk, page):
    names = ["early"] * 50 + ["late"] * 50
    text = "".join(
        f"{name} 7/{len(name)} {10 + i / 100:.6f}: cycles:\n\t1000 work+0x1 (/bin/job)\n\n"
        for i, name in enumerate(names)
    )
    page.open(pk.write("perf.txt", text))
    assert page.texts("#lane-names button") == ["early (5)", "late (4)"]
    colours = page.run(
        """const canvas = document.getElementById('lanes-canvas'), pen = canvas.getContext('2d');
           return [0.4, 0.9].map(y => [0.35, 0.85].map(
             x => pen.getImageData(x * canvas.width, y * canvas.height, 1, 1).data.join()))"""
    )
    assert colours[0][0] == colours[1][1] != colours[0][1] == colours[1][0]
    assert page.texts("#lanes-legend > *")[0] == "running"


def test_a_wrappers_short_processes_have_the_last_lanes(pk, page):
    pids = [1, 2] + [3] * 60 + [4] * 30
    text = "".join(
        f"job {pid}/{pid} {10 + i / 100:.6f}: cycles:\n\t1000 work+0x1 (/bin/job)\n\n" for i, pid in enumerate(pids)
    )
    page.open(pk.write("perf.txt", text))
    assert page.texts("#lane-names button") == ["3", "4", "1", "2"]


def test_lanes_and_kinds_lead_to_their_answers(pk, page):
    pk("record", "--name=bank", "--cpu", "--wall", "--locks", "--heap", "--", program("report_threads.c", "bank"))
    pk("tag", "bank", "commit=c0ffee")
    page.open("--by=cpu", "--title=Slow <tellers>")
    assert (page.texts("h1"), page.texts("#tags code")) == (["Slow <tellers>"], ["commit=c0ffee"])
    assert page.texts("#measures h3") == ["time", "waiting", "memory"]
    assert {"running", "lock", "sleep"} <= set(page.texts("#lanes-legend > *"))
    lanes = page.texts("#lane-names button")
    assert len(lanes) == 6
    dozer = next(index for index, name in enumerate(lanes) if name.startswith("dozer"))
    canvas = page.centred("#lanes-canvas")
    y = (dozer + 0.5 - len(lanes) / 2) * canvas.size["height"] / len(lanes)
    drag = (
        ActionChains(page.driver, duration=0)
        .move_to_element_with_offset(canvas, 168 - canvas.size["width"] // 2, int(y))
        .click_and_hold()
    )
    drag.move_by_offset(1100, 0).release().perform()
    assert "doze" in page.assert_equals_its_command(tolerance=1)["rows"]
    assert (page.state()["by"], page.state()["thread"]) == ("wall", lanes[dozer])
    page.go(by="cpu", process=page.texts("#process option")[1])
    assert 0 < page.assert_equals_its_command()["total"] < pk.top("--by=cpu")["total"]

    for measure, group in (("wall", "wait"), ("lock-wait", "lock"), ("lock-blame", "lock"), ("resident", "memory")):
        page.go(by=measure)
        page.click("#split .legend button")
        rows = page.assert_equals_top(f"--by={measure}", f"--group={group}", tolerance=1)["rows"]
        assert rows[page.state()["select"]]["self"] == max(row["self"] for row in rows.values())
    count = len(page.time()["edges"]) - 1
    for measure in ("mapped", "lock-blame"):
        page.go(by=measure, window=f"{count // 9}-{count * 3 // 4}")
        page.assert_equals_its_command(tolerance=1)
    # Of two moments that are equally high, the page and `top` may take different ones.
    page.go(by="resident", window=f"{count // 9}-{count * 3 // 4}")
    assert page.total() == pytest.approx(pk.json(*page.command())["total"], abs=1)


def test_one_thread_is_never_drawn_over_100_percent(pk, page):
    pk("record", "--cpu", "--heap=exact", "--", program("report_threads.c", "bank"))
    page.open("--by=cpu")
    page.go(thread=next(name for name in page.texts("#thread option") if name.startswith("teller-1")))
    assert 0 < float(page.find("#peak").text.removeprefix("peak ").removesuffix("%")) <= 100


def test_the_peak_of_a_selection_can_be_clicked(pk, page):
    pk("record", "--heap=exact", "--", program("report_phases.c", "phases"))
    page.open("--by=live", "--focus=churn")
    page.click("#peak")
    assert page.assert_equals_its_command()["rows"]["churn"]["self"] > 0


def test_tiles_that_say_nothing_are_put_away(pk, page):
    page.open(pk.write("a.pb", pprof([("bytes", "bytes"), ("hits", "count"), ("misses", "count")], [("f", [8, 3, 0])])))
    assert [page.find(f"[data-measure={name}]").is_displayed() for name in ("hits", "misses")] == [True, False]
    page.click("#more-measures")
    page.click("[data-measure=misses]")
    assert page.total() == 0


@pytest.mark.parametrize(("scale", "weight"), [("--per=1,4", 150), ("--normalize", 300)])
def test_a_scaled_comparison_scales_every_figure(pk, page, scale, weight):
    base, new = pk.write("a.folded", "main;f 100\nmain;g 300\n"), pk.write("b.folded", "main;f 600\nmain;g 200\n")
    page.open(new, "--base", base, scale)
    page.go(select="f", search="f")
    assert page.rows()["f"]["new_self"] == weight
    assert page.texts("#callers .number") == [str(weight)]
    assert page.find("#matched").text.endswith(f": {weight}, 75.0%")


def test_the_picture_of_a_change_agrees_with_its_verdict(pk, page):
    for name in ("v1", "v2"):
        pk(
            "import",
            f"--name={name}",
            "--as=repeats",
            *sorted((FIXTURES / "cases" / "go-regression").glob(f"{name}-*.gz")),
        )
    assert "significant" in Flame(pk("flame", "v2", "--base=v1").stdout)["main.validSKU"].tooltip
    page.open("v2", "--base=v1")
    assert page.texts("#row-0[aria-selected=true] .code") == ["main.validSKU"]
    page.click_box(0.4, 5)
    assert page.find("#flame-status").text == "main.validSKU: 10.0 ms → 237 ms, +227 ms"


def test_a_comparison_narrows_to_a_label(pk, page):
    def run(name, weight):
        samples = [("main;f", [weight], {"thread": "io"}), ("main;g", [50], {"thread": "ui"})]
        return pk.write(name, pprof([("hits", "count")], samples))

    page.open(run("b.pb", 30), "--base", run("a.pb", 10), "--group=thread")
    page.go(select="io")
    assert page.find("#flame-status").text == "io: 10 → 30, +20"


def test_only_so_many_label_keys_become_groups(pk, page):
    path = pk.write("a.pb", pprof([("hits", "count")], [("f", [1], {f"k{i}": "v"}) for i in range(60)]))
    page.open(path, "--group=label:k59")
    assert sum(name.startswith("label:") for name in page.texts("#group option")) == 51
    assert "first 50 of 60 label keys" in page.find("#notes").text
