#!/usr/bin/env python3
"""Drives headless Chromium by its DevTools pipe. Reads a step from each line of stdin:

    open FILE[#CHOICES] load a page
    reload
    back                as the browser's button does
    click SCRIPT        with the mouse, in the middle of that element, which must be visible once scrolled to
    print FILE          a PDF; `printed` then holds what `onPaper()` returned meanwhile
    theme light|dark    as the system's preference
    size WIDTH HEIGHT
    press KEY...        real key events: Tab, Enter, ArrowDown, a, ...
    run SCRIPT          prints its value, if it has one
    expect JSON := SCRIPT
    shoot FILE          a PNG of the window

Fails on a wrong expectation, anything on the console, or a request for anything but the page.
"""
import base64
import json
import os
import pathlib
import subprocess
import sys
import tempfile

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
         "--disable-component-update", "--disable-sync", "--disable-extensions", "--disable-dev-shm-usage",
         "--hide-scrollbars", "--host-resolver-rules=MAP * ~NOTFOUND", "--remote-debugging-pipe"]
KEY_CODES = {"Backspace": 8, "Tab": 9, "Enter": 13, "Escape": 27}
COMPLAINTS = ("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded", "Page.javascriptDialogOpening")
HELPERS = """var all = selector => [...document.querySelectorAll(selector)];
var texts = selector => all(selector).map(element => element.textContent);
var column = n => texts(`.scroll td:nth-child(${n})`);
var says = text => document.body.innerText.includes(text);
var find = (selector, text) => all(selector).find(element => element.textContent.includes(text));
var address = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
var pick = name => Object.assign(all("select")[0], {value: name}).dispatchEvent(new Event("change"));
var isSeen = element => {
    const box = element.getBoundingClientRect(), found = document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2);
    return box.width > 0 && box.right <= innerWidth && element.contains(found);
};"""


class Browser:
    def __init__(self, folder):
        flags = FLAGS + [f"--user-data-dir={folder}"] + (["--no-sandbox"] if os.geteuid() == 0 else [])
        # Chromium reads descriptor 3 and writes 4.
        self.process = subprocess.Popen(["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh"]
                                        + flags, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.pending, self.session, self.url, self.loaded = b"", {}, None, False
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(domain + ".enable")

    def close(self):
        self.process.stdin.close()
        self.process.stdout.read()
        self.process.wait()

    def receive(self):
        while b"\0" not in self.pending:
            self.pending += self.process.stdout.read1() or sys.exit("Chromium ended")
        text, self.pending = self.pending.split(b"\0", 1)
        message = json.loads(text)
        method = message.get("method")
        is_request = method == "Network.requestWillBeSent" and message["params"]["request"]["url"] != self.url
        if method in COMPLAINTS or is_request or "error" in message:
            sys.exit(f"unexpected: {message}")
        self.loaded |= method == "Page.loadEventFired"
        return message

    def call(self, method, **params):
        self.process.stdin.write(json.dumps({"id": 1, "method": method, "params": params, **self.session}).encode())
        self.process.stdin.write(b"\0")
        self.process.stdin.flush()
        while "id" not in (message := self.receive()):
            pass
        return message["result"]

    def evaluate(self, script):
        answer = self.call("Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True)
        if "exceptionDetails" in answer:
            sys.exit(f"{script}: {answer['result']}")
        return answer["result"].get("value")

    def load(self, method, **params):
        self.loaded = False
        self.call(method, **params)
        while not self.loaded:
            self.receive()
        self.evaluate(HELPERS)

    def step_open(self, target):
        path, mark, choices = target.partition("#")
        url = pathlib.Path(path).resolve().as_uri()
        if url == self.url:  # Otherwise only the fragment would change, and nothing would load.
            self.load("Page.navigate", url="about:blank")
        self.url = url
        self.load("Page.navigate", url=url + mark + choices)

    def step_reload(self, _):
        self.load("Page.reload")

    def step_back(self, _):
        self.evaluate("new Promise(done => { addEventListener('popstate', () => done()); history.back(); })")

    def step_click(self, script):
        # The page hears of a scroll only with the next frame, which a person's click never comes before.
        point = self.evaluate(f"""(async element => {{
            element.scrollIntoView({{block: "nearest"}});
            await new Promise(requestAnimationFrame);
            const box = element.getBoundingClientRect();
            return isSeen(element) && {{x: box.x + box.width / 2, y: box.y + box.height / 2}};
        }})({script})""") or sys.exit(f"{script} cannot be seen")
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **point)

    def step_print(self, path):
        self.evaluate("addEventListener('beforeprint', () => window.printed = window.onPaper?.())")
        pathlib.Path(path).write_bytes(base64.b64decode(self.call("Page.printToPDF")["data"]))

    def step_theme(self, name):
        self.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": name}])

    def step_size(self, text):
        width, height = map(int, text.split())
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)

    def step_press(self, keys):
        for key in keys.split():
            text = "\r" if key == "Enter" else key if len(key) == 1 else ""
            for kind in ("keyDown", "keyUp"):
                self.call("Input.dispatchKeyEvent", type=kind, key=key, text=text,
                          windowsVirtualKeyCode=KEY_CODES.get(key, 0))

    def step_run(self, script):
        if (value := self.evaluate(script)) is not None:
            print(value)

    def step_expect(self, text):
        wanted, script = text.split(" := ", 1)
        if (value := self.evaluate(script)) != json.loads(wanted):
            sys.exit(f"{script}\n  is {json.dumps(value)}\n  and not {wanted}")

    def step_shoot(self, path):
        pathlib.Path(path).write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))


def main():
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        browser = Browser(folder)
        try:
            for line in filter(str.strip, sys.stdin):
                step, _, argument = line.strip().partition(" ")
                getattr(browser, "step_" + step)(argument)
        finally:
            browser.close()


if __name__ == "__main__":
    main()
