"""Drives Debian's Chromium through its DevTools protocol, over two pipes."""

import base64
import json
import os
import subprocess
import tempfile
import time
from contextlib import contextmanager

FLAGS = """--headless --no-sandbox --disable-gpu --remote-debugging-pipe
    --disable-background-networking --disable-component-update --no-first-run""".split()
ONLY_LOOPBACK = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
KEY_CODES = {"Enter": 13, "Escape": 27, "Tab": 9}
CTRL, SHIFT = 2, 8


class Tab:
    def __init__(self, process):
        self.process, self.session, self.serial, self.unread = process, None, 0, b""
        self.errors, self.requested = [], []
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)["sessionId"]
        self.call("Runtime.enable")
        self.call("Network.enable")
        self.resize(1400, 900)

    def receive(self):
        while b"\0" not in self.unread:
            more = os.read(self.process.stdout.fileno(), 1 << 20)
            assert more, "Chromium has ended"
            self.unread += more
        text, self.unread = self.unread.split(b"\0", 1)
        message = json.loads(text)
        if message.get("method") == "Runtime.exceptionThrown":
            self.errors.append(message["params"])
        if message.get("method") == "Network.requestWillBeSent":
            self.requested.append(message["params"]["request"]["url"])
        return message

    def call(self, method, **params):
        self.serial += 1
        session = {"sessionId": self.session} if self.session else {}
        message = {"id": self.serial, "method": method, "params": params, **session}
        self.process.stdin.write(json.dumps(message).encode() + b"\0")
        self.process.stdin.flush()
        while (reply := self.receive()).get("id") != self.serial:
            pass
        return reply.get("result", {})

    def value(self, expression):
        reply = self.call(
            "Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True
        )
        return None if "exceptionDetails" in reply else reply.get("result", {}).get("value")

    def until(self, expression):
        deadline = time.monotonic() + 60
        while (value := self.value(expression)) in (None, False, 0, ""):
            assert time.monotonic() < deadline, (expression, self.errors, self.texts("body"))
            time.sleep(0.01)
        return value

    def settle(self):
        """Waits until nothing is being fetched, twice, since an answer may bring a question."""
        for _ in range(2):
            self.value("new Promise(go => requestAnimationFrame(() => requestAnimationFrame(go)))")
            self.until("watchers.length && !document.querySelector('[aria-busy]')")

    def open(self, link, settles=True):
        self.call("Page.navigate", url="about:blank")
        self.until("!window.paintTracks")
        self.call("Page.navigate", url=link)
        if settles:
            self.settle()

    def resize(self, width, height):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)

    def texts(self, selector, member="textContent"):
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.value(f"{found}.map(one => one.{member})")

    def table(self, selector):
        return self.texts(f"{selector} tbody tr", "innerText.split('\\t')")

    def point(self, selector, across=0.5, down=None):
        """A place in the first such element: a share of its width, and pixels from its top."""
        found = f"document.querySelector({json.dumps(selector)})"
        self.until(f"({found}.scrollIntoView({{ block: 'nearest' }}), true)")
        box = self.value(f"{found}.getBoundingClientRect().toJSON()")
        down = box["height"] / 2 if down is None else down
        return {"x": box["x"] + box["width"] * across, "y": box["y"] + down}

    def mouse(self, kind, point, **more):
        self.call("Input.dispatchMouseEvent", type=f"mouse{kind}", **point, **more)

    def drag(self, start, end, modifiers=0):
        self.mouse("Moved", start)
        for kind, point in ("Pressed", start), ("Moved", end), ("Released", end):
            self.mouse(kind, point, button="left", clickCount=1, modifiers=modifiers)

    def click(self, selector, *place):
        point = self.point(selector, *place)
        self.drag(point, point)

    def press(self, key, modifiers=0):
        code = key if len(key) > 1 else f"Digit{key}" if key.isdigit() else f"Key{key.upper()}"
        names = {"key": key, "code": code, "windowsVirtualKeyCode": KEY_CODES.get(key, 0)}
        text = {"text": "\r"} if key == "Enter" and not modifiers else {}
        self.call("Input.dispatchKeyEvent", type="keyDown", modifiers=modifiers, **names, **text)
        self.call("Input.dispatchKeyEvent", type="keyUp", modifiers=modifiers, **names)

    def type(self, text):
        self.value("document.activeElement.select()")
        self.call("Input.insertText", text=text)

    def picture(self):
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])


@contextmanager
def chromium():
    command = ["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    # Its helpers may write there for a moment after it has ended.
    profile = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
    command += [*FLAGS, ONLY_LOOPBACK, f"--user-data-dir={profile.name}"]
    with profile, subprocess.Popen(command, **pipes) as process:
        try:
            tab = Tab(process)
            yield tab
            assert not tab.errors
        finally:
            process.terminate()
