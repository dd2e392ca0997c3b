"""The example challenge from registration to the final ranking, in headless Chromium.

Set ENDOEVAL_SCREENSHOTS to a directory to keep a picture of each step.
"""

import base64
import os
import shutil
from pathlib import Path

import pytest
from selenium.webdriver.common.by import By
from selenium.webdriver.support.expected_conditions import staleness_of
from selenium.webdriver.support.wait import WebDriverWait

from tests.end_to_end.test_pages import HTML_PAYLOAD, browser  # noqa: F401
from tests.support.challenge import register_team
from tests.support.programs import SOURCE_DIRECTORY, Server, run_program


@pytest.fixture(scope="module")
def example_directory(demo_directory, tmp_path_factory):
    directory = tmp_path_factory.mktemp("challenge")
    shutil.copytree(SOURCE_DIRECTORY / "examples/challenge", directory, dirs_exist_ok=True)
    shutil.copytree(demo_directory, directory / "validation")
    run_program("endoeval-server", "demo-data", directory / "test", "--seed", 1)
    return directory


class Visitor:
    def __init__(self, driver, width):
        self.driver, self.width, self.step = driver, width, 0
        viewport = {"width": width, "height": 600, "deviceScaleFactor": 1, "mobile": False}
        driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", viewport)
        driver.execute_cdp_cmd("Emulation.setScrollbarsHidden", {"hidden": True})
        driver.execute_cdp_cmd("Network.clearBrowserCookies", {})

    def click(self, text):
        """Clicks the first link or button with `text`, and waits for the next page."""
        element = self.driver.find_element(By.XPATH, f"//*[self::a or self::button][.='{text}']")
        element.click()
        WebDriverWait(self.driver, 60, 0.02).until(staleness_of(element))

    def fill_form(self, **fields):
        for name, value in fields.items():
            self.driver.find_element(By.NAME, name).send_keys(value)

    def read_rows(self, table_class):
        rows = self.driver.find_elements(By.CSS_SELECTOR, f".{table_class} tbody tr")
        cells = [row.find_elements(By.TAG_NAME, "td") for row in rows]
        return [[cell.get_property("innerText").split("\n")[0] for cell in row] for row in cells]

    def check_page(self, name, *expected_texts):
        text = self.driver.find_element(By.TAG_NAME, "main").text
        assert all(expected_text in text for expected_text in expected_texts), text
        assert self.driver.find_elements(By.CSS_SELECTOR, "body script") == []
        assert "endoeval_" not in self.driver.current_url
        root = self.driver.find_element(By.TAG_NAME, "html")
        assert root.get_property("scrollWidth") <= self.width, name
        self.step += 1
        if directory := os.environ.get("ENDOEVAL_SCREENSHOTS"):
            clip = {"x": 0, "y": 0, "width": self.width, "height": root.size["height"], "scale": 1}
            options = {"clip": clip, "captureBeyondViewport": True}
            image = self.driver.execute_cdp_cmd("Page.captureScreenshot", options)["data"]
            path = Path(directory) / f"{self.width}-{self.step:02}-{name}.png"
            path.write_bytes(base64.b64decode(image))


