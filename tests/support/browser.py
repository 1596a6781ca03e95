"""Drives the review page in Chromium."""

from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.support.programs import program, serving

_SCREEN_POINT = """async ([row, column]) => {
  const { viewer } = await import("./static/review.js");
  const box = viewer.canvas.getBoundingClientRect(), [down, across] = viewer.scale();
  return [box.left + box.width / 2 + (column - viewer.centre[1]) * across,
          box.top + box.height / 2 + (row - viewer.centre[0]) * down];
}"""


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=program("chromium"), args=["--disable-quic"]
        )
        yield browser
        browser.close()


class ReviewPage:
    def __init__(self, page, address, server):
        self.page, self.address, self.server = page, address, server

    def go_to(self, z):
        self.page.fill("#slice", str(z))
        expect(self.page.locator("#image")).to_have_attribute("data-slice", str(z))

    def click(self, voxel):
        self.go_to(voxel[0])
        self.page.mouse.click(*self.page.evaluate(_SCREEN_POINT, list(voxel[1:])))

    def draw(self, z, corners):
        self.go_to(z)
        for number, corner in enumerate(corners):
            self.page.mouse.move(*self.page.evaluate(_SCREEN_POINT, list(corner)))
            if not number:
                self.page.mouse.down()
        self.page.mouse.up()

    def press(self, key):
        self.page.keyboard.press(key)

    def shows(self, **scores):
        for key, score in scores.items():
            expect(self.page.locator(f"tr[data-key={key}] td").nth(1)).to_have_text(f"{score:.1f}")


@contextmanager
def reviewing(browser, out, size=(1366, 768)):
    with serving("review", out, "--no-browser", "--reviewer", "Tester") as (server, address):
        page = browser.new_page(viewport=dict(zip(("width", "height"), size, strict=True)))
        faults = []
        page.on("pageerror", lambda error: faults.append(error))
        page.on(
            "request", lambda request: request.url.startswith(address) or faults.append(request.url)
        )
        page.goto(address)
        page.wait_for_selector("#image[data-slice]")
        yield ReviewPage(page, address, server)
        page.close()
        assert not faults
