"""Headless Chromium, for pages that profkit wrote. Import the `browser` fixture into a test module to use it."""

import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
    "--window-size=1400,1000",
]


def find_program(package, *names):
    for name in names:
        if path := shutil.which(name):
            return path
    pytest.fail(f"{names[0]} is not on PATH. On Debian, install the package {package}.")


class Browser(webdriver.Chrome):
    def open(self, path):
        """Loads a file, and forgets what earlier pages logged."""
        self.get_log("browser")
        self.get(path.resolve().as_uri())

    def errors(self):
        """Script errors and failed loads since the page was opened, or since the last call."""
        return [entry["message"] for entry in self.get_log("browser") if entry["level"] == "SEVERE"]


def start_browser(profile_folder):
    options = webdriver.ChromeOptions()
    options.binary_location = find_program("chromium", "chromium", "chromium-browser", "google-chrome")
    for flag in [*FLAGS, f"--user-data-dir={profile_folder}"]:
        options.add_argument(flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # Chromium does not start as root with its sandbox.
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    return Browser(service=Service(find_program("chromium-driver", "chromedriver")), options=options)


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    driver = start_browser(tmp_path_factory.mktemp("chromium"))
    yield driver
    driver.quit()
