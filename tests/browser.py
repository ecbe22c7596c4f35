"""Headless Chromium for the tests of the HTML pages."""
import os
import shutil
from pathlib import Path

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import Select, WebDriverWait

from tests.cluster import BUILD

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
         "--disable-component-update", "--disable-sync", "--disable-dev-shm-usage", "--window-size=1280,900"]


def program(name):
    path = shutil.which(name)
    assert path, f"{name} is not on PATH: run deploy/deps.sh install system"
    return path


class Browser:
    """One window, for use in a `with` block. Elements are named by CSS selectors, and are waited for."""

    def __init__(self, languages="en-US"):
        options = webdriver.ChromeOptions()
        options.binary_location = program("chromium")
        for flag in FLAGS + (["--no-sandbox"] if os.geteuid() == 0 else []):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        self.driver = webdriver.Chrome(service=Service(program("chromedriver")), options=options)
        self.use_languages(languages)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.driver.quit()

    def use_languages(self, languages):
        """The reader's languages, such as "zh-CN,en", for the pages that are loaded from now on."""
        agent = self.driver.execute_script("return navigator.userAgent")
        self.driver.execute_cdp_cmd("Emulation.setUserAgentOverride", {"userAgent": agent, "acceptLanguage": languages})

    def accept_any_certificate(self):
        """That of a secure test cluster is signed by an authority of its own."""
        self.driver.execute_cdp_cmd("Security.setIgnoreCertificateErrors", {"ignore": True})

    def close_page(self):
        """Leaves the page, and returns its errors. Of failed requests, only those with a bad parameter count."""
        self.open("about:blank")
        return [error for error in self.errors()
                if "Failed to load resource" not in error or "status of 400" in error]

    def use_scheme(self, scheme):
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia",
                                    {"features": [{"name": "prefers-color-scheme", "value": scheme}]})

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

    def download(self, selector, folder):
        """Clicks, and returns the file that this saves in the new `folder`."""
        folder.mkdir()
        self.driver.execute_cdp_cmd("Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(folder)})
        self.click(selector)
        return self.wait(lambda: [path for path in folder.glob("[!.]*") if path.suffix != ".crdownload"])[0]

    def errors(self):
        """Script errors and policy violations since the last call."""
        return [entry["message"] for entry in self.driver.get_log("browser") if entry["level"] == "SEVERE"]

    def screenshot(self, name):
        """Saves the whole page as build/screenshots/NAME.png."""
        path = BUILD / "screenshots" / f"{name}.png"
        path.parent.mkdir(exist_ok=True)
        size = self.driver.get_window_size()
        hidden = self.driver.execute_script("return document.documentElement.scrollHeight - innerHeight")
        self.driver.set_window_size(size["width"], size["height"] + hidden)
        self.driver.save_screenshot(str(path))
        self.driver.set_window_size(size["width"], size["height"])
        return path
