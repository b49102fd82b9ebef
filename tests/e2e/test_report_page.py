"""Using the HTML report: the mouse, the keyboard, the history, and names that look like markup."""

import pytest
from browser import browser  # noqa: F401
from recording import program
from report_page import page  # noqa: F401
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.select import Select

# ruff: noqa: F811

STACKS = "main;parse;lex 30\nmain;parse 20\nmain;render;draw 40\nmain;render;lex 10\n"
MATCH, INK = "#e066e0", "#1a1a1a"


@pytest.fixture
def small(pk, page):
    page.open(pk.write("small.folded", STACKS))
    return page


@pytest.fixture
def timed(pk, page):
    pk("record", "--heap=exact", "--", program("report_phases.c", "phases"))
    page.open("--by=live")
    return page


def test_the_header_shows_the_tags_as_text(pk, page):
    pk("import", pk.write("small.folded", STACKS), "--tag=commit=<b>1</b>")
    page.open()
    assert "commit=<b>1</b>" in page.find("#tags").text


def test_views_that_the_run_cannot_feed_are_left_out(small):
    for selector in ("#timeline-panel", "#histograms", "#thread-control", "#group-control", "#verdict", "#views"):
        assert not small.find(selector).is_displayed(), selector


def test_a_click_zooms_and_selects_and_the_history_follows(small):
    small.click_box(0.25, 2)
    assert small.find("#flame-status").text == "parse: 50, 50.0%"
    assert small.texts("[aria-selected=true] .name") == ["parse"]
    assert (small.texts("#callers .name"), small.texts("#callees .name")) == (["main"], ["lex"])
    small.click_box(0.55, 3)
    assert small.find("#flame-status").text == "lex: 30, 30.0%"
    small.driver.back()
    small.wait(lambda: small.find("#flame-status").text.startswith("parse"))
    small.driver.forward()
    small.wait(lambda: small.find("#flame-status").text.startswith("lex"))
    link = small.driver.current_url
    small.driver.get("about:blank")
    small.driver.get(link)
    small.wait_until_shown()
    assert small.find("#flame-status").text == "lex: 30, 30.0%"


def test_inverted_merges_from_the_leaves(small):
    small.click("#inverted")
    small.click_box(0.6, 1)
    assert small.find("#flame-status").text == "lex: 40, 40.0%"
    small.click_box(0.9, 2)
    assert small.find("#flame-status").text == "render: 10, 10.0%"


def test_a_selected_row_is_marked_in_the_flame_graph(small):
    small.go(theme="light")
    assert small.colour(0.7, 3, down=1) != INK
    small.click("#row-0")
    assert small.state()["select"] == "draw"
    assert small.colour(0.7, 3, down=1) == INK
    small.click("#callers button")
    assert small.texts("[aria-selected=true] .name") == ["render"]


def test_colours_are_those_of_the_svg(pk, small):
    svg = pk("flame", "small.folded").stdout
    for share, row in ((0.4, 1), (0.4, 2), (0.9, 2), (0.2, 3), (0.8, 3)):
        assert f'"{small.colour(share, row)}"' in svg


def test_search(small):
    small.keys("/", "le.|dra")
    assert small.find("#matched").text == "Matched: 80, 80.0%"
    assert list(small.rows()) == ["draw", "lex"]
    assert small.colour(0.2, 3) == MATCH != small.colour(0.2, 2)
    small.keys("(")
    assert small.rows() == {}
    small.keys(Keys.ESCAPE)
    assert len(small.rows()) == 5
    assert small.colour(0.2, 3) != MATCH


def test_a_search_is_one_step_in_the_history(small):
    small.keys("/", "l")
    small.wait(lambda: small.state() == {"search": "l"})
    small.keys("ex")
    small.click("#inverted")
    assert small.state() == {"search": "lex", "inverted": "1"}
    for state, rows in (({"search": "lex"}, 1), ({}, 5)):
        small.driver.back()
        assert small.state() == state
        small.wait(lambda rows=rows: len(small.rows()) == rows)


def test_sorting(small):
    assert list(small.rows()) == ["draw", "lex", "parse", "main", "render"]
    small.click("#table-head > :nth-child(4) button")
    assert list(small.rows()) == ["main", "parse", "render", "draw", "lex"]
    small.keys(Keys.ENTER)
    assert list(small.rows()) == ["draw", "lex", "parse", "render", "main"]


