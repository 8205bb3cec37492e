"""A real browser, driven by Selenium with the system's own driver."""

import os
import shutil
from contextlib import contextmanager

import pytest
from selenium import webdriver


@contextmanager
def browser(name="chromium"):
    programs = {"chromium": ("chromium", "chromedriver"), "firefox": ("firefox", "geckodriver")}[name]
    program, driver = (shutil.which(each) or pytest.skip(f"{each} is not installed") for each in programs)
    if name == "chromium":
        options, kind, service = webdriver.ChromeOptions(), webdriver.Chrome, webdriver.ChromeService(driver)
        flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
        flags += ["--disable-component-update", "--disable-sync", *["--no-sandbox"] * (os.geteuid() == 0)]
    else:
        options, kind, service = webdriver.FirefoxOptions(), webdriver.Firefox, webdriver.FirefoxService(driver)
        flags = ["--headless"]
    options.binary_location = program
    for flag in flags:
        options.add_argument(flag)
    with kind(options=options, service=service) as opened:
        yield opened
