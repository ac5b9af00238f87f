"""Drive the explorer in a headless browser. As a script, it takes a picture of a model's map:

python -m tests.apps.explorer.page MODEL.farm PICTURE.png [VIEW]
"""

import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path

from PIL import Image
from selenium import webdriver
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


def start_firefox(downloads):
    """Return a Firefox that saves into this folder. Given both paths, Selenium downloads none."""
    browser = shutil.which("firefox")
    driver = shutil.which("geckodriver")
    if not (browser and driver):
        raise FileNotFoundError("firefox and geckodriver must be on PATH.")
    options = webdriver.FirefoxOptions()
    options.binary_location = browser
    options.add_argument("--headless")
    # 2 stands for the folder that is named next.
    options.set_preference("browser.download.folderList", 2)
    options.set_preference("browser.download.dir", str(downloads))
    options.set_preference("browser.download.alwaysOpenPanel", False)
    return webdriver.Firefox(options, webdriver.FirefoxService(driver))


class Page:
    """This drives the explorer's page, and waits after each action until it has settled."""

    def __init__(self, browser, address, downloads=None, patience=60):
        self.browser = browser
        self.address = address
        self.downloads = downloads
        self._wait = WebDriverWait(browser, patience, 0.02, [StaleElementReferenceException])
        self.resize(DESKTOP)
        if downloads is not None and self.is_chromium:
            where = {"behavior": "allow", "downloadPath": str(downloads)}
            browser.execute_cdp_cmd("Browser.setDownloadBehavior", where)

    @property
    def is_chromium(self):
        return isinstance(self.browser, webdriver.Chrome)

    def resize(self, width, height=800):
        if not self.is_chromium:
            self.browser.set_window_size(width, height + 100)
            return
        screen = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 600}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)

    def go(self, view=""):
        """Load the page anew."""
        self.browser.get("about:blank")
        self.browser.get(f"{self.address}#{view}")
        return self.settled()

    def reload(self):
        self.browser.refresh()
        return self.settled()

    def back(self):
        before = self.browser.current_url
        self.browser.back()
        self.until(lambda: self.browser.current_url != before)
        return self.settled()

    @contextmanager
    def second_tab(self, view=""):
        """Work in a new tab, and then return to this one."""
        first = self.browser.current_window_handle
        self.browser.switch_to.new_window("tab")
        try:
            self.resize(DESKTOP)
            yield self.go(view)
        finally:
            self.browser.close()
            self.browser.switch_to.window(first)

    def until(self, condition):
        return self._wait.until(lambda _: condition())

    def settled(self):
        """Wait until the page asks a question or waits for nothing but a fit, for three frames."""
        script = """
            const isQuiet = () => document.querySelector(".screen > *, main > .problem")
                && (document.querySelector("dialog")
                    || !document.querySelector(".waiting, [data-typing]"));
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

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)"
        return self.browser.execute_script(script, selector)

    def column(self, heading):
        """Return the texts under a heading, in the page's first table that has it."""
        script = """
            const heading = [...document.querySelectorAll("thead th")]
                .find((cell) => cell.textContent === arguments[0]);
            const lines = heading.closest("table").tBodies[0].rows;
            return [...lines].map((line) => line.cells[heading.cellIndex].textContent);
        """
        return self.browser.execute_script(script, heading)

    def focused(self):
        return self.browser.switch_to.active_element

    def control(self, text):
        scope = "//dialog" if self.all("dialog") else ""
        path = f"{scope}//*[self::a or self::button or self::summary][starts-with(., {text!r})]"
        return self.until(lambda: self.browser.find_elements("xpath", path))[0]

    def press(self, text):
        """Activate the control that starts with this text, by the keyboard."""
        self.control(text).send_keys(Keys.ENTER)
        return self.settled()

    def named(self, name):
        script = "return document.getElementsByName(arguments[0])[0]"
        return self.until(lambda: self.browser.execute_script(script, name))

    def value(self, name):
        return self.named(name).get_attribute("value")

    def choose(self, name, text):
        Select(self.named(name)).select_by_visible_text(text)
        return self.settled()

    def type(self, name, text):
        """Replace the text of the field of this name."""
        field = self.named(name)
        field.send_keys(Keys.CONTROL, "a")
        field.send_keys(text or Keys.DELETE)
        return self.settled()

    def learn(self):
        """Press Learn, and wait until the fit's model is shown or a question is asked."""
        self.press("Learn").until(lambda: self.all("canvas[data-rows], dialog, .banner.failed"))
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
            lambda: (path.exists() and path.stat().st_size) or self.all(".toast .problem")
        )
        assert not self.all(".toast .problem"), self.text(".toast")
        return path

    def errors(self):
        """Return the errors in the browser's log, except those about refused requests."""
        log = self.browser.get_log("browser")
        messages = [entry["message"] for entry in log if entry["level"] == "SEVERE"]
        return [message for message in messages if not re.search("status of 42[28]", message)]


if __name__ == "__main__":
    model, picture, *view = sys.argv[1:]
    with exploring(model) as address, start() as browser:
        Page(browser, address).go(*view)
        shot = Image.open(BytesIO(browser.get_screenshot_as_png())).convert("RGB")
    shot.quantize(256, Image.Quantize.MAXCOVERAGE).save(picture, optimize=True)
