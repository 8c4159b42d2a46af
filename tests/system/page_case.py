"""What the tests of the HTML report share."""

import json
import shutil

from browser import Browser
from harness import CAPTURES, TracingTest, output_of


class PageTest(TracingTest):
    @classmethod
    def setUpClass(cls):
        cls.browser = None

    def setUp(self):
        if self.browser is None:
            type(self).browser = Browser()
            self.addClassCleanup(self.browser.close)

    def open(self, *words, address=""):
        self.page = self.new_folder() / "report.html"
        output_of("report", *words, "--format", "html", "-o", self.page)
        self.browser.open(self.page.as_uri() + address)
        self.assertEqual(self.browser.errors(), [])

    def copied(self, name):
        return shutil.copyfile(CAPTURES / f"v1/{name}.cutrace", self.new_folder() / "a.cutrace")

    def tab_to(self, test):
        for _ in range(200):
            self.browser.press("Tab")
            if self.focused(test):
                return
        self.fail(f"the keyboard does not reach {test}")

    def focused(self, expression):
        return self.browser.value(f"(e => {expression})(document.activeElement)")

    def click(self, selector):
        box = self.browser.value(
            f"""(e => (e.scrollIntoView(), e.getBoundingClientRect().toJSON()))(
                document.querySelector({json.dumps(selector)}))"""
        )
        for kind in ("mousePressed", "mouseReleased"):
            self.browser.mouse(kind, box["x"] + 5, box["y"] + 5, button="left", clickCount=1)
        self.browser.settle()

    def visible(self, selector):
        """The text of each, less what is folded away."""
        return self.browser.value(
            f"[...document.querySelectorAll({json.dumps(selector)})].map(e => e.innerText)"
        )

    def selection(self):
        return self.browser.texts(".selection")[0]

    def figures(self, title):
        rows = f"""[...document.querySelectorAll('table[aria-label="{title}"] tbody tr')]"""
        shown = "(c.querySelector('summary') ?? c).textContent"
        return self.browser.value(f"{rows}.map(row => [...row.cells].map(c => {shown}))")
