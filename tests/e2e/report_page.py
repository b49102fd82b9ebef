"""A page of `profkit report` in a browser, as its reader sees it."""

import itertools
import shlex
from urllib.parse import parse_qsl, urlencode

import pytest
from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

FLAME_ROW = 18
NUMBERS = itertools.count()

# Scrolls through the table, which only has elements for the rows in sight.
READ_TABLE = """
const table = document.getElementById('table'), rows = [];
for (let top = 0; top < table.scrollHeight; top += table.clientHeight) {
  table.scrollTop = top;
  table.dispatchEvent(new Event('scroll'));
  for (const row of document.querySelectorAll('#table-body [role=row]'))
    rows[row.ariaRowIndex - 2] = Object.fromEntries([...row.querySelectorAll('[data-column]')].map(
      cell => [cell.dataset.column, cell.dataset.column === 'name' ? cell.title : Number(cell.title)]));
}
table.scrollTop = 0;
table.dispatchEvent(new Event('scroll'));
return rows;
"""


class Page:
    def __init__(self, pk, driver):
        self.pk, self.driver = pk, driver

    def open(self, *args):
        self.path = self.pk.folder / f"report-{next(NUMBERS)}.html"
        self.pk("report", *args, "-o", self.path)
        self.driver.open(self.path)
        self.wait_until_shown()

    def wait(self, condition):
        WebDriverWait(self.driver, 60, 0.02).until(lambda _: condition())

    def wait_until_shown(self):
        self.wait(lambda: self.run("return !document.getElementById('report').hidden"))

    def run(self, script, *args):
        return self.driver.execute_script(script, *args)

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        return self.run("return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)", selector)

    def click(self, selector):
        self.centred(selector).click()

    def centred(self, selector):
        element = self.find(selector)
        self.run("arguments[0].scrollIntoView({block: 'center'})", element)
        return element

    def keys(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()

    def go(self, **state):
        """Follows a link to this state."""
        self.driver.execute_async_script(
            """const [fragment, done] = arguments;
               if (location.hash.slice(1) === fragment) done();
               addEventListener('hashchange', () => done(), {once: true});
               location.hash = fragment;""",
            urlencode(state, doseq=True),
        )

    def state(self):
        return dict(parse_qsl(self.run("return location.hash.slice(1)")))

    def total(self):
        return int(self.find("#total").get_attribute("title"))

    def rows(self):
        return {row.pop("name"): row for row in self.run(READ_TABLE)}

    def time(self):
        return self.driver.execute_async_script("loadProfile().then(profile => arguments[0](profile.data.time))")

    def click_box(self, share, row):
        canvas = self.centred("#flame")
        width, height = canvas.size["width"], canvas.size["height"]
        x, y = int((share - 0.5) * width), int((row + 0.5) * FLAME_ROW - height / 2)
        ActionChains(self.driver, duration=0).move_to_element_with_offset(canvas, x, y).click().perform()

    def click_timeline(self, share):
        canvas = self.centred("#timeline")
        x = 68 + share * (canvas.size["width"] - 74) - canvas.size["width"] / 2
        ActionChains(self.driver, duration=0).move_to_element_with_offset(canvas, int(x), 30).click().perform()

    def choose(self, label):
        """An item of the open menu."""
        self.driver.find_element(By.XPATH, f"//*[@id='menu']/button[starts-with(., '{label}')]").click()

    def command(self, name="top"):
        """The arguments of the command line that the page gives for its view."""
        self.run(
            "[...document.querySelectorAll('#commands button')].find(b => b.textContent === arguments[0]).click()", name
        )
        return shlex.split(self.texts("#command-line")[0])[1:]

    def assert_equals_its_command(self, tolerance=0):
        return self.assert_equals_top(*self.command()[1:], tolerance=tolerance)

    def colour(self, share, row, down=FLAME_ROW - 5):
        """Of the flame graph, as #rrggbb."""
        pixel = self.run(
            """const canvas = document.getElementById('flame'), pen = canvas.getContext('2d');
               return [...pen.getImageData(arguments[0] * canvas.width, arguments[1], 1, 1).data]""",
            share,
            row * FLAME_ROW + down,
        )
        return "#" + bytes(pixel[:3]).hex()

    def assert_equals_top(self, *args, tolerance=0):
        top = self.pk.top(*args)
        assert self.total() == pytest.approx(top["total"], abs=tolerance), args
        rows = self.rows()
        for column in ("self", "cum"):
            shown = {name: row.get(column, row["self"]) for name, row in rows.items()}
            expected = {name: row[column] for name, row in top["rows"].items()}
            for name in shown.keys() | expected.keys():
                assert shown.get(name, 0) == pytest.approx(expected.get(name, 0), abs=tolerance), (name, column, args)
        return top


@pytest.fixture
def page(pk, browser):
    page = Page(pk, browser)
    yield page
    assert browser.errors() == []
    assert page.run("return performance.getEntriesByType('resource').map(entry => entry.name)") == []
