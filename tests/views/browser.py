"""Headless Chromium and Firefox behind one small interface, by WebDriver."""

import os
import shutil

import pytest

from support import snippet

LAPTOP_PIXELS = (1280, 720)
CHOSEN = ".row.chosen .instruction"
# By browser: its driver, and the names that its program goes by.
PROGRAMS = {
    "chromium": ("chromedriver", ["chromium"]),
    "firefox": ("geckodriver", ["firefox-esr", "firefox"]),
}
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]
_MATCHES = "[...document.querySelectorAll(arguments[0])]"
_IS_UNCOVERED = """
    const { left, top, height } = arguments[0].getBoundingClientRect();
    return arguments[0].contains(document.elementFromPoint(left + 8, top + height / 2));"""


def start(name):
    """With both programs named, Selenium downloads nothing."""
    webdriver = pytest.importorskip(
        "selenium.webdriver", reason="selenium, of the dev extra, is not installed"
    )
    driver_name, names = PROGRAMS[name]
    driver, program = shutil.which(driver_name), next(filter(None, map(shutil.which, names)), None)
    if not (driver and program):
        pytest.skip(f"{names[0]} or {driver_name} is not on PATH")
    options = webdriver.ChromeOptions() if name == "chromium" else webdriver.FirefoxOptions()
    options.binary_location, options.enable_bidi = program, True
    options.add_argument("--headless")
    if name == "firefox":
        return webdriver.Firefox(options, webdriver.FirefoxService(driver))
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in _QUIET + ["--no-sandbox"] * is_root:
        options.add_argument(flag)
    return webdriver.Chrome(options, webdriver.ChromeService(driver))


class Page:
    """Elements are named by CSS selectors, and optionally by text that they hold."""

    def __init__(self, driver):
        self.driver, self.run, self.errors = driver, driver.execute_script, []
        driver.script.add_javascript_error_handler(lambda error: self.errors.append(error.text))

    def resize(self, width, height):
        """Of the page, without the window's own bars."""
        if (inner := self.run("return [innerWidth, innerHeight]")) != [width, height]:
            outer = self.driver.get_window_size()
            self.driver.set_window_size(
                outer["width"] + width - inner[0], outer["height"] + height - inner[1]
            )
            self.until(f"innerWidth === {width}")

    def until(self, condition, *arguments):
        from selenium.common import JavascriptException
        from selenium.webdriver.support.wait import WebDriverWait

        wait = WebDriverWait(self.driver, 60, 0.05, [JavascriptException])
        wait.until(lambda _: self.run(f"return {condition}", *arguments))

    def open(self, url):
        """Firefox may return from `get` while the last page is still there."""
        self.driver.get(url)
        self.until("location.href === new URL(arguments[0]).href && document.readyState === 'complete'", url)

    def all(self, selector, text=""):
        self.settle()
        script = f"return {_MATCHES}.filter((each) => each.textContent.includes(arguments[1]))"
        return self.run(script, selector, text)

    def one(self, selector, text=""):
        return self.all(selector, text)[0]

    def texts(self, selector):
        self.settle()
        script = f"return {_MATCHES}.map((each) => each.textContent)"
        return [" ".join(text.split()) for text in self.run(script, selector)]

    def text(self, selector):
        return " ".join(self.texts(selector))

    def settle(self):
        """Scroll, resize and hash events are delivered by the next frame."""
        self.driver.execute_async_script("requestAnimationFrame(() => setTimeout(arguments[0]))")

    def click(self, selector, text=""):
        self.one(selector, text).click()

    def box(self, selector, text=""):
        return self.run("return arguments[0].getBoundingClientRect().toJSON()", self.one(selector, text))

    def is_in_view(self, selector):
        return self.run(_IS_UNCOVERED, self.one(selector))

    def actions(self):
        from selenium.webdriver import ActionChains

        return ActionChains(self.driver, duration=0)

    def drag(self, element, across, down):
        self.actions().click_and_hold(element).move_by_offset(across, down).release().perform()

    def press(self, key, holding=None):
        from selenium.webdriver import Keys

        actions, modifier = self.actions(), holding and getattr(Keys, holding)
        if modifier:
            actions.key_down(modifier)
        actions.send_keys(getattr(Keys, key, key))
        if modifier:
            actions.key_up(modifier)
        actions.perform()

    def search(self, query):
        field = self.one("input[type=search]")
        field.clear()
        field.send_keys(query)

    def copied(self):
        """What Ctrl+C takes."""
        self.press("c", holding="CONTROL")
        field = self.run("return document.body.appendChild(document.createElement('textarea'))")
        self.run("arguments[0].focus({preventScroll: true})", field)
        self.press("v", holding="CONTROL")
        return self.run("arguments[0].remove(); return arguments[0].value", field)

    def overflow(self, selector):
        """By how many pixels what it holds is too wide for it."""
        return self.run("return arguments[0].scrollWidth - arguments[0].clientWidth", self.one(selector))

    def is_drawn(self, selector):
        script = """
            const [image, done] = arguments;
            image.onload = image.onerror = () => done(image.naturalWidth > 100);
            if (image.naturalWidth) image.onload();"""
        return self.driver.execute_async_script(script, self.one(selector))

    def column(self, heading):
        return self.texts(f".kernels td:nth-child({self.texts('.kernels th').index(heading) + 1})")


def explore(page):
    page.run("document.querySelector('.explorer').scrollIntoView()")
    return page


def many_kernels(write, names):
    return write("".join(snippet("v_nop\ns_endpgm", name=name) for name in names), "many.s")
