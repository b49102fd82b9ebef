"""Headless Chromium and Firefox, for pages that profkit wrote. A test that takes the `browser` fixture runs in both.
Neither can look up a host."""

import json
import os
import shutil
import subprocess
import time

import pytest
from marionette import Marionette
from selenium import webdriver
from selenium.webdriver.chrome.service import Service

WIDTH, HEIGHT = 1400, 1000
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    f"--window-size={WIDTH},{HEIGHT}",
]
# Marionette turns off updates, telemetry and the like by itself.
PREFERENCES = {
    "marionette.port": 0,
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "browser.dom.window.dump.enabled": True,  # prints script errors
    "dom.navigation.navigationRateLimit.count": 0,
}


def find_program(package, *names):
    for name in names:
        if path := shutil.which(name):
            return path
    pytest.fail(f"{names[0]} is not on PATH. On Debian, install the package {package}.")


class Browser:
    def open(self, path):
        """Loads a file, and forgets what earlier pages logged."""
        self.errors()
        self.get(path.resolve().as_uri())


class Chromium(Browser, webdriver.Chrome):
    def __init__(self, folder):
        options = webdriver.ChromeOptions()
        options.binary_location = find_program("chromium", "chromium", "chromium-browser", "google-chrome")
        for flag in [*FLAGS, f"--user-data-dir={folder}"]:
            options.add_argument(flag)
        if os.geteuid() == 0:
            options.add_argument("--no-sandbox")  # Chromium does not start as root with its sandbox.
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        super().__init__(service=Service(find_program("chromium-driver", "chromedriver")), options=options)

    def errors(self):
        """Script errors and failed loads since the page was opened, or since the last call."""
        return [entry["message"] for entry in self.get_log("browser") if entry["level"] == "SEVERE"]

    def narrow(self, width=WIDTH):
        """A window cannot be as narrow as a phone."""
        metrics = {"width": width, "height": 0, "deviceScaleFactor": 1, "mobile": False}
        self.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)


class Firefox(Browser, webdriver.Remote):
    def __init__(self, folder):
        lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in PREFERENCES.items())
        (folder / "user.js").write_text("".join(lines))
        command = [find_program("firefox-esr", "firefox-esr", "firefox"), "--headless", "--marionette", "--no-remote"]
        with (folder / "log").open("w") as log:
            self.process = subprocess.Popen(
                [*command, "--profile", folder], stdout=log, stderr=log, env=os.environ | {"HOME": str(folder)}
            )
        self.log = (folder / "log").open(errors="replace")
        port = folder / "MarionetteActivePort"
        while not (port.exists() and port.read_text()):
            assert self.process.poll() is None, self.log.read()
            time.sleep(0.05)
        super().__init__(command_executor=Marionette(int(port.read_text())), options=webdriver.FirefoxOptions())
        self._is_remote = False  # or Selenium takes keys for the names of files to upload
        self.set_window_size(WIDTH, HEIGHT)

    def errors(self):
        return [line for line in self.log.readlines() if line.startswith("JavaScript error: file:")]

    def narrow(self, width=WIDTH):
        """As far as it goes."""
        self.set_window_size(width, HEIGHT)

    def quit(self):
        self.command_executor.close()
        self.process.terminate()
        self.process.wait()
        self.log.close()


@pytest.fixture(scope="session", params=[Chromium, Firefox], ids=["chromium", "firefox"])
def browser(request, tmp_path_factory):
    driver = request.param(tmp_path_factory.mktemp("browser"))
    yield driver
    driver.quit()
