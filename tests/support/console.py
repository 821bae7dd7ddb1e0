"""Driving the console in Playwright. A test module that imports this is skipped without it."""

import re
from urllib.parse import urlencode

import pytest

from tests.support.site import html

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=60_000)


def flat(size, *more_links):
    paths = [f"/p{number}" for number in range(size)]
    return {"/": html("Home", *paths, *more_links)} | {it: html(f"Page {it[2:]}") for it in paths}


def open_console(tab, server, /, **address):
    tab.goto(f"{server.url}/#{urlencode(address | {'key': server.key})}")


def press(tab, name):
    tab.get_by_role("button", name=name, exact=True).click()


def follow(tab, name):
    tab.get_by_role("link", name=name, exact=True).first.click()


def count_of(tab, name):
    return tab.locator(".counts a", has_text=re.compile(f"^{name}")).locator("b")
