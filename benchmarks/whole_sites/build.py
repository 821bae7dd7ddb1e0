"""Install Debian's manuals, and build blogs and a shop with real engines and their stock themes.

apt-get install php-cli php-mysql php-xml mariadb-server-core mariadb-client-core jekyll \\
    jekyll-theme-minima
python benchmarks/whole_sites/build.py FOLDER

It also needs npm. FOLDER/sites/NAME then holds each site. A site that is there is not built again.
"""

import json
import re
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from posts import Post, as_json, posts

HERE = Path(__file__).parent.resolve()
PACKAGES = """apache2-doc debian-handbook git-doc libglib2.0-doc libjsoncpp-doc octave-doc
python-django-doc sqlite3-doc wordpress wordpress-theme-twentytwentyone
wordpress-theme-twentytwentythree"""
MANUALS = {
    "git": "doc/git-doc",
    "sqlite": "doc/sqlite3",
    "jsoncpp": "doc/libjsoncpp-doc",
    "octave": "doc/octave/octave.html",
    "django": "doc/python-django-doc/html",
    "handbook-de": "doc/debian-handbook/html/de-DE",
    "apache-fr": "doc/apache2-doc/manual/fr",
    "glib": "gtk-doc/html/glib",
}
_WP_CONFIG = """<?php
define('DB_NAME', 'blog'); define('DB_USER', 'root'); define('DB_PASSWORD', '');
define('DB_HOST', 'localhost:{socket}'); define('DB_CHARSET', 'utf8mb4'); $table_prefix = 'wp_';
define('WP_HOME', '{url}'); define('WP_SITEURL', '{url}');
define('WP_HTTP_BLOCK_EXTERNAL', true); define('DISABLE_WP_CRON', true);
define('AUTOMATIC_UPDATER_DISABLED', true);
require_once ABSPATH . 'wp-settings.php';
"""


def run(*command: object, cwd: Path, text: str = "") -> None:
    subprocess.run(list(map(str, command)), cwd=cwd, input=text, text=True, check=True)


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def front_matter(post: Post, **more: str) -> str:
    fields = {"title": post.title, "date": post.date, "categories": [post.topic], **more}
    return "---\n" + "".join(f"{k}: {json.dumps(v)}\n" for k, v in fields.items()) + "---\n"


def pelican(folder: Path, work: Path, out: Path, articles: list[Post]) -> None:
    for post in articles:
        head = f"Title: {post.title}\nDate: {post.date}\nCategory: {post.topic}\nSlug: {post.slug}"
        write(work / f"content/{post.slug}.md", f"{head}\n\n{post.html}")
    settings = (
        "SITENAME = 'Notes on Debian'\nAUTHOR = 'Editor'\nTIMEZONE = 'UTC'\nRELATIVE_URLS = True\n"
        "DEFAULT_PAGINATION = 10\nTHEME = 'notmyidea'\n"
        "LINKS = [('Debian', 'https://example.com/'), ('Python', 'https://example.org/')]\n"
    )
    write(work / "pelicanconf.py", settings)
    run(folder / "tools/bin/pelican", "-q", "content", "-o", out, cwd=work)


def mkdocs(folder: Path, work: Path, out: Path, articles: list[Post]) -> None:
    for post in articles:
        write(work / f"docs/{post.topic}/{post.slug}.md", f"# {post.title}\n\n{post.html}")
    write(work / "mkdocs.yml", "site_name: Handbook\n")
    run(folder / "tools/bin/mkdocs", "build", "-q", "-d", out, cwd=work)


def jekyll(_folder: Path, work: Path, out: Path, articles: list[Post]) -> None:
    for post in articles:
        text = front_matter(post, layout="post") + "{% raw %}" + post.html + "{% endraw %}"
        write(work / f"_posts/{post.date}-{post.slug}.html", text)
    write(work / "index.md", "---\nlayout: home\n---\n")
    about = "Notes on running Debian at home and at work, written down so as not to forget them."
    write(work / "_config.yml", f"title: Notes\ntheme: minima\ndescription: {about}\n")
    run("jekyll", "build", "-q", "-d", out, cwd=work)


