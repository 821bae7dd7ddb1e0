"""A real forward proxy on loopback."""

import re
import socket

from tests.support.servers import HOST, Server


class Tinyproxy(Server):
    """Its connections to sites come from `source`, so a site can tell them from direct ones."""

    program = "tinyproxy"

    def __init__(self, folder, *, login=None, source="127.0.0.2"):
        super().__init__(folder)
        self.login, self.source = login, source

    @property
    def requests(self):
        """The method and target of each request that it got."""
        return re.findall(r"Request \(file descriptor \d+\): (\S+ \S+)", self.log.read_text())

    def _arguments(self):
        lines = [f"Port {self.port}", f"Listen {HOST}", f"Bind {self.source}", "LogLevel Connect"]
        lines += [f'LogFile "{self.log}"', "Timeout 30", "MaxClients 100"]
        lines += [f"BasicAuth {' '.join(self.login)}"] if self.login else []
        config = self.folder / "tinyproxy.conf"
        config.write_text("\n".join(lines) + "\n")
        return ["-d", "-c", config]

    def _is_ready(self):
        socket.create_connection((HOST, self.port), timeout=2).close()
        return True
