"""A real scrapyd, and deploying this project to it."""

import os
import shutil

from tests.support.running import BIN, PROJECT, run
from tests.support.servers import HOST, Server


class ScrapydServer(Server):
    """Its jobs get `variables`, and nothing else of our environment but Python's own."""

    program = str(BIN / "scrapyd")

    def __init__(self, folder, variables):
        super().__init__(folder)
        self.log, self._variables = self.folder / "scrapyd.log", variables

    def _arguments(self):
        (self.folder / "scrapyd.conf").write_text(
            f"[scrapyd]\nbind_address = {HOST}\nhttp_port = {self.port}\npoll_interval = 0.2\n"
        )
        return ["--pidfile="]

    def _environment(self):
        pythons = {name: value for name, value in os.environ.items() if name.startswith("PYTHON")}
        return pythons | {"SCRAPIX_STATE_DIR": str(self.folder / "state")} | self._variables


def copy_project(folder):
    """scrapyd-deploy builds where it stands, so it gets a copy."""
    shutil.copytree(
        PROJECT / "scrapix_scrapy",
        folder / "scrapix_scrapy",
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    for name in ("setup.py", "setup.cfg", "pyproject.toml", "README.md", "LICENSE", "scrapy.cfg"):
        shutil.copy(PROJECT / name, folder)
    return folder


def deploy(project, servers):
    """Builds the egg once, and sends it to every server."""
    with (project / "scrapy.cfg").open("a") as config:
        for number, server in enumerate(servers):
            config.write(f"\n[deploy:node{number}]\nurl = {server.url}/\nproject = scrapix\n")
    built = run("scrapyd-deploy", "--build-egg", "project.egg", cwd=project)
    assert built.returncode == 0, built.stderr
    for number in range(len(servers)):
        sent = run("scrapyd-deploy", f"node{number}", "--egg", "project.egg", cwd=project)
        assert '"status": "ok"' in sent.stdout, sent.stdout + sent.stderr