def test_the_keyboard_reaches_boxes_and_rows(small):
    small.find("#flame").send_keys(Keys.DOWN, Keys.DOWN, Keys.RIGHT, Keys.ENTER)
    assert small.find("#flame-status").text == "render: 50, 50.0%"
    small.keys(Keys.ESCAPE, Keys.ESCAPE)
    assert small.state() == {}
    small.find("#table").send_keys(Keys.DOWN, Keys.DOWN)
    assert small.state() == {"select": "lex"}


def test_dragging_narrows_to_a_window(timed):
    canvas = timed.centred("#timeline")
    drag = ActionChains(timed.driver, duration=0).move_to_element_with_offset(canvas, -300, 20).click_and_hold()
    drag.move_by_offset(400, 0).release().perform()
    edges = timed.time()["edges"]
    first, last = map(int, timed.state()["window"].split("-"))
    assert (last - first) / len(edges) == pytest.approx(400 / canvas.size["width"], abs=0.05)
    timed.assert_equals_top("--by=live", f"--to={edges[last]}ns")
    canvas.send_keys(Keys.RIGHT)
    assert int(timed.state()["window"].split("-")[0]) > first
    timed.click("#chips button")
    timed.assert_equals_top("--by=live")


def test_the_peak_shows_who_held_it(timed):
    timed.click("#peak")
    name, row = next(iter(timed.rows().items()))
    assert (name, row["self"]) == ("spike", 5_000_000)
    timed.assert_equals_top("--by=peak")


def test_controls(timed):
    timed.click("[data-measure=allocs]")
    Select(timed.find("#group")).select_by_value("size")
    thread = timed.texts("#thread option")[2]
    Select(timed.find("#thread")).select_by_value(thread)
    timed.assert_equals_top("--by=allocs", "--group=size", f"--thread={thread}")
    theme = timed.find("html").get_attribute("data-theme")
    timed.click("#theme")
    assert {theme, timed.find("html").get_attribute("data-theme")} == {"light", "dark"}


def test_back_leaves_the_theme_alone(small):
    small.click("#inverted")
    small.click("#theme")
    theme = small.find("html").get_attribute("data-theme")
    small.driver.back()
    small.wait(lambda: "inverted" not in small.state())
    assert small.find("html").get_attribute("data-theme") == theme


def test_sorting_keeps_the_selected_row_in_sight(pk, page):
    page.open(pk.write("a.folded", "".join(f"main;f{i} {i}\n" for i in range(1, 200))))
    page.click("#row-0")
    page.click("#table-head > :nth-child(2) button")
    assert page.texts("[aria-selected=true] .name") == ["f199"]


def test_a_choice_leaves_nothing_hidden_behind(timed):
    timed.go(search="nothing", window="3-9")
    timed.click("[data-measure=leaked]")
    assert timed.state() == {"by": "leaked", "search": "nothing"}
    timed.click("#findings button")
    assert timed.texts("[aria-selected=true] .name") == [timed.state()["select"]]


def test_a_narrow_window_needs_no_sideways_scrolling(timed):
    timed.driver.narrow(390)
    try:
        timed.go(by="bytes")
        assert timed.run("return document.documentElement.scrollWidth <= innerWidth && innerWidth <= 500")
    finally:
        timed.driver.narrow()


def test_a_link_that_makes_no_sense_shows_the_default(timed):
    timed.go(by="x", group="y", thread="z", window="9-99999", zoom="1.x.7", sort="q", select="nobody")
    timed.assert_equals_top("--by=live")


def test_names_stay_text(pk, page):
    names = ["</script><script>document.title='x'</script>", "<img src=x onerror=alert(1)>", "/*SCRIPTS*/", "__proto__"]
    path = pk.write("<b>.folded", "".join(f"main;{name} 5\n" for name in names))
    for base in ((), ("--base", pk.write("base.folded", "main 1\n"))):
        page.open(path, *base)
        assert set(page.rows()) == {"main", *names}
        page.go(select=names[0])
        assert page.find("#neighbours h2").text == names[0]
        assert page.driver.title.endswith("<b>.folded · profkit")
        assert page.run("return document.querySelectorAll('img, main script').length") == 0


def test_filters_that_leave_nothing(pk, page):
    page.open(pk.write("small.folded", STACKS), "--focus=nothing")
    assert (page.total(), page.rows()) == (0, {})
    assert "No stack passes the filters" in page.find("#notes").text


def test_refusals(pk):
    path = pk.write("small.folded", STACKS)
    assert "has no measure 'cpu'" in pk.refuses("report", path, "--by=cpu")
    assert "a single group" in pk.refuses("report", path, "--group=stack")
    assert "add --base" in pk.refuses("report", path, "--normalize")
    assert "at least 10" in pk.refuses("report", path, "--max-nodes=1")
