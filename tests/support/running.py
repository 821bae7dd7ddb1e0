"""Running the product as its users do."""

import json
import os
import subprocess
import sys
import time
from contextlib import closing, redirect_stdout
from io import StringIO
from pathlib import Path
from urllib.parse import urlsplit

import scrapix_scrapy
from scrapix_scrapy.cli import main

PROJECT = Path(__file__).parents[2]
BIN = Path(sys.executable).parent


def config_for(site, path="/", **keys):
    return {"start_urls": [site / path], **keys}


def path_of(url):
    return urlsplit(url)._replace(scheme="", netloc="").geturl()


def ask(*arguments):
    """The JSON that a command which starts no crawler prints."""
    with redirect_stdout(StringIO()) as output:
        assert main([*map(str, arguments), "--json"]) == 0
    return json.loads(output.getvalue())


class Crawled:
    """A crawl through the Python API, failed or not, and what it left."""

    def __init__(self, config, **options):
        self.config, self.error, self.status = config, None, None
        try:
            scrapix_scrapy.crawl(config, progress=self._note, **options)
        except scrapix_scrapy.ScrapixError as error:
            self.error = str(error)
        self.documents = indexed(config)

    def _note(self, status):
        self.status = status

    @property
    def paths(self):
        return {path_of(document["url"]) for document in self.documents}

    @property
    def counts(self):
        return {name: count for name, count in self.status["pages"].items() if count}

    @property
    def report(self):
        return {path_of(row["url"]): row for row in ask("report", self.status["job_id"])["urls"]}


def crawl(config, **options):
    crawled = Crawled(config, **options)
    assert crawled.error is None, crawled.error
    return crawled


def indexed(config):
    """The documents of every spider that has run the config, in a fixed order."""
    from scrapix_scrapy.config.environment import Environment
    from scrapix_scrapy.config.loading import load_config
    from scrapix_scrapy.jobs.results import documents_of_all_runs
    from scrapix_scrapy.stores.index import open_index

    loaded = load_config(config).config
    with closing(open_index(loaded, Environment.read().state_dir)) as index:
        documents = documents_of_all_runs(loaded, index)
        return sorted(documents, key=lambda each: (each["url"], each["uid"]))


def start(program, *arguments, cwd=PROJECT, env=None, **options):
    """A command of this environment, in a process group of its own."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    return subprocess.Popen(
        [BIN / program, *map(str, arguments)],
        cwd=cwd,
        env=os.environ | (env or {}),
        stdin=subprocess.DEVNULL,
        text=True,
        start_new_session=True,
        **options,
    )


def run(program, *arguments, timeout=150, **options):
    with start(program, *arguments, **options) as process:
        try:
            stdout, stderr = process.communicate(timeout=timeout)
        finally:
            process.kill()
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def scrapix(*arguments, **options):
    return run("scrapix", *arguments, **options)


def save(folder, config, name="config.json"):
    path = folder / name
    path.write_text(json.dumps(config))
    return path


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return result
