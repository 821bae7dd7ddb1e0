"""A TCP relay on loopback, to count round trips and to strike at a chosen request."""

import select
import socket
import socketserver
import threading
from contextlib import suppress

from tests.support.servers import HOST


class Relay:
    """`on_request(data)` sees what clients send. If it gives True, the reply to that is lost."""

    def __init__(self, port):
        self.on_request = lambda data: False
        self.requests = []
        """The size of each one that a client sent and then waited on."""
        self.target = port
        self._server = socketserver.ThreadingTCPServer((HOST, 0), self._serve)
        self._server.daemon_threads = True
        self.port = self._server.server_address[1]
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def _serve(self, client, *_):
        with suppress(OSError), socket.create_connection((HOST, self.target)) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            sent, loses_reply = 0, False
            while True:
                source = select.select([client, server], [], [])[0][0]
                if not (data := source.recv(2**16)):
                    return
                if source is client:
                    sent += len(data)
                    loses_reply |= bool(self.on_request(data))
                    server.sendall(data)
                    continue
                if sent:
                    self.requests.append(sent)
                if loses_reply:
                    return
                sent = 0
                client.sendall(data)
