"""What must hold for every page, and names that would break it if they became markup."""

import base64
import io
import re

import numpy as np
from PIL import Image

MARKUP = ["<img src=x onerror=document.title=1>", "\"'><blink>&amp;{}", "<script>naïve 猫<!--"]
OWN_TAGS = """html head meta title style body header nav main section article div span p a h1 h2 h3 b i small code pre
    mark details summary dl dt dd figure figcaption img table thead tbody tr th td svg g text line polyline path
    circle""".split()  # noqa: SIM905


def brightness(browser, selector):
    return np.mean(Image.open(io.BytesIO(browser.screenshot(selector))).convert("L"))


def open_sound(browser, page):
    """Opens it, light and wide, after trying it dark and on a phone."""
    browser.open(page, scheme="dark", width=390)
    assert browser.value("document.documentElement.scrollWidth <= innerWidth")
    assert brightness(browser, "header") < 64
    browser.show_as()
    assert browser.value("document.documentElement.scrollWidth <= innerWidth")
    assert brightness(browser, "header") > 192
    assert set(browser.each("*", "e.localName")) <= set(OWN_TAGS)
    assert not any(browser.each("*", "e.getAttributeNames().some(name => name.startsWith('on'))"))
    assert len([url for url in browser.requests if not url.startswith("data:")]) == 1
    assert browser.complaints == []
    assert all(browser.each("img", "e.naturalWidth > 0 && e.width > 0"))
    assert all(browser.each("nav a", "document.querySelector(e.hash) != null"))
    assert not re.search(r"\bnan\b|no picture", browser.value("document.body.innerText"))
    return browser


def pictures(browser, selector):
    """As RGB arrays, decoded without the browser."""
    files = [io.BytesIO(base64.b64decode(url.partition(",")[2])) for url in browser.each(selector, "e.src")]
    return [np.array(Image.open(file).convert("RGB"), int) for file in files]


def matrix(browser):
    return [[int(cell.replace(",", "") or 0) for cell in row[1:]] for row in browser.rows(".matrix")]


def hardest(browser, side):
    """The titles of the samples with the highest loss."""
    return browser.each(f"#highest-loss .samples.{side} code")
