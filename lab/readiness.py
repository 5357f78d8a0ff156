"""A readiness probe. Each has a thread of its own, so a slow container holds up no other."""

import http.client
import threading
from collections.abc import Callable

from lab.api import Object

_UNREADY_SECONDS = 0.5


class Readiness(threading.Thread):
    """The readiness of one run of a container."""

    def __init__(self, container: Object, address: str, on_change: Callable[[], None]) -> None:
        super().__init__(name=f"readiness of {container['name']}", daemon=True)
        self._probe, self._address, self._on_change = container.get("readinessProbe", {}), address, on_change
        self._ports = {port.get("name"): port["containerPort"] for port in container.get("ports", [])}
        self._ended = threading.Event()
        self.ready = "httpGet" not in self._probe

    def end(self) -> None:
        self._ended.set()

    def run(self) -> None:
        pause, dissent = self._probe.get("initialDelaySeconds", 0), 0
        while "httpGet" in self._probe and not self._ended.wait(pause):
            dissent = 0 if self._answers() == self.ready else dissent + 1
            if dissent >= self._probe["failureThreshold" if self.ready else "successThreshold"]:
                self.ready, dissent = not self.ready, 0
                self._on_change()
            pause = self._probe["periodSeconds"] if self.ready else _UNREADY_SECONDS

    def _answers(self) -> bool:
        request = self._probe["httpGet"]
        port = self._ports.get(request["port"], request["port"])
        if not isinstance(port, int):
            return False
        connection = http.client.HTTPConnection(self._address, port, timeout=self._probe["timeoutSeconds"])
        try:
            connection.request("GET", request["path"])
            return 200 <= connection.getresponse().status < 400
        except (OSError, http.client.HTTPException):
            return False
        finally:
            connection.close()
