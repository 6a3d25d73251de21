"""Drives a stock Firefox by WebDriver BiDi, which Playwright cannot do for an ESR release."""

import itertools
import json
import os
import re
import subprocess
import time
from contextlib import contextmanager

from websockets.sync.client import connect

ENTER = "\ue007"
_OFFLINE = {
    "app.normandy.enabled": False,
    "browser.region.network.url": "",
    "datareporting.policy.dataSubmissionEnabled": False,
    "dom.push.connection.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
}
_LIGHT = {"browser.newtabpage.enabled": False, "dom.ipc.processPrelaunch.enabled": False}


@contextmanager
def started(program, folder):
    """A tab of a new profile, whose downloads go to `folder`."""
    (profile := folder / "profile").mkdir()
    settings = _OFFLINE | _LIGHT
    settings |= {"browser.download.folderList": 2, "browser.download.dir": str(folder)}
    lines = (f"user_pref({json.dumps(k)}, {json.dumps(v)});\n" for k, v in settings.items())
    (profile / "user.js").write_text("".join(lines))
    command = [program, "--headless", "--profile", profile, "--remote-debugging-port", "0"]
    environment = os.environ | {"HOME": str(profile)}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as firefox:
        try:
            address = next(filter(None, (re.search(r"ws://\S+", x) for x in firefox.stderr)))[0]
            with connect(f"{address}/session", proxy=None, open_timeout=120) as socket:
                yield Tab(socket)
        finally:
            firefox.terminate()


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


class Tab:
    def __init__(self, socket):
        self._socket, self._numbers = socket, itertools.count()
        self.errors = []
        self._send("session.new", capabilities={})
        self._send("session.subscribe", events=["log.entryAdded"])
        self._context = self._send("browsingContext.getTree")["contexts"][0]["context"]

    def visit(self, path):
        for url in ("about:blank", path.as_uri()):
            self._send("browsingContext.navigate", context=self._context, url=url, wait="complete")

    def evaluate(self, expression):
        target = {"context": self._context}
        found = self._send(
            "script.evaluate", expression=expression, target=target, awaitPromise=True
        )
        assert found["type"] == "success", found
        return found["result"]

    def text(self, selector):
        return self.evaluate(f"document.querySelector({selector!r}).textContent")["value"]

    def type(self, keys):
        self._act("key", [{"type": way, "value": k} for k in keys for way in ("keyDown", "keyUp")])

    def click(self, selector):
        origin = {"type": "element", "element": self._element(selector)}
        presses = [{"type": way, "button": 0} for way in ("pointerDown", "pointerUp")]
        self._act("pointer", [{"type": "pointerMove", "x": 0, "y": 0, "origin": origin}, *presses])

    def give_file(self, selector, path):
        field = self._element(selector)
        self._send("input.setFiles", context=self._context, element=field, files=[str(path)])

    def _element(self, selector):
        return {"sharedId": self.evaluate(f"document.querySelector({selector!r})")["sharedId"]}

    def _act(self, device, actions):
        source = {"type": device, "id": device, "actions": actions}
        self._send("input.performActions", context=self._context, actions=[source])

    def _send(self, method, **params):
        number = next(self._numbers)
        self._socket.send(json.dumps({"id": number, "method": method, "params": params}))
        while (reply := json.loads(self._socket.recv(timeout=120))).get("id") != number:
            if reply["params"].get("level") == "error":
                self.errors.append(reply["params"]["text"])
        assert reply["type"] == "success", reply
        return reply["result"]
