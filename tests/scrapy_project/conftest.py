import textwrap

import pytest

from tests.support.running import run


@pytest.fixture
def project(tmp_path):
    """Somebody's Scrapy project. Call it with a spider module's code, and get `scrapy crawl`."""

    def make(code, **settings):
        settings = {
            "SPIDER_MODULES": ["own"],
            "COMMANDS_MODULE": "scrapix_scrapy.commands",
            "ADDONS": {"scrapix_scrapy.Addon": 100},
            "TELNETCONSOLE_ENABLED": False,
            "REMOTE_CONTROL_ENABLED": False,
        } | settings
        (tmp_path / "scrapy.cfg").write_text("[settings]\ndefault = own_settings\n")
        (tmp_path / "own_settings.py").write_text(
            "".join(f"{k} = {v!r}\n" for k, v in settings.items())
        )
        imports = "import scrapy\nfrom scrapix_scrapy import *\n"
        (tmp_path / "own.py").write_text(imports + textwrap.dedent(code))
        return lambda *arguments: run("scrapy", "crawl", *arguments, cwd=tmp_path)

    return make