def hexo(_folder: Path, work: Path, out: Path, articles: list[Post]) -> None:
    for post in articles:
        text = front_matter(post) + "{% raw %}" + post.html + "{% endraw %}"
        write(work / f"source/_posts/{post.slug}.md", text)
    write(work / "package.json", '{"hexo": {"version": "7.3.0"}}')
    write(work / "_config.yml", "title: Notes\nlanguage: ja\ntheme: landscape\n")
    parts = "theme-landscape renderer-ejs renderer-marked renderer-stylus generator-index"
    names = [f"hexo-{part}" for part in (*parts.split(), "generator-archive", "generator-category")]
    quiet = "--no-audit", "--no-fund", "--no-update-notifier", "--ignore-scripts"
    run("npm", "install", *quiet, "hexo@7.3.0", *names, cwd=work)
    run(work / "node_modules/.bin/hexo", "generate", "--silent", cwd=work)
    shutil.move(work / "public", out)


def shop(folder: Path, work: Path, out: Path, articles: list[Post]) -> None:
    run(folder / "tools/bin/python", HERE / "shop.py", out, cwd=work, text=as_json(articles))


@contextmanager
def serving(*command: object) -> Iterator[None]:
    with subprocess.Popen(list(map(str, command)), stderr=subprocess.DEVNULL) as server:
        try:
            time.sleep(8)
            yield
        finally:
            server.terminate()


def wordpress(theme: str, folder: Path, work: Path, out: Path, articles: list[Post]) -> None:
    code, database = work / "code", work / "mysql.sock"
    shutil.copytree(folder / "root/usr/share/wordpress", code, symlinks=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    url = f"http://{address}"
    (code / "wp-config.php").unlink()
    write(code / "wp-config.php", _WP_CONFIG.format(socket=database, url=url))
    (work / "data/blog").mkdir(parents=True)
    options = "--no-defaults", "--skip-networking", "--skip-grant-tables", "--user=root"
    with (
        serving("mariadbd", *options, f"--datadir={work / 'data'}", f"--socket={database}"),
        serving("php", "-S", address, "-t", code),
    ):
        run("php", HERE / "wordpress.php", code, theme, cwd=work, text=as_json(articles))
        paths, fetch = ["/"], build_opener(ProxyHandler({})).open
        for path in paths:
            html = fetch(url + path).read().decode().replace(url, "")
            write(out / path.strip("/") / "index.html", html)
            found = re.findall(r'href="(/(?:20\d\d|category|page)/[\w/-]+/)"', html)
            paths += [it for it in dict.fromkeys(found) if it not in paths and "/feed/" not in it]


ENGINES = {
    "pelican": (pelican, "en-US"),
    "mkdocs": (mkdocs, "es-ES"),
    "wordpress-blog-de": (partial(wordpress, "twentytwentyone"), "de-DE"),
    "wordpress-news": (partial(wordpress, "twentytwentythree"), "en-US"),
    "jekyll": (jekyll, "fr-FR"),
    "hexo-ja": (hexo, "ja-JP"),
    "oscar-shop": (shop, "en-US"),
}


def main() -> None:
    folder = Path(sys.argv[1]).resolve()
    for name in ("debs", "sites"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    if not (folder / "root").exists():
        run("apt-get", "download", *PACKAGES.split(), cwd=folder / "debs")
        for package in (folder / "debs").iterdir():
            run("dpkg", "-x", package, "root", cwd=folder)
    if not (folder / "tools").exists():
        run(sys.executable, "-m", "venv", "tools", cwd=folder)
        tools = "pelican[markdown]", "mkdocs", "django-oscar", "sorl-thumbnail"
        run("tools/bin/pip", "install", "-q", *tools, cwd=folder)
    shared = folder / "root/usr/share"
    for name, path in MANUALS.items():
        if not (link := folder / "sites" / name).exists():
            link.symlink_to(shared / path)
    for name, (build, language) in ENGINES.items():
        if not (out := folder / "sites" / name).exists():
            shutil.rmtree(work := folder / "work" / name, ignore_errors=True)
            work.mkdir(parents=True)
            build(folder, work, out, posts(shared / "doc/debian-handbook/html" / language))


if __name__ == "__main__":
    main()
