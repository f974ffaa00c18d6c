"""Headless Chromium, driven by the DevTools protocol through a pipe."""

import base64
import json
import os
import shutil
import subprocess
import time
from pathlib import Path

PROGRAM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
FLAGS = [
    "--headless",
    "--remote-debugging-pipe",
    "--disable-gpu",
    "--hide-scrollbars",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]


class Browser:
    """One tab. `requests` has every address that its page has asked for, and `complaints` what its console says."""

    def __init__(self, profile):
        flags = [*FLAGS, f"--user-data-dir={profile}", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
        on_pipes = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", PROGRAM, *flags]
        self.process = subprocess.Popen(on_pipes, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.unread, self.count, self.session = b"", 0, {}
        self.requests, self.complaints, self.loads = [], [], 0
        tab = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **tab)
        for domain in ("Page", "Network", "Log"):
            self.call(f"{domain}.enable")

    def close(self):
        self.process.communicate(json.dumps({"id": 0, "method": "Browser.close"}).encode() + b"\0", timeout=60)

    def receive(self):
        while b"\0" not in self.unread:
            more = self.process.stdout.read1()
            assert more, "Chromium has ended"
            self.unread += more
        text, _, self.unread = self.unread.partition(b"\0")
        message = json.loads(text)
        match message.get("method"):
            case "Network.requestWillBeSent":
                self.requests.append(message["params"]["request"]["url"])
            case "Log.entryAdded":
                self.complaints.append(message["params"]["entry"]["text"])
            case "Page.loadEventFired":
                self.loads += 1
        return message

    def call(self, method, **params):
        self.count += 1
        request = {"id": self.count, "method": method, "params": params} | self.session
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        self.process.stdin.flush()
        while (message := self.receive()).get("id") != self.count:
            pass
        if "error" in message:
            raise RuntimeError(message["error"])
        return message["result"]

    def show_as(self, scheme="light", width=1200):
        self.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=900, deviceScaleFactor=1, mobile=False)

    def open(self, page, **look):
        self.show_as(**look)
        self.requests, self.complaints, self.loads = [], [], 0
        self.call("Page.navigate", url=Path(page).absolute().as_uri())
        while self.loads == 0:
            self.receive()
        return self

    def value(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def each(self, selector, expression="e.textContent"):
        return self.value(f"[...document.querySelectorAll({json.dumps(selector)})].map(e => {expression})")

    def rows(self, selector):
        return self.each(f"{selector} tbody tr", "[...e.cells].map(cell => cell.textContent)")

    def wait_for(self, expression, seconds=120):
        """Across any reloads that the page makes itself."""
        for _ in range(4 * seconds):
            try:
                if self.value(f"document.readyState == 'complete' && ({expression})"):
                    return
            except RuntimeError:  # it was between two documents
                pass
            time.sleep(0.25)
        raise TimeoutError(expression)

    def screenshot(self, selector="html"):
        """A PNG of the first such element."""
        x, y, width, height = self.each(selector, "(r => [r.x, r.y, r.width, r.height])(e.getBoundingClientRect())")[0]
        clip = {"x": x, "y": y + self.value("scrollY"), "width": width, "height": height, "scale": 1}
        return base64.b64decode(self.call("Page.captureScreenshot", clip=clip, captureBeyondViewport=True)["data"])
