"""The flame graph's script, driven in Chromium and Firefox."""

import pytest
from browser import browser  # noqa: F401
from harness import FIXTURES
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

LONG = "store::Table<store::Row<int>>::insert_or_replace(store::Row<int> const&)"
STACKS = f"""main;parse;walk;walk 20
main;parse;{LONG} 2
main;parse 3
main;render;walk 15
main;render;<img src=x onerror=alert(1)> (1) 60
"""


class Page:
    def __init__(self, pk, driver):
        self.pk, self.driver = pk, driver

    def open(self, *args):
        self.pk("flame", *args, "-o", "flame.svg")
        self.driver.open(self.pk.folder / "flame.svg")

    def box(self, name):
        path = f"//*[local-name()='title' and starts-with(., '{name} (')]/.."
        return self.driver.find_element(By.XPATH, path)

    def click(self, name):
        rectangle = self.box(name).find_element(By.CSS_SELECTOR, "rect")
        ActionChains(self.driver, duration=0).click(rectangle).perform()

    def width(self, name):
        return float(self.box(name).find_element(By.CSS_SELECTOR, "rect").get_attribute("width"))

    def label(self, name):
        return "".join(text.text for text in self.box(name).find_elements(By.CSS_SELECTOR, "text"))

    def control(self, name):
        return self.driver.find_element(By.CSS_SELECTOR, f"#{name}")

    def keys(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()

    def search(self, pattern):
        self.keys(Keys.ESCAPE, "/", pattern)
        return self.control("matched").text

    def shown(self):
        return self.driver.execute_script(
            """return [...document.querySelectorAll('.frame:not(.hidden)')].map(frame => {
                 const box = frame.querySelector('rect').getBBox(), text = frame.querySelector('text');
                 return [Math.round(box.x), Math.round(box.width), text?.textContent ?? '', text?.getBBox().width ?? 0];
               })"""
        )


@pytest.fixture
def page(pk, browser):  # noqa: F811
    page = Page(pk, browser)
    page.open(pk.write("a.folded", STACKS))
    yield page
    assert browser.errors() == []


def test_a_click_zooms_and_labels_are_refitted(page):
    assert page.label(LONG) == ""
    page.click("parse")
    assert page.width("parse") == page.width("main") == 1180
    assert page.width(LONG) == pytest.approx(1180 * 2 / 25)
    assert page.label(LONG).startswith("insert_or")
    assert not page.box("render").is_displayed()
    page.click(LONG)
    assert page.label(LONG) == LONG


def test_a_zoom_keeps_the_telling_part_of_a_label(page):
    rust = "core::ptr::drop_in_place::h0123456789abcdef"
    deep = "".join(
        f"main;{name};{'f;' * depth}leaf {weight}\n" for name, depth, weight in (("a", 99, 6), ("b", 999, 3))
    )
    page.open(page.pk.write("b.folded", f"{deep}main;{rust} 9\nmain;rest 82\n"), "--max-depth=9")
    before = [label for _, _, label, _ in page.shown() if label.startswith("…")]
    page.click("main")
    assert page.label(rust) == "drop_in_place"
    assert [label for _, _, label, _ in page.shown() if label.startswith("…")] == before == ["… 95 …", "…"]


def test_the_button_the_root_and_escape_reset(page):
    start = page.shown()
    for reset in (
        lambda: page.control("reset").click(),
        lambda: page.click("all"),
        lambda: page.keys(Keys.ESCAPE),
    ):
        page.click("parse")
        assert page.shown() != start
        reset()
        assert page.shown() == start


def test_search_counts_a_stack_once(page):
    assert page.search("walk") == "Matched: 35.00%"
    assert len(page.driver.find_elements(By.CSS_SELECTOR, ".match")) == 3
    assert page.search("^(parse|walk)$") == "Matched: 40.00%"
    assert page.search(r"\(1\)$") == "Matched: 60.00%"
    assert page.search("samples|^all$") == "Matched: 0.00%"
    assert page.search("(") == "Matched: 62.00%"
    assert page.search(LONG) == "Matched: 2.00%"
    page.keys(Keys.ESCAPE)
    assert page.control("matched").text == ""
    assert page.driver.find_elements(By.CSS_SELECTOR, ".match") == []


def test_a_deep_picture_opens_on_its_root_with_the_controls_in_sight(page):
    tower = ";".join(f"f{i}" for i in range(200))
    page.open(page.pk.write("b.folded", f"main;wide 995\nmain;{tower} 5\n"), "--max-depth=250")
    in_sight = "const {top, bottom} = arguments[0].getBoundingClientRect(); return top >= 0 && bottom <= innerHeight"
    for element in (page.box("wide"), page.control("search"), page.control("reset")):
        WebDriverWait(page.driver, 60, 0.02).until(lambda driver, e=element: driver.execute_script(in_sight, e))


def test_search_admits_frames_that_were_left_out(page):
    page.open("a.folded", "--min-width=50")
    assert page.search("walk") == "Matched: at least 35.00%"


def test_the_address_can_hold_a_search(page):
    page.driver.get(page.driver.current_url + "?s=render")
    assert page.control("matched").text == "Matched: 75.00%"


def test_pointing_shows_the_figures_as_text(page):
    name = "<img src=x onerror=alert(1)> (1)"
    ActionChains(page.driver).move_to_element(page.box(name)).perform()
    assert page.control("details").text == f"{name} (60 samples, 60.00%) · self 60 samples"
    assert page.driver.find_elements(By.CSS_SELECTOR, "img") == []


def test_a_comparison_zooms_its_change_and_searches_both_runs(page):
    before, after = (FIXTURES / "cases" / f"diff-gone-and-new.{side}.folded" for side in ("before", "after"))
    page.open(after, f"--base={before}")
    page.click("hash_rows")
    widths = [rect.get_attribute("width") for rect in page.box("hash_rows").find_elements(By.CSS_SELECTOR, "rect")]
    assert list(map(float, widths)) == [1180, 590]
    assert page.search("_rows") == "Matched: 35.00% of base, 68.18% of new"


def test_labels_of_a_real_profile_stay_inside_their_boxes(page):
    page.open(FIXTURES / "corpus" / "folded" / "weave.folded")
    for frame in page.driver.find_elements(By.CSS_SELECTOR, ".frame")[:12]:
        page.driver.execute_script("arguments[0].dispatchEvent(new Event('click', {bubbles: true}))", frame)
        boxes = page.shown()
        assert any(label for _, _, label, _ in boxes)
        assert all(text_width <= width for _, width, _, text_width in boxes)
