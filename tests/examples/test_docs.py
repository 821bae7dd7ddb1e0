import re
import runpy

from tests.support.running import PROJECT, run
from tests.support.site import tree

PAGES = [*PROJECT.glob("*.md"), *(PROJECT / "docs").glob("*.md")]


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


def test_the_python_guide_runs(site):
    site.pages = {"/docs/": tree(1)["/"]}
    blocks = re.findall(
        r"```python\n(.*?)```", (PROJECT / "docs" / "python.md").read_text(), re.DOTALL
    )
    result = run(
        "python", "-c", "\n".join(blocks).replace("https://example.com/docs/", site / "docs/")
    )
    assert result.returncode == 0, result.stderr
    assert result.stdout.count(site / "docs/") == 2
