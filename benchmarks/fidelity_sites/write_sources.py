"""Write the sources of a MkDocs Material and a Docusaurus site, for `fidelity.py` to measure.

    python benchmarks/fidelity_sites/write_sources.py DIRECTORY
    cd DIRECTORY/mkdocs && mkdocs build
    cd DIRECTORY/docusaurus && npm install && NO_UPDATE_NOTIFIER=1 npx docusaurus build

Besides the page kept here, each site gets pages of this project's own functions: plain, with line
numbers, in tabs, in lists and in admonitions.
"""

import ast
import shutil
import sys
from itertools import cycle, islice
from pathlib import Path
from textwrap import indent

HERE = Path(__file__).parent
PAGES, BLOCKS_ON_A_PAGE = 20, 15
TAB_IMPORTS = 'import Tabs from "@theme/Tabs";\nimport TabItem from "@theme/TabItem";\n\n'


def functions():
    for path in sorted((HERE.parents[1] / "scrapix_scrapy").rglob("*.py")):
        source = path.read_text()
        for node in ast.parse(source).body:
            if isinstance(node, ast.FunctionDef):
                yield ast.get_source_segment(source, node)


def fence(code, options=""):
    return f"``````python{options}\n{code}\n``````"


def mkdocs_forms(code):
    inside = indent(fence(code), "    ")
    return [
        fence(code),
        fence(code, ' linenums="1"'),
        f'=== "Shown"\n\n    Nothing yet.\n\n=== "Hidden"\n\n{inside}',
        f"1. Write this:\n\n{inside}",
        f"!!! note\n\n{inside}",
    ]


def docusaurus_forms(code):
    return [
        fence(code),
        fence(code, " showLineNumbers"),
        '<Tabs>\n<TabItem value="Shown">\n\nNothing yet.\n\n</TabItem>\n<TabItem value="Hidden">'
        f"\n\n{fence(code)}\n\n</TabItem>\n</Tabs>",
        f"1. Write this:\n\n{indent(fence(code), '   ')}",
        f":::note\n\n{fence(code)}\n\n:::",
    ]


def write_site(folder, forms, suffix, preamble=""):
    shutil.copytree(HERE / folder.name, folder, dirs_exist_ok=True)
    samples = cycle(functions())
    for page in range(PAGES):
        sections = [
            f"## Step {number}\n\nThe next function.\n\n{forms(code)[number % 5]}\n"
            for number, code in enumerate(islice(samples, BLOCKS_ON_A_PAGE))
        ]
        text = f"{preamble}# Chapter {page}\n\n" + "\n".join(sections)
        (folder / "docs" / f"chapter-{page}{suffix}").write_text(text)


if __name__ == "__main__":
    write_site(Path(sys.argv[1], "mkdocs"), mkdocs_forms, ".md")
    write_site(Path(sys.argv[1], "docusaurus"), docusaurus_forms, ".mdx", TAB_IMPORTS)
