"""Loaded by the API server under test and by its workers, so that they cannot leave loopback.

No name reaches a real resolver: FENCE_NAMES says what each one answers. With FENCE_PORTS, only
those ports can be connected to.
"""

import ipaddress
import json
import os
import socket
import sys

_NAMES = {"localhost": ["127.0.0.1"]} | json.loads(os.environ.get("FENCE_NAMES", "{}"))
_PORTS = json.loads(os.environ.get("FENCE_PORTS", "null"))
_real_getaddrinfo = socket.getaddrinfo


def _getaddrinfo(host, port, family=0, type=0, proto=0, flags=0):
    host = host.decode() if isinstance(host, bytes) else host
    return [
        answer
        for address in _NAMES.get(host, [host])
        for answer in _real_getaddrinfo(
            address, port, family, type, proto, flags | socket.AI_NUMERICHOST
        )
    ]


def _refuse_the_outside(event, arguments):
    if event in ("socket.gethostbyname", "socket.gethostbyaddr"):
        raise socket.gaierror(socket.EAI_NONAME, "fenced in")
    if event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host, port = arguments[1][:2]
        is_inside = _is_loopback(host) and (_PORTS is None or port in _PORTS)
        if not is_inside:
            raise ConnectionRefusedError(111, "fenced in")


def _is_loopback(host):
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


if _PORTS is not None:
    # It resolves and connects in C, out of our sight.
    sys.modules["uvloop"] = None
socket.getaddrinfo = _getaddrinfo
sys.addaudithook(_refuse_the_outside)
