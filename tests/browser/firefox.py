"""Firefox, through geckodriver and WebDriver BiDi."""
import json
import os
import shutil
from pathlib import Path

import websocket
from selenium import webdriver
from selenium.webdriver.firefox.service import Service

from tests.browser.window import HEIGHT, Window, program
from tests.cluster import PATIENCE_S, SOURCE
from tests.private_root import output_of

PREFERENCES = {
    # Under WebDriver, Firefox itself switches off updates, telemetry, safe browsing, the captive portal's check and
    # remote settings. These are the rest. Whatever a later version adds can look up no name.
    "media.gmp-manager.updateEnabled": False,
    "browser.newtabpage.enabled": False,
    "browser.newtab.preload": False,
    "browser.region.update.enabled": False,
    "app.normandy.enabled": False,
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.proxy.type": 0,
    # WebDriver would give a saved file more rights than it has with its readers.
    "security.fileuri.strict_origin_policy": True,
    # A process for each site, and spare ones, cost more time than the pages do.
    "fission.webContentIsolationStrategy": 0,
    "dom.ipc.processCount": 1,
    "dom.ipc.processPrelaunch.enabled": False,
    "dom.ipc.keepProcessesAlive.web": 1,
    "dom.ipc.keepProcessesAlive.file": 1,
    "browser.sessionhistory.max_total_viewers": 0,
    "browser.download.alwaysOpenPanel": False,
}
# Without this, a release of Firefox ignores the preference that switches remote settings off.
ENVIRONMENT = {"MOZ_REMOTE_SETTINGS_DEVTOOLS": "1"}
REPORT_VIOLATIONS = """() => addEventListener("securitypolicyviolation", event =>
    console.error(`${event.blockedURI} violates the Content Security Policy: ${event.effectiveDirective}`))"""


def geckodriver():
    """Debian 12 has no package of it, so one from conda-forge is installed on first use."""
    if path := shutil.which("geckodriver"):
        return path
    folder = Path(os.environ.get("FAULTD_CACHE", "/var/cache/faultd")) / "geckodriver"
    if not (folder / "bin/geckodriver").exists():
        platform = f"linux-{os.uname().machine.replace('x86_64', '64')}"
        output_of(SOURCE / "deploy/bundle/conda.sh", platform, folder, "geckodriver>=0.36")
    return str(folder / "bin/geckodriver")


def error_of(method, event):
    """Failed requests are in Chromium's words."""
    if method == "log.entryAdded":
        return event["level"] == "error" and event["text"]
    failure = f"{event['request']['url']} - Failed to load resource"
    if method == "network.fetchError":
        return f"{failure}: {event['errorText']}"
    status = event["response"]["status"]
    return status >= 400 and f"{failure}: the server responded with a status of {status}"


class Firefox(Window):
    name = "firefox"
    date_format = "%F"

    def __init__(self):
        options = webdriver.FirefoxOptions()
        options.binary_location = shutil.which("firefox") or program("firefox-esr")
        options.add_argument("--headless")
        options.accept_insecure_certs = True
        options.set_capability("webSocketUrl", True)
        options.set_capability("moz:debuggerAddress", False)
        options.preferences.update(PREFERENCES)
        # The standard has no command for the colour scheme or for a list of languages; preferences need system access.
        service = Service(geckodriver(), service_args=["--allow-system-access"], log_path=os.devnull,
                          env=os.environ | ENVIRONMENT)
        super().__init__(webdriver.Firefox(service=service, options=options))
        self.socket = websocket.create_connection(self.driver.capabilities["webSocketUrl"], PATIENCE_S,
                                                  suppress_origin=True, http_no_proxy=["127.0.0.1"])
        self.tab = self.driver.current_window_handle
        self.preferences = {}
        self.events = []
        self.command("session.subscribe", contexts=[self.tab],
                     events=["log.entryAdded", "network.responseCompleted", "network.fetchError"])
        self.command("script.addPreloadScript", functionDeclaration=REPORT_VIOLATIONS)

    def __exit__(self, *_):
        self.socket.close()
        super().__exit__()

    def command(self, method, **parameters):
        """Returns its result, and keeps the events that came before that."""
        self.socket.send(json.dumps({"id": 0, "method": method, "params": parameters}))
        while (message := json.loads(self.socket.recv()))["type"] == "event":
            self.events.append((message["method"], message["params"]))
        assert message["type"] == "success", message
        return message["result"]

    def set_preference(self, name, value):
        if self.preferences.get(name) != value:
            setter = "setIntPref" if isinstance(value, int) else "setStringPref"
            with self.driver.context(self.driver.CONTEXT_CHROME):
                self.driver.execute_script(f"Services.prefs.{setter}(...arguments)", name, value)
            self.preferences[name] = value

    def use_languages(self, languages):
        self.set_preference("intl.accept_languages", languages)

    def use_scheme(self, scheme):
        self.set_preference("layout.css.prefers-color-scheme.content-override", ("dark", "light").index(scheme))
        self.wait(lambda: self.driver.execute_script(f"return matchMedia('(prefers-color-scheme: {scheme})').matches"))

    def use_width(self, width):
        self.command("browsingContext.setViewport", context=self.tab, viewport={"width": width, "height": HEIGHT})

    def save_downloads_in(self, folder):
        self.set_preference("browser.download.folderList", 2)
        self.set_preference("browser.download.dir", str(folder))

    def evaluate(self, body):
        expression = f"(async () => {{ {body} }})().then(result => JSON.stringify(result ?? null))"
        outcome = self.command("script.evaluate", expression=expression, target={"context": self.tab},
                               awaitPromise=True)
        assert outcome["type"] == "success", outcome["exceptionDetails"]["text"]
        return json.loads(outcome["result"]["value"])

    def errors(self):
        # The answer comes from the page's process, after the events that this has sent.
        self.evaluate("")
        events, self.events = self.events, []
        return [error for each in events if (error := error_of(*each))]

    def picture(self):
        return self.driver.get_full_page_screenshot_as_png()
