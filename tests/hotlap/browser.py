"""The system's Chromium, headless."""

import os
import shutil

import pytest

WIDTHS = (1280, 360)


def launch(playwright):
    program = shutil.which("chromium") or shutil.which("google-chrome")
    if not program and not os.getenv("CI"):
        pytest.skip("needs chromium")
    # No name but this machine's can be looked up, so the browser's own services reach nothing.
    private = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"
    return playwright.chromium.launch(executable_path=program, args=[private, "--no-proxy-server"])


def assert_fits_every_width(page):
    for width in WIDTHS:
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
