import json
import os
import re
import runpy
import subprocess

import pytest

from tests.support.running import BIN, PROJECT, config_for, run
from tests.support.site import html, tree

PAGES = [*PROJECT.glob("*.md"), *(PROJECT / "docs").rglob("*.md")]
REFERENCE = PROJECT / "docs" / "reference"


def test_the_generated_reference_is_current():
    generated = runpy.run_path(f"{PROJECT}/scripts/generate_reference.py")["generated"]()
    stale = [path.name for path, text in generated.items() if path.read_text() != text]
    assert stale == [], "run `make reference`"


def test_links_between_pages_lead_somewhere():
    broken = []
    for page in PAGES:
        prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
        for target in re.findall(r"\]\((?!https?:)([^)]+)\)", prose):
            name, _, anchor = target.partition("#")
            path = page.parent / name if name else page
            headings = (
                re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
                if path.is_file() and anchor
                else []
            )
            anchors = {re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings}
            if not path.exists() or (anchor and anchor not in anchors):
                broken.append(f"{page.name}: {target}")
    assert broken == []


def found_in_source(pattern):
    modules = (PROJECT / "scrapix_scrapy").rglob("*.py")
    return {name for module in modules for name in re.findall(pattern, module.read_text())}


def names_in(*pages):
    return set(re.findall(r"`([\w/]+)[`=]", "".join(page.read_text() for page in pages)))


def test_every_setting_and_variable_is_documented():
    settings = found_in_source(r'settings(?:\.\w+\(|\[)\s*"(SCRAPIX_\w+)"')
    assert "SCRAPIX_LEASE_SECONDS" in settings
    assert settings - names_in(REFERENCE / "settings.md") == set()
    # Variables are mostly the lower-case fields of a model.
    fields = found_in_source(r"\n    (scrapix_\w+): ")
    names = found_in_source(r"\bSCRAPIX_[A-Z_]+") | set(map(str.upper, fields))
    assert names - names_in(*PAGES) == set()


def test_every_stat_that_the_source_names_is_documented():
    stats = found_in_source(r'"(scrapix/[\w/]+)"')
    assert "scrapix/job_id" in stats
    assert stats - names_in(REFERENCE / "stats.md") == set()


@pytest.mark.slow
def test_the_stats_whose_names_are_computed_are_documented(site, openai, tmp_path):
    site.pages = tree(1)
    (tmp_path / "own.py").write_text(
        "import scrapy\n"
        "class Own(scrapy.Spider):\n"
        "    name = 'own'\n"
        "    custom_settings = {'TELNETCONSOLE_ENABLED': False, 'REMOTE_CONTROL_ENABLED': False}\n"
        "    async def start(self):\n"
        f"        yield {{'url': {site.url!r}, 'content': 'Some words'}}\n"
    )
    standalone = "SCRAPIX_CONFIG=" + json.dumps({"features": {"ai_summary": {}}})
    log = (
        run("scrapy", "crawl", "site", "-a", f"config={json.dumps(config_for(site))}").stderr
        + run("scrapy", "runspider", tmp_path / "own.py", "-s", standalone).stderr
    )
    stats = set(re.findall(r"'(scrapix/[\w/]+)':", log))
    assert {"scrapix/pages/new", "scrapix/ai_calls"} <= stats
    assert stats - names_in(REFERENCE / "stats.md") == set()


def blocks(page, language, site):
    text = re.sub(r"https://(docs\.)?example\.com/", site / "", (PROJECT / page).read_text())
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def shell(script, folder):
    path = {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
    result = subprocess.run(
        ["bash", "-ec", script], cwd=folder, env=os.environ | path, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_the_python_guide_runs(site):
    site.pages = {"/docs/": tree(1)["/"]}
    result = run("python", "-c", "\n".join(blocks("docs/guides/python.md", "python", site)))
    assert result.returncode == 0, result.stderr
    assert result.stdout.count(site / "docs/") == 2


def test_the_docs_search_guide_runs(site, meilisearch_server, monkeypatch, tmp_path):
    monkeypatch.setenv("MEILISEARCH_URL", meilisearch_server.url)
    monkeypatch.setenv("MEILISEARCH_API_KEY", meilisearch_server.key)
    keeping = '<h2 id="keep">Keeping it</h2><p>Put it in the fridge.</p>'
    site.pages = {"/": html("Home", "/starter"), "/starter": html("Starter", text=keeping)}
    [config] = blocks("docs/guides/docs-search.md", "json", site)
    (tmp_path / "docs.json").write_text(config)
    [commands] = blocks("docs/guides/docs-search.md", "sh", site)
    assert site / "starter#keep" in shell(commands, tmp_path)


@pytest.mark.slow
def test_the_rag_guide_runs(site, tmp_path):
    def rows(name):
        return list(map(json.loads, (tmp_path / name).read_text().splitlines()))

    site.pages = {"/": html("Home", "/a"), "/a": html("A")}
    [config] = blocks("docs/guides/rag.md", "json", site)
    (tmp_path / "site.json").write_text(config)
    load, follow, change = blocks("docs/guides/rag.md", "sh", site)
    shell(load, tmp_path)
    assert [row["title"] for row in rows("chunks.jsonl")].count("A") == 1
    site.pages |= {"/a": html("A", "/b"), "/b": html("B")}
    shell(follow, tmp_path)
    assert [(row["op"], row["title"]) for row in rows("changes.jsonl")] == [("upsert", "B")]
    asked = len(site.asked)
    shell(change, tmp_path)
    assert len(site.asked) == asked


@pytest.mark.slow
def test_the_migration_guide_runs(site, tmp_path):
    site.pages = tree(3)
    (tmp_path / "site.json").write_text(json.dumps({"start_urls": [site.url]}))
    [commands] = blocks("docs/guides/migrating.md", "sh", site)
    shell(commands, tmp_path)
    assert len(site.asked) == 3


@pytest.mark.parametrize("page", ["ARCHITECTURE.md", "CONTRIBUTING.md"])
def test_the_files_that_a_page_names_exist(page):
    files = [
        path.as_posix()
        for folder in ("scrapix_scrapy", "tests")
        for path in (PROJECT / folder).rglob("*.*")
    ]
    named = re.findall(r"`([\w/]+\.(?:py|lua))`", (PROJECT / page).read_text())
    assert named
    assert [name for name in named if not any(it.endswith(f"/{name}") for it in files)] == []
