"""What is left out of a spider's request wherever it outlives its job."""

import json
import re
from typing import Any
from urllib.parse import unquote_plus

HIDDEN = "***"
_LACKS_PASSWORD = "lacks_password"
_NEVER_ARCHIVED = ("authorization", "proxy-authorization")
_SECRET_HEADER = re.compile(r"auth|key|token|secret|passw|session|signature|cookie", re.IGNORECASE)
_PASSWORD_NAME = re.compile(
    r"passw(?:or)?d|passphrase|pwd|client.?secret|^(?:user.?)?(?:pass|pw)$", re.IGNORECASE
)
_FORM_FIELD = re.compile(r"(?<![^&])([^&=\s]++)=[^&]++")
_JSON_STRING = r'"(?:[^"\\]|\\.)*+"'
_JSON_FIELD = re.compile(rf"({_JSON_STRING})(?:(\s*+:\s*+){_JSON_STRING})?")
_USER_INFO = re.compile(r"^(\w+://)?[^/]*@")


def for_state(request: str | None) -> str | None:
    """For the ledger and for `retry_failed`: no cookies, and no password in the body.

    Headers and `meta` stay, since a later job needs them to make the request again.
    """
    return request and json.dumps(_without_login(request))


def for_archive(request: str | None) -> str | None:
    """Nothing is sent from the archive, so it has no credentials in headers or `meta` either."""
    if request is None:
        return None
    fields = _without_login(request)
    headers = {
        name: [HIDDEN] if is_secret_header(name) else values
        for name, values in fields.pop("headers", {}).items()
        if name.lower() not in _NEVER_ARCHIVED
    }
    meta = fields.get("meta", {})
    if meta.get("http_pass"):
        meta["http_pass"] = HIDDEN
    if isinstance(meta.get("proxy"), str):
        meta["proxy"] = _USER_INFO.sub(r"\1", meta["proxy"])
    return json.dumps(fields | ({"headers": headers} if headers else {}))


def lacks_password(request: str | None) -> bool:
    """Whether it has lost one, and so must not be sent again."""
    return bool(request and _LACKS_PASSWORD in request and json.loads(request).get(_LACKS_PASSWORD))


def is_secret_header(name: str) -> bool:
    return bool(_SECRET_HEADER.search(name))


def hide_passwords(body: str) -> str:
    """In a form or in JSON, by the names of the fields."""
    if body.lstrip().startswith(("{", "[")):
        return _JSON_FIELD.sub(_hide_json_field, body)
    return _FORM_FIELD.sub(_hide_form_field, body)


def _hide_json_field(field: re.Match[str]) -> str:
    is_password = field[2] and _PASSWORD_NAME.search(field[1][1:-1])
    return f'{field[1]}{field[2]}"{HIDDEN}"' if is_password else field[0]


def _hide_form_field(field: re.Match[str]) -> str:
    return f"{field[1]}={HIDDEN}" if _PASSWORD_NAME.search(unquote_plus(field[1])) else field[0]


def _without_login(request: str) -> dict[str, Any]:
    fields: dict[str, Any] = json.loads(request)
    fields.pop("cookies", None)
    headers = fields.pop("headers", {})
    if headers := {name: values for name, values in headers.items() if name.lower() != "cookie"}:
        fields["headers"] = headers
    if (body := hide_passwords(fields.get("body", ""))) != fields.get("body", ""):
        fields |= {"body": body, _LACKS_PASSWORD: True}
    return fields
