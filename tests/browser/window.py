"""What the tests of the HTML pages do with a browser, whichever it is."""
import shutil
from abc import ABC, abstractmethod
from pathlib import Path

from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import Select, WebDriverWait

from tests.cluster import BUILD

DESKTOP_WIDTH, PHONE_WIDTH, HEIGHT = 1280, 390, 900


def program(name):
    path = shutil.which(name)
    assert path, f"{name} is not on PATH: run deploy/deps.sh install system"
    return path


class Window(ABC):
    """One headless window, for use in a `with` block. Elements are named by CSS selectors, and are waited for.

    It accepts any certificate, since that of a secure test cluster is signed by an authority of its own.
    """

    name = ""
    # What to type into a date field.
    date_format = ""

    def __init__(self, driver):
        self.driver = driver

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.driver.quit()

    @abstractmethod
    def use_languages(self, languages):
        """The reader's languages, such as "zh-CN,en", for the pages that are loaded from now on."""

    @abstractmethod
    def use_scheme(self, scheme):
        """Of colours: "light" or "dark". It holds for the open page too."""

    @abstractmethod
    def use_width(self, width):
        """Of the page, in CSS pixels. The window itself cannot be as narrow as a phone."""

    @abstractmethod
    def save_downloads_in(self, folder):
        """Without asking."""

    @abstractmethod
    def evaluate(self, body):
        """Runs an async function's body where it sees the page's constants, and returns its result as JSON data."""

    @abstractmethod
    def errors(self):
        """Script errors, policy violations and failed requests since the last call."""

    @abstractmethod
    def picture(self):
        """The whole page as a PNG."""

    def close_page(self):
        """Leaves the page, and returns its errors. Of failed requests, only those with a bad parameter count."""
        self.open("about:blank")
        return [error for error in self.errors()
                if "Failed to load resource" not in error or "status of 400" in error]

    def open(self, page, scheme="light"):
        """Loads a file or a URL in the light or the dark colour scheme."""
        self.use_scheme(scheme)
        self.driver.get(page.as_uri() if isinstance(page, Path) else page)

    def wait(self, condition):
        return WebDriverWait(self.driver, 60, poll_frequency=0.05).until(lambda _: condition())

    def all(self, selector):
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def find(self, selector):
        return self.wait(lambda: self.all(selector))[0]

    def text(self, selector="main"):
        return self.find(selector).text

    def texts(self, selector):
        """Of all that match, whether they are displayed or not."""
        return self.driver.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map(each => each.textContent)", selector)

    def shows(self, selector, words):
        """Read in one step, since a live page may replace the element at any time."""
        return words in self.driver.execute_script("return document.querySelector(arguments[0])?.innerText ?? ''",
                                                   selector)

    def click(self, selector):
        """In one step too."""
        self.find(selector)
        self.driver.execute_script("document.querySelector(arguments[0]).click()", selector)

    def wait_for_text(self, selector, words):
        self.wait(lambda: self.shows(selector, words))

    def choose(self, selector, label):
        Select(self.find(selector)).select_by_visible_text(label)

    def type_date(self, selector, date):
        self.find(selector).send_keys(f"{date:{self.date_format}}")

    def download(self, selector, folder):
        """Clicks, and returns the file that this saves in the new `folder`."""
        def saved():
            paths = list(folder.glob("[!.]*"))
            return all(path.suffix not in (".crdownload", ".part") and path.stat().st_size for path in paths) and paths
        folder.mkdir()
        self.save_downloads_in(folder)
        self.click(selector)
        return self.wait(saved)[0]

    def screenshot(self, name):
        """Saves the whole page as build/screenshots/BROWSER/NAME.png."""
        path = BUILD / "screenshots" / self.name / f"{name}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(self.picture())
        return path

    def overflow_on_a_phone(self, name):
        """Takes a screenshot at a phone's width, and returns by how many pixels the page sticks out sideways."""
        self.use_width(PHONE_WIDTH)
        self.screenshot(name)
        overflow = self.evaluate("const page = document.documentElement; return page.scrollWidth - page.clientWidth")
        self.use_width(DESKTOP_WIDTH)
        return overflow
