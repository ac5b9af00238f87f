"""Drive the explorer in headless Chromium. As a script, it takes a picture of a model's map:

python -m tests.apps.explorer.page MODEL.farm PICTURE.png [VIEW]
"""

import re
import subprocess
import sys
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path

from PIL import Image
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.ui import Select, WebDriverWait

from tests.apps.report.browser import DESKTOP, start


@contextmanager
def exploring(*arguments):
    """Run the command as a user would, and give its address."""
    command = [sys.executable, "-m", "farmetric", "explore", "--no-browser", *map(str, arguments)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            line = process.stderr.readline()
            assert "http://" in line, line
            yield re.search(r"http://\S+", line)[0]
        finally:
            process.terminate()
            print(process.communicate()[1], end="", file=sys.stderr)


class Page:
    """This drives the explorer's page, and waits after each action until it has settled."""

    def __init__(self, browser, address, downloads=None, patience=60):
        self.browser = browser
        self.address = address
        self.downloads = downloads
        self._wait = WebDriverWait(browser, patience, 0.02, [StaleElementReferenceException])
        self.resize(DESKTOP)
        if downloads is not None:
            where = {"behavior": "allow", "downloadPath": str(downloads)}
            browser.execute_cdp_cmd("Browser.setDownloadBehavior", where)

    def resize(self, width, height=800):
        screen = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 600}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)

    def go(self, view=""):
        """Load the page anew."""
        self.browser.get("about:blank")
        self.browser.get(f"{self.address}#{view}")
        return self.settled()

    def until(self, condition):
        return self._wait.until(lambda _: condition())

    def settled(self):
        """Wait until the page shows no progress bar, both now and two frames later."""
        script = """
            const isQuiet = () => document.querySelector(".screen > *, main > .problem")
                && !document.querySelector("progress");
            const frame = () => new Promise(requestAnimationFrame);
            return frame().then(() => isQuiet() && frame().then(frame).then(isQuiet));
        """
        self.until(lambda: self.browser.execute_script(script))
        return self

    def all(self, selector):
        return self.browser.find_elements("css selector", selector)

    def find(self, selector):
        return self.until(lambda: self.all(selector))[0]

    def text(self, selector="main"):
        return self.until(lambda: [self.find(selector).text])[0]

    def control(self, text):
        path = f"//*[self::a or self::button or self::summary][starts-with(., {text!r})]"
        return self.until(lambda: self.browser.find_elements("xpath", path))[0]

    def press(self, text):
        """Activate the control that starts with this text, by the keyboard."""
        self.control(text).send_keys(Keys.ENTER)
        return self.settled()

    def named(self, name):
        script = "return document.getElementsByName(arguments[0])[0]"
        return self.until(lambda: self.browser.execute_script(script, name))

    def choose(self, name, text):
        Select(self.named(name)).select_by_visible_text(text)
        return self.settled()

    def type(self, element, text):
        before = self.browser.current_url
        element.send_keys(Keys.CONTROL, "a")
        element.send_keys(text)
        self.until(lambda: self.browser.current_url != before or self.all(".toast.failed"))
        self.until(lambda: not self.all("[data-typing]"))
        return self.settled()

    def drop(self, path):
        self.find("input[type=file]").send_keys(str(path))
        return self.settled()

    def draw(self, corners):
        """Draw a lasso through these offsets from the middle of the map."""
        canvas = self.find("canvas")
        before = self.browser.current_url
        actions = ActionChains(self.browser, 0).move_to_element_with_offset(canvas, *corners[0])
        actions.click_and_hold()
        for corner in corners[1:]:
            actions.move_to_element_with_offset(canvas, *corner)
        actions.release().perform()
        self.until(lambda: self.browser.current_url != before)
        return self.settled()

    def download(self, text, name):
        path = Path(self.downloads, name)
        path.unlink(missing_ok=True)
        self.press(text).until(
            lambda: (path.exists() and path.stat().st_size) or self.all(".toast.failed")
        )
        assert not self.all(".toast.failed"), self.text(".toast")
        return path

    def errors(self):
        """Return the errors in the browser's log, except those about refused requests."""
        log = self.browser.get_log("browser")
        messages = [entry["message"] for entry in log if entry["level"] == "SEVERE"]
        return [message for message in messages if "status of 422" not in message]


if __name__ == "__main__":
    model, picture, *view = sys.argv[1:]
    with exploring(model) as address, start() as browser:
        Page(browser, address).go(*view)
        shot = Image.open(BytesIO(browser.get_screenshot_as_png())).convert("RGB")
    shot.quantize(256, Image.Quantize.MAXCOVERAGE).save(picture, optimize=True)
