import shutil
import subprocess
import sys
import zipfile

from tests.support.running import PROJECT, config_for, indexed, run
from tests.support.site import tree


def test_the_wheel_has_every_file_and_crawls_outside_the_checkout(site, tmp_path):
    source, unpacked = tmp_path / "source", tmp_path / "unpacked"
    shutil.copytree(
        PROJECT / "scrapix_scrapy",
        source / "scrapix_scrapy",
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    expected = {str(path.relative_to(source)) for path in source.rglob("*") if path.is_file()}
    for name in ("setup.cfg", "setup.py", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(PROJECT / name, source)
    build = "from setuptools import build_meta; build_meta.build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)
    with zipfile.ZipFile(*(source / "dist").glob("*.whl")) as wheel:
        assert expected <= set(wheel.namelist())
        assert b"console/main.js" in wheel.read("scrapix_scrapy/api/console/index.html")
        wheel.extractall(unpacked)

    site.pages = tree(3)
    assert (
        run("python", "-m", "scrapix_scrapy.cli", "crawl", site.url, cwd=unpacked).returncode == 0
    )
    assert len(indexed(config_for(site))) == 3
