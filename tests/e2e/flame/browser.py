"""Works a page of `profcast flame` in headless Chromium, with real mouse and key events."""

import os
import shutil
from pathlib import Path
from typing import Any

import pytest

ROW_HEIGHT = 18
# WebDriver's codes for keys.
BACKSPACE, ENTER, ESCAPE, LEFT, UP, RIGHT, DOWN = "\ue003\ue007\ue00c\ue012\ue013\ue014\ue015"


def start_chromium() -> Any:
    """A Selenium driver whose browser makes no connection. Skips the test if there is none."""
    webdriver = pytest.importorskip("selenium.webdriver")
    browser, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not browser or not driver:
        pytest.skip("chromium or chromium-driver is not installed")
    options = webdriver.ChromeOptions()
    options.binary_location = browser
    for flag in (
        "headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking",
        "disable-component-update", "disable-sync", "disable-dev-shm-usage", "no-proxy-server",
        "host-resolver-rules=MAP * ~NOTFOUND", *["no-sandbox"] * (os.geteuid() == 0),
    ):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    return webdriver.Chrome(service=webdriver.chrome.service.Service(driver), options=options)


class FlamePage:
    """A frame is addressed as it is seen: by its row, and a share of the graph's width."""

    def __init__(self, driver: Any) -> None:
        self.driver = driver

    def wait_until(self, condition: str) -> None:
        """Raises if the JavaScript expression is still false at the driver's time limit."""
        self.driver.execute_async_script(f"""
            const look = () => {condition} ? arguments[0]() : setTimeout(look, 5);
            look();""")

    def open(self, path: Path) -> FlamePage:
        self.driver.get(path.as_uri())
        self.wait_until('!document.getElementById("message").textContent.startsWith("Loading")')
        return self

    def set_screen(self, width: int = 1200, height: int = 800, scale: float = 1) -> None:
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
            "width": width, "height": height, "deviceScaleFactor": scale, "mobile": False})
        self.wait_until(f"innerWidth === {width} && devicePixelRatio === {scale}")

    def set_scheme(self, scheme: str) -> None:
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {
            "features": [{"name": "prefers-color-scheme", "value": scheme}]})
        self.wait_until(f'matchMedia("(prefers-color-scheme: {scheme})").matches')

    def errors(self) -> list[str]:
        """Exceptions and breaches of the page's policy since the last call."""
        return [entry["message"] for entry in self.driver.get_log("browser")
                if entry["level"] == "SEVERE"]

    def after_paint(self, expression: str, *arguments: Any) -> Any:
        """The value of a JavaScript expression, once what is due has been painted."""
        return self.driver.execute_async_script(f"""
            const done = arguments[arguments.length - 1];
            requestAnimationFrame(() => requestAnimationFrame(() => done({expression})));
            """, *arguments)

    def texts(self, selector: str) -> list[str]:
        """Of the elements that are not hidden."""
        return self.driver.execute_script("""
            return [...document.querySelectorAll(arguments[0])]
                .filter(each => !each.closest("[hidden]")).map(each => each.textContent);
            """, selector)

    def text(self, selector: str) -> str:
        (text,) = self.texts(selector)
        return text

    def tooltip(self) -> dict[str, Any]:
        """The "name", the "places", and the cells of each row by its heading; empty if hidden."""
        return self.driver.execute_script("""
            const tip = document.getElementById("tooltip"), text = each => each.textContent;
            return tip.hidden ? {} : {
                name: text(tip.firstChild), places: [...tip.querySelectorAll("p")].map(text),
                ...Object.fromEntries([...tip.querySelectorAll("tr")].map(
                    row => [text(row.cells[0]), [...row.cells].slice(1).map(text)]))};""")

    def _area(self, selector: str) -> dict[str, float]:
        """The page learns of a new size only with its next paint, and then drops what the mouse is
        over. So the mouse waits for that."""
        return self.after_paint(
            "document.querySelector(arguments[0]).getBoundingClientRect().toJSON()", selector)

    def _mouse(self, kinds: list[str], selector: str, share: float, y: float, **more: Any) -> None:
        area = self._area(selector)
        for kind in kinds:
            self.driver.execute_cdp_cmd("Input.dispatchMouseEvent", {
                "type": kind, "x": area["x"] + share * area["width"], "y": area["y"] + y, **more})

    def hover_over(self, selector: str, share: float) -> None:
        self._mouse(["mouseMoved"], selector, share, ROW_HEIGHT / 2)

    def hover(self, row: int, share: float) -> dict[str, Any]:
        self._mouse(["mouseMoved"], "#extent", share, (row + 0.5) * ROW_HEIGHT)
        return self.tooltip()

    def click(self, row: int, share: float) -> None:
        self._mouse(["mousePressed", "mouseReleased"], "#extent", share, (row + 0.5) * ROW_HEIGHT,
                    button="left", clickCount=1)

    def colour(self, row: int, share: float) -> list[int]:
        """Red, green, blue and alpha, from above the frame's text."""
        return self.after_paint("""[...graph.getContext("2d").getImageData(
            arguments[0] * graph.width, (arguments[1] - scroller.scrollTop) * devicePixelRatio,
            1, 1).data]""", share, row * ROW_HEIGHT + 2)

    def choose(self, text: str, among: str = "button, option") -> None:
        """Clicks on the button or menu item with this text."""
        self.driver.execute_script("""
            return [...document.querySelectorAll(arguments[1])]
                .find(each => each.textContent === arguments[0]);""", text, among).click()

    def type(self, keys: str) -> None:
        from selenium.webdriver import ActionChains  # Not at the top, where it may be missing.
        ActionChains(self.driver).send_keys(keys).perform()
