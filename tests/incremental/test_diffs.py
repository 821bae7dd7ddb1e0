"""`scrapix diff`."""

import random
import subprocess

import pytest

from scrapix_scrapy.cli import main
from scrapix_scrapy.content import line_diff
from tests.support.running import ask, config_for, crawl, path_of, save
from tests.support.site import html, prose


def page(*links, **sections):
    body = "".join(
        f'<h2 id="{name}">{name}</h2><p>{prose(name)}</p><p>{last}</p>'
        for name, last in sections.items()
    )
    return html("Guide", *links, text=f"{prose('introduction')}</p>{body}<p>")


def changed_lines(job, *urls):
    """Those that are short enough to have been written by the test."""
    return {
        path_of(each["url"]): [
            line for line in each["diff"].splitlines()[2:] if line[0] in "+-" and 1 < len(line) < 30
        ]
        for each in ask("diff", job.status["job_id"], *urls)
    }


@pytest.mark.parametrize("split", [None, "block_split", "chunks"])
def test_each_job_shows_its_own_changes_whatever_came_after(site, split):
    features = {name: {"enabled": True} for name in ("markdown", split) if name}
    config, jobs = config_for(site, features=features), []
    links = "/same", "/gone", "/new"
    for pages in (
        {"/": page(*links, one="red", two="round"), "/gone": html("Gone")},
        {"/": page(*links, one="red", two="square"), "/new": html("New")},
        {"/": page(*links, one="blue", two="square", three="added")},
    ):
        site.pages = pages | {"/same": html("Same")}
        jobs.append(crawl(config))
    assert changed_lines(jobs[0]) == {}
    assert changed_lines(jobs[1]) == {"/": ["-round", "+square"]}
    assert changed_lines(jobs[2], "/") == {"/": ["-red", "+blue", "+## three", "+added"]}
    assert changed_lines(jobs[2], site / "/same") == {}


def test_a_page_is_text_to_the_terminal_and_a_pruned_archive_is_an_error(site, tmp_path, capsys):
    for last in ("plain", "\u202eturned"):
        site.pages["/"] = page(one=last)
        job_id = crawl(config_for(site)).status["job_id"]
    assert main(["diff", job_id]) == 0
    printed = capsys.readouterr().out
    assert "\n-plain\n" in printed
    assert "\u202e" not in printed
    assert main(["diff", job_id, "/other"]) == 0
    assert "lists those it added or removed" in capsys.readouterr().err
    ask("archive", "prune", "-f", save(tmp_path, config_for(site)))
    assert main(["diff", job_id]) == 1
    assert "has been pruned" in capsys.readouterr().err


@pytest.mark.parametrize("limit", [3, line_diff.MAX_COMPARED_LINES])
def test_git_applies_the_diffs(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(line_diff, "MAX_COMPARED_LINES", limit)
    pick, patch, expected = random.Random(1), "", {}
    for name in map(str, range(200)):
        old = pick.choices(["a", "b", "", "@@ -1 +1 @@", "-- c"], k=pick.randrange(1, 15))
        new = list(old)
        for _ in range(pick.randrange(3)):
            at = pick.randrange(len(new) + 1)
            new[at : at + pick.randrange(3)] = pick.choices("abx", k=pick.randrange(3))
        before, expected[name] = ("".join(f"{line}\n" for line in it) for it in (old, new))
        (tmp_path / name).write_text(before)
        patch += line_diff.line_diff(name, before, expected[name])
    subprocess.run(["git", "apply", "-p0"], input=patch, text=True, cwd=tmp_path, check=True)
    assert {name: (tmp_path / name).read_text() for name in expected} == expected
