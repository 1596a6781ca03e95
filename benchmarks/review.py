"""Times the review page from a key to the next frame: python -m benchmarks.review"""

import statistics
import tempfile
from pathlib import Path

import cacscore
from tests.support.browser import chromium, reviewing
from tests.support.data import SHARED

# Presses a key, waits for the attribute that the page sets after drawing, and then for a frame.
TIMED = """([key, selector]) => new Promise((resolve, reject) => {
  setTimeout(() => reject(new Error(`The key ${key} changed nothing`)), 5000);
  const started = performance.now();
  const observer = new MutationObserver(() => {
    observer.disconnect();
    requestAnimationFrame(() => resolve(performance.now() - started));
  });
  const attributeFilter = ["data-slice", "data-version"];
  observer.observe(document.querySelector(selector), { attributeFilter });
  document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
})"""


def main():
    times_ms = {"slice change": [], "edit": [], "undo": []}
    with tempfile.TemporaryDirectory() as out, chromium() as browser:
        cacscore.score(SHARED / "dicom" / "philips-gated", out)
        with reviewing(browser, Path(out)) as review:
            page = review.page
            for _ in range(30):
                times_ms["slice change"].append(page.evaluate(TIMED, ["ArrowDown", "#image"]))
            for _ in range(15):
                page.click("#lesions button >> nth=0")
                page.wait_for_selector("#message:has-text('selected')")
                times_ms["edit"].append(page.evaluate(TIMED, ["3", "body"]))
                times_ms["undo"].append(page.evaluate(TIMED, ["u", "body"]))
    for name, own in times_ms.items():
        print(f"{name}: median {statistics.median(own):.0f} ms, worst {max(own):.0f} ms")


if __name__ == "__main__":
    main()
