"""Remakes the README's picture from the demo scan: python -m benchmarks.picture"""

import tempfile
from pathlib import Path

from cacscore.demo import run_demo
from tests.support.browser import chromium
from tests.support.data import ROOT

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as out, chromium() as browser:
        run_demo(Path(out))
        page = browser.new_page(viewport={"width": 1120, "height": 1000})
        page.goto((Path(out) / "report.html").as_uri())
        page.screenshot(path=ROOT / "docs" / "report.jpg", quality=85)