@pytest.mark.parametrize("width", [1280, 360])
def test_team_registers_competes_and_sees_final_ranking(
    width,
    browser,  # noqa: F811
    example_directory,
    tmp_path,
):
    def submit_method(token, task, phase, method, *flags, exit_code=0):
        predictions = example_directory / f"{phase}/methods/{method}/{task}"
        arguments = ["submit", f"demo-{task}-{phase}", predictions, "--method", method, *flags]
        return server.run_client(token, *arguments, exit_code=exit_code)

    def open_page(path):
        browser.get(server.http_url + path)

    visitor = Visitor(browser, width)
    with Server(tmp_path) as server:
        server.run_admin("apply", example_directory / "challenge.toml")
        browser.get(server.start().http_url)
        visitor.check_page("index", "Synthetic Endoscopy Challenge", "Camera pose")
        visitor.click("Register")
        visitor.fill_form(team="Vision Lab", affiliation=HTML_PAYLOAD, email="lab@example.org")
        browser.find_element(By.NAME, "accept_terms").click()
        visitor.check_page("register", "Each person belongs to one team.")
        visitor.click("Register")
        visitor.check_page("token", "shown only once", "must approve")
        token = browser.find_element(By.ID, "token").text

        visitor.click("Your team")
        visitor.fill_form(token=token)
        visitor.click("Sign in")
        visitor.check_page("pending", "awaits the organiser's approval")
        assert ["403" in entry["message"] for entry in browser.get_log("browser")] == [True]
        rival = register_team(server, "Rival", "demo")
        server.run_admin("approve", "--all")
        visitor.fill_form(token=token)
        visitor.click("Sign in")
        assert browser.execute_script("return document.cookie") == ""

        baseline = server.run_admin("token", "--team", "Organisers", "--baseline").stdout.strip()
        for phase, own_method, rival_method in [
            ("validation", "blurry", "sharp"),
            ("test", "sharp", "blurry"),
        ]:
            submit_method(baseline, "views", phase, "steady")
            for task in ("views", "depth"):
                submit_method(token, task, phase, own_method)
                submit_method(rival, task, phase, rival_method)
        submit_method(token, "pose", "test", "sharp")
        submit_method(token, "depth", "test", "quick", "--prediction-glob", "*0002*", exit_code=2)
        open_page("/team")
        visitor.check_page("team", "2 of 3 left today", "withheld", "input", "demo: approved")
        open_page("/c/demo")
        visitor.check_page("challenge", "Overall ranking", "test closes", HTML_PAYLOAD)
        assert visitor.read_rows("overall") == [
            ["1", "Rival", "1.00", "1", "1"],
            ["2", "Vision Lab", "2.00", "2", "2"],
        ]
        visitor.click("validation")
        visitor.check_page("validation", "the mean of the ranks on PSNR and SSIM")
        assert [row[:2] for row in visitor.read_rows("board")] == [
            ["1", "Rival"],
            ["baseline", "Organisers"],
            ["2", "Vision Lab"],
        ]
        open_page("/b/demo-views-test")
        visitor.check_page("test", "withheld until the reveal")
        visitor.click("How to submit")
        visitor.check_page("submit", "2 of 3 left in total", "160×128", "--downscale 2")
        open_page("/e/7")
        visitor.check_page("blind-entry", "by Vision Lab", "withheld until the reveal")

        server.run_admin("reveal", "--challenge", "demo", "--close-now")
        submit_method(rival, "views", "test", "sharp")
        open_page("/b/demo-views-test")
        visitor.check_page("revealed", "final standings, open to late entries")
        assert [row[0] for row in visitor.read_rows("board")] == ["1", "baseline", "2", "1 (late)"]
        visitor.click("demo")
        visitor.check_page("final", "Final ranking")
        assert "2099" not in browser.page_source
        expected_rows = [
            ["1", "Vision Lab", "1.00", "1", "1", "1"],
            ["2", "Rival", "2.00", "2", "2", "-"],
        ]
        assert visitor.read_rows("overall") == expected_rows
        visitor.click("Your team")
        visitor.click("Sign out")
        visitor.check_page("sign-in", "Team token")
        server.run_admin("export", tmp_path / "export", "--challenge", "demo")

    browser.get((tmp_path / "export/site/index.html").as_uri())
    assert visitor.read_rows("overall") == expected_rows
    visitor.click("validation")
    visitor.click("session=002")
    visitor.check_page("static-site", "No intervals")
    browser.get((tmp_path / "export/stability/demo-views-test/index.html").as_uri())
    visitor.check_page("stability", "Bootstrap ranks", "SSIM: agreement between the methods")
