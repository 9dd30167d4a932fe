"""Headless Chromium, showing reports from files."""

import contextlib
import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service

from harness.machine import wait_until


class Browser:
    def __init__(self, driver, folder):
        self.driver, self.folder = driver, folder
        self.run = driver.execute_script

    def show(self, file, address=""):
        self.driver.get("about:blank")
        self.driver.get(file.as_uri() + address)
        self.check()

    def open(self, record, *arguments):
        record.report("-o", self.folder / "report.html", *arguments)
        self.show(self.folder / "report.html")

    def check(self):
        """Script errors and breaches of the page's security policy both go to the console."""
        messages = self.driver.get_log("browser")
        assert not messages, messages

    def find(self, selector, index=0):
        return self.driver.find_elements("css selector", selector)[index]

    def click(self, selector, index=0):
        target = self.find(selector, index)
        self.run("arguments[0].scrollIntoView({block: 'center'})", target)
        target.click()
        self.check()

    def texts(self, selector):
        return self.run("return [...document.querySelectorAll(arguments[0])].map(node => node.textContent)",
                        selector)

    def wait_for(self, selector):
        return wait_until(lambda: self.texts(selector), selector)

    def size(self, width, height=1000):
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride",
                                    {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False})

    def press(self, *keys):
        self.driver.switch_to.active_element.send_keys(*keys)
        self.check()

    def focused(self):
        return self.run("return document.activeElement.ariaLabel || document.activeElement.textContent")

    def prefer(self, scheme):
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia",
                                    {"features": [{"name": "prefers-color-scheme", "value": scheme}]})


@contextlib.contextmanager
def browser_in(folder):
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        pytest.skip("needs chromium and chromedriver on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    options.ignore_local_proxy_environment_variables()
    options.set_capability("goog:loggingPrefs", {"browser": "WARNING"})
    for flag in ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
                 "--disable-background-networking", "--disable-component-update", "--hide-scrollbars",
                 "--window-size=1100,1000", f"--user-data-dir={folder}/profile",
                 *(["--no-sandbox"] if os.geteuid() == 0 else [])]:
        options.add_argument(flag)
    with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as driver:
        # Its own start page may have had things to say.
        driver.get("about:blank")
        driver.get_log("browser")
        yield Browser(driver, folder)
