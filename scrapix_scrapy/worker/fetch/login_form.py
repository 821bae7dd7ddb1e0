"""Filling in a login form, and recognising it when a site asks for it again."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Self
from urllib.parse import parse_qsl, urlsplit

from lxml.html import FormElement
from scrapy import FormRequest
from scrapy.http import HtmlResponse, Response
from scrapy.utils.response import get_base_url

from scrapix_scrapy.config.fetching import FormLogin
from scrapix_scrapy.errors import NotAuthorisedError
from scrapix_scrapy.urls.identity import origin, resolve, site_host
from scrapix_scrapy.worker.fetch.responses import REDIRECTS

_LOGOUT = re.compile(r"[/=](log|sign)[-_]?(out|off)(\.(php|aspx?|jsp|do))?/?([?&]|$)", re.I)


@dataclass(frozen=True)
class FormSignature:
    """Tells the login form from others that have its fields, such as one that adds a user."""

    action: str
    visible_fields: list[str]

    @classmethod
    def of(cls, form: FormElement, response: HtmlResponse) -> Self:
        visible = form.xpath("(.//input[not(@type='hidden')] | .//select | .//textarea)/@name")
        return cls(host_and_path(_action(form, response)), sorted(map(str, visible)))

    def is_in(self, response: Response, names: Collection[str]) -> bool:
        if not isinstance(response, HtmlResponse) or not _may_have_fields(response.body, names):
            return False
        signatures = (self.of(form, response) for form in _forms_with(response, names))
        return any(
            it.action == self.action or it.visible_fields == self.visible_fields
            for it in signatures
        )


def fill_in(response: Response, login: FormLogin) -> tuple[FormRequest, FormSignature]:
    """The request that a browser would send. Raises NotAuthorisedError if there is none."""
    if not isinstance(response, HtmlResponse):
        raise NotAuthorisedError("it is not an HTML page")
    # A form for signing up has the same fields, and more.
    form = min(
        _forms_with(response, login.fields),
        key=lambda it: len(FormSignature.of(it, response).visible_fields),
        default=None,
    )
    if form is None:
        found = sorted(set(response.xpath("//form//input[not(@type='hidden')]/@name").getall()))
        has = f"its forms have {', '.join(found)[:300]}" if found else "its HTML has no form"
        raise NotAuthorisedError(f"no form there has the fields {', '.join(login.fields)}: {has}")
    action = _action(form, response)
    require_own_site(action, login)
    if form.method != "POST":
        raise NotAuthorisedError("its form has no method=post, so the fields would be in a URL")
    buttons = form.xpath(".//input[@type='submit'] | .//button[not(@type) or @type='submit']")
    pressed = [(it.get("name"), it.get("value", "")) for it in buttons[:1] if it.get("name")]
    if any(it.get("name") in login.fields for it in buttons):
        pressed = []
    kept = [pair for pair in (*form.form_values(), *pressed) if pair[0] not in login.fields]
    # As in a browser, a character that the page's encoding lacks is sent as a reference.
    encoding = response.encoding
    fields = [
        (name, (value or "").encode(encoding, "xmlcharrefreplace").decode(encoding))
        for name, value in (*kept, *login.fields.items())
    ]
    headers = {"Referer": response.url, "Origin": origin(response.url)}
    request = FormRequest(action, formdata=fields, headers=headers, encoding=encoding)
    return request, FormSignature.of(form, response)


def require_own_site(url: str, login: FormLogin) -> None:
    if urlsplit(url).scheme != urlsplit(login.url).scheme or site_host(url) != site_host(login.url):
        raise NotAuthorisedError(
            f"the fields would go to {origin(url)}, and they may go only to {origin(login.url)}"
        )


def redirect_target(response: Response) -> str | None:
    location = response.headers.get("Location") if response.status in REDIRECTS else None
    return resolve(response.url, location.decode(errors="replace")) if location else None


def host_and_path(url: str) -> str:
    return site_host(url) + urlsplit(url).path.rstrip("/")


def is_form_url(url: str, login: FormLogin) -> bool:
    """It may have further parameters, such as the page to go back to."""
    wanted, given = (set(parse_qsl(urlsplit(each).query, True)) for each in (login.url, url))
    return host_and_path(url) == host_and_path(login.url) and wanted <= given


def is_logout_url(url: str) -> bool:
    return bool(_LOGOUT.search(url, len(origin(url))))


def _may_have_fields(body: bytes, names: Collection[str]) -> bool:
    """Spares nearly every page a parse on the event loop."""
    words = (word for name in names for word in re.findall(r"\w+", name, re.ASCII))
    return all(word.encode() in body for word in words) and bool(re.search(rb"(?i)<form", body))


def _forms_with(response: HtmlResponse, names: Collection[str]) -> Iterator[FormElement]:
    for form in response.xpath("//form"):
        if set(names) <= set(form.xpath(".//*/@name").getall()):
            yield form.root


def _action(form: FormElement, response: HtmlResponse) -> str:
    given = (form.get("action") or "").strip()
    return (given and resolve(get_base_url(response), given)) or response.url
