"""
Headless Chromium and Firefox, for tests and benchmarks. A test takes the `page` fixture for
Chromium, or `each_page` to run in both.
"""

import json
import os
import shutil
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

import websocket
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.firefox.service import Service as FirefoxService
from selenium.webdriver.support.wait import WebDriverWait
from toolchains import geckodriver

CHROMIUM_FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--disable-dev-shm-usage",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-smooth-scrolling",
    "--host-resolver-rules=MAP * ~NOTFOUND",
)
FIREFOX_PREFERENCES = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "dom.push.connection.enabled": False,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "general.smoothScroll": False,
    "fission.autostart": False,
    "dom.ipc.processPrelaunch.enabled": False,
}
WAIT_SECONDS = 60


def program(name: str) -> str:
    path = shutil.which(name)
    if not path:
        raise FileNotFoundError(f"{name} is not on PATH; `./dev setup test` installs it")
    return path


class Browser(ABC):
    """One tab. `driver` is Selenium's."""

    def __init__(self, driver: Any) -> None:
        self.driver = driver
        self.opened = {"about:blank"}

    @abstractmethod
    def emulate(self, width: int, height: int, dark: bool) -> None:
        """Sets the size of the viewport, and the system's theme."""

    @abstractmethod
    def drain_logs(self) -> tuple[list[str], list[str]]:
        """Console warnings and errors, and the addresses requested, since the last call."""

    def close(self) -> None:
        self.driver.quit()

    def open(self, path: Path, width: int = 1366, height: int = 900, dark: bool = False) -> None:
        self.emulate(width, height, dark)
        address = Path(path).resolve().as_uri()
        self.opened.add(address)
        self.driver.get(address)

    def find(self, selector: str) -> Any:
        return self.driver.find_element("css selector", selector)

    def find_all(self, selector: str) -> Any:
        return self.driver.find_elements("css selector", selector)

    def run(self, script: str, *arguments: object) -> Any:
        return self.driver.execute_script(script, *arguments)

    def until(self, condition: Any) -> Any:
        """Waits for condition() to be true, and returns what it gave."""
        return WebDriverWait(self.driver, WAIT_SECONDS, 0.02).until(lambda _: condition())

    def actions(self) -> Any:
        return webdriver.ActionChains(self.driver, duration=0)

    def complaints(self) -> list[str]:
        """Console warnings and errors, and requests for anything but the opened files, so far."""
        console, addresses = self.drain_logs()
        return console + [
            f"requested {address}"
            for address in addresses
            if address.split("#")[0] not in self.opened and not address.startswith("data:")
        ]


class Chromium(Browser):
    def __init__(self) -> None:
        options = webdriver.ChromeOptions()
        options.binary_location = program("chromium")
        for flag in CHROMIUM_FLAGS:
            options.add_argument(flag)
        if os.geteuid() == 0:
            options.add_argument("--no-sandbox")  # it does not start as root otherwise
        options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
        service = Service(program("chromedriver"))
        super().__init__(webdriver.Chrome(service=service, options=options))
        self.driver.get("about:blank")
        self.drain_logs()

    def emulate(self, width: int, height: int, dark: bool) -> None:
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        scheme = {"name": "prefers-color-scheme", "value": "dark" if dark else "light"}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": [scheme]})

    def drain_logs(self) -> tuple[list[str], list[str]]:
        console, performance = map(self.driver.get_log, ("browser", "performance"))
        events = [json.loads(entry["message"])["message"] for entry in performance]
        requests = [event for event in events if event["method"] == "Network.requestWillBeSent"]
        return (
            [entry["message"] for entry in console if entry["level"] in ("SEVERE", "WARNING")],
            [event["params"]["request"]["url"] for event in requests],
        )


class Firefox(Browser):
    """Logs and the viewport go through WebDriver BiDi, which Debian's Selenium does not speak."""

    def __init__(self) -> None:
        options = webdriver.FirefoxOptions()
        options.binary_location = program("firefox-esr")
        options.add_argument("--headless")
        for name, value in FIREFOX_PREFERENCES.items():
            options.set_preference(name, value)
        options.set_capability("webSocketUrl", True)
        service = FirefoxService(
            str(geckodriver()),
            # The theme is a preference, which only the browser's own scripts may set.
            service_args=["--allow-system-access"],
            log_path=os.devnull,
            # Without this, a release of Firefox ignores services.settings.server.
            env={**os.environ, "MOZ_REMOTE_SETTINGS_DEVTOOLS": "1"},
        )
        super().__init__(webdriver.Firefox(service=service, options=options))
        self.socket = websocket.create_connection(
            self.driver.capabilities["webSocketUrl"], WAIT_SECONDS, suppress_origin=True
        )
        self.events: list[Any] = []
        self.tab = self.driver.current_window_handle
        events = ["log.entryAdded", "network.beforeRequestSent"]
        self.command("session.subscribe", events=events, contexts=[self.tab])

    def close(self) -> None:
        self.socket.shutdown()
        super().close()

    def command(self, method: str, **parameters: object) -> None:
        """Keeps the events that come before the answer."""
        self.socket.send(json.dumps({"id": 1, "method": method, "params": parameters}))
        while (message := json.loads(self.socket.recv()))["type"] == "event":
            self.events.append(message["params"])
        assert message["type"] == "success", message

    def emulate(self, width: int, height: int, dark: bool) -> None:
        size = {"width": width, "height": height}
        self.command("browsingContext.setViewport", context=self.tab, viewport=size)
        with self.driver.context(self.driver.CONTEXT_CHROME):
            preference = "layout.css.prefers-color-scheme.content-override"
            self.run("Services.prefs.setIntPref(...arguments)", preference, 0 if dark else 1)

    def drain_logs(self) -> tuple[list[str], list[str]]:
        # A round trip through the page, behind whatever it has logged.
        target = {"context": self.tab}
        self.command("script.evaluate", expression="0", target=target, awaitPromise=False)
        events, self.events = self.events, []
        return (
            [event["text"] for event in events if event.get("level") in ("error", "warn")],
            [event["request"]["url"] for event in events if "request" in event],
        )
