import pytest

from tests.support.servers import find_program


@pytest.fixture(autouse=True)
def chromium():
    pytest.importorskip("scrapy_playwright")
    return find_program("chromium")
