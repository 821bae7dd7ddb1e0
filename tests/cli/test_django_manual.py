"""A real site, crawled whole."""

import json

import pytest

from tests.support.running import ask, indexed, path_of, run, save
from tests.support.servers import NginxServer


@pytest.mark.timeout(600)
@pytest.mark.parametrize("program", ["scrapy", "scrapix"])
def test_every_page_is_indexed_or_has_its_reason(django_manual, tmp_path, request, program):
    with NginxServer(tmp_path / "nginx", django_manual) as nginx:
        config = {"start_urls": [nginx.url]}
        if program == "scrapix":
            config |= request.getfixturevalue("in_meilisearch")
            config["archive"] = {"url": f"s3://{request.getfixturevalue('bucket')}"}
        file = save(tmp_path, config)
        arguments = ["site", f"-aconfig={file}"] if program == "scrapy" else ["-f", file]
        assert run(program, "crawl", *arguments, timeout=500).returncode == 0
        served = [line.split() for line in nginx.access_log.read_text().splitlines()]
        nginx.access_log.write_text("")
        rows = ask("report", ask("jobs")[0]["job_id"])["urls"]

        again = json.loads(run("scrapix", "crawl", "-f", file, "--json").stdout)
        not_modified = {
            path
            for status, _, path in map(str.split, nginx.access_log.read_text().splitlines())
            if status == "304"
        }

    paths = {path_of(document["url"]) for document in indexed(config)}
    explained = {path_of(row["url"]) for row in rows if row.get("reason")}
    assert len(paths) >= 685
    assert paths | explained >= {path for _, _, path in served} - {"/robots.txt"}
    broken = {path_of(row["url"]) for row in rows if row.get("broken_link")}
    assert broken == {path for status, _, path in served if status == "404"} - {
        "/robots.txt",
        "/sitemap.xml",
        "/llms.txt",
    }
    first = ask("search", "queryset api reference", "-f", file)["hits"][0]
    assert path_of(first["url"]) == "/ref/models/querysets.html"
    assert again["documents_sent"] == 0
    assert not_modified >= paths
