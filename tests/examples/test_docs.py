import json
import os
import re
import runpy
import subprocess

from tests.support.running import BIN, PROJECT, run
from tests.support.site import html, tree

PAGES = [*PROJECT.glob("*.md"), *(PROJECT / "docs").rglob("*.md")]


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


def test_the_migration_guide_runs(site, tmp_path):
    site.pages = tree(3)
    (tmp_path / "site.json").write_text(json.dumps({"start_urls": [site.url]}))
    [commands] = blocks("docs/guides/migrating.md", "sh", site)
    shell(commands, tmp_path)
    assert len(site.asked) == 3
