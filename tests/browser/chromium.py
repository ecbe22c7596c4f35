"""Chromium, through ChromeDriver and the DevTools protocol."""
import base64
import os

from selenium import webdriver
from selenium.webdriver.chrome.service import Service

from tests.browser.window import HEIGHT, Window, program

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
         "--disable-component-update", "--disable-sync", "--disable-dev-shm-usage", "--hide-scrollbars"]


class Chromium(Window):
    name = "chromium"
    date_format = "%m%d%Y"

    def __init__(self):
        options = webdriver.ChromeOptions()
        options.binary_location = program("chromium")
        options.accept_insecure_certs = True
        for flag in FLAGS + (["--no-sandbox"] if os.geteuid() == 0 else []):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        super().__init__(webdriver.Chrome(service=Service(program("chromedriver")), options=options))

    def command(self, method, **parameters):
        return self.driver.execute_cdp_cmd(method, parameters)

    def use_languages(self, languages):
        agent = self.driver.execute_script("return navigator.userAgent")
        self.command("Emulation.setUserAgentOverride", userAgent=agent, acceptLanguage=languages)

    def use_scheme(self, scheme):
        self.command("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])

    def use_width(self, width):
        self.command("Emulation.setDeviceMetricsOverride", width=width, height=HEIGHT, deviceScaleFactor=1,
                     mobile=False)

    def save_downloads_in(self, folder):
        self.command("Browser.setDownloadBehavior", behavior="allow", downloadPath=str(folder))

    def evaluate(self, body):
        return self.driver.execute_script(f"return (async () => {{ {body} }})()")

    def errors(self):
        return [entry["message"] for entry in self.driver.get_log("browser") if entry["level"] == "SEVERE"]

    def picture(self):
        page = self.command("Page.getLayoutMetrics")["cssContentSize"]
        return base64.b64decode(self.command("Page.captureScreenshot", clip={**page, "scale": 1},
                                             captureBeyondViewport=True, optimizeForSpeed=True)["data"])
