"""Start headless Chromium. As a script, it takes a picture of two parts of a report:

python -m tests.apps.report.browser PAGE.html PICTURE.png
"""

import os
import shutil
import sys
from io import BytesIO
from pathlib import Path

from PIL import Image
from selenium import webdriver

# These are the widths of the screens, in pixels.
DESKTOP = 1280
PHONE = 360
_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --disable-dev-shm-usage --hide-scrollbars"
)


def start():
    """Return a browser, or raise FileNotFoundError. Given both paths, Selenium downloads none."""
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    driver = shutil.which("chromedriver")
    if not (browser and driver):
        raise FileNotFoundError("chromium and chromedriver must be on PATH.")
    options = webdriver.ChromeOptions()
    options.binary_location = browser
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    for flag in _FLAGS.split():
        options.add_argument(flag)
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        # Chromium does not start as root with its sandbox.
        options.add_argument("--no-sandbox")
    return webdriver.Chrome(options, webdriver.ChromeService(driver))


def show(browser, page, width, height=900):
    screen = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 600}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
    browser.get(Path(page).resolve().as_uri())


if __name__ == "__main__":
    page, picture = sys.argv[1:]
    width = 960
    parts = ("scores", "pictures", "examples")
    with start() as browser:
        show(browser, page, width, 6000)
        shot = Image.open(BytesIO(browser.get_screenshot_as_png()))
        end, top, bottom = (browser.find_element("id", name).rect["y"] for name in parts)
    height = int(bottom - top) - 20
    sheet = Image.new("RGB", (2 * width + 4, height), "white")
    sheet.paste("#dde2e9", (width, 0, width + 4, height))
    sheet.paste(shot.crop((0, 0, width, end - 2)))
    sheet.paste(shot.crop((0, top + 2, width, top + 2 + height)), (width + 4, 0))
    sheet.thumbnail((1400, 1400), Image.Resampling.LANCZOS)
    sheet.quantize(256, Image.Quantize.MAXCOVERAGE).save(picture, optimize=True)
