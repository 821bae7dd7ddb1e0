"""Scrapy's own crawl tests, on plain Scrapy and as jobs: `python -m benchmarks.scrapy_tests`.

pip fetches the source package of the installed Scrapy, and what its tests need, into a folder
that git ignores. The tests themselves cannot leave loopback.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tarfile
from collections import Counter
from pathlib import Path

import scrapy

PROJECT = Path(__file__).parents[1]
# The files, or their parts, that run whole crawls.
TESTS = (
    "test_closespider.py",
    "test_core_scraper.py",
    "test_crawl.py",
    "test_downloaderslotssettings.py::test_delay",
    "test_engine.py::TestCloseSpiderOnStartup",
    "test_engine.py::TestEngine",
    "test_engine.py::TestSpiderIdle",
    "test_engine_loop.py",
    "test_engine_stop_download_bytes.py",
    "test_engine_stop_download_headers.py",
    "test_logformatter.py::TestShowOrSkipMessages",
    "test_pipeline_crawl.py",
    "test_pipelines.py",
    "test_request_attribute_binding.py",
    "test_request_cb_kwargs.py",
    "test_request_left.py",
    "test_signals.py",
    "test_spider_start.py",
    "test_spidermiddleware_httperror.py::TestHttpErrorMiddlewareIntegrational",
    "test_spidermiddleware_output_chain.py",
    "test_spidermiddleware_process_start.py",
    "test_spidermiddleware_start.py",
)
# These ask for a host or a port that is not their mock server's.
LEFT_OUT = (
    "test_noconnect",
    "test_retry_conn_failed",
    "test_retry_dns_error",
    "test_short_timeout",
)


def pip(*arguments):
    command = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*command, *map(str, arguments)], check=True)


def prepare(folder):
    """Returns the folder of the unpacked source."""
    source = folder / f"scrapy-{scrapy.__version__}"
    if source.exists():
        return source
    # The others that it needs are in this environment.
    pip(
        "install",
        "--no-deps",
        "--upgrade",
        "--target",
        folder / "lib",
        "pytest-twisted",
        "decorator",
    )
    wanted = f"scrapy=={scrapy.__version__}"
    pip("download", "--no-deps", "--no-binary", "scrapy", "--dest", folder, wanted)
    with tarfile.open(folder / f"{source.name}.tar.gz") as package:
        package.extractall(folder, filter="data")
    # The installed Scrapy is the one to test.
    shutil.rmtree(source / "scrapy")
    # The mock server would listen on every interface.
    server = source / "tests/mockserver/http_base.py"
    code = server.read_text()
    for call in ("listenTCP(0, factory", "listenSSL(0, factory, context_factory"):
        assert call in code, f"{server} no longer calls {call}"
        code = code.replace(call, f'{call}, interface="127.0.0.1"')
    server.write_text(code)
    return source


def run(source, mode, keyword):
    results, log = (source.with_name(f"{mode}.{suffix}") for suffix in ("json", "log"))
    results.unlink(missing_ok=True)
    paths = (source, PROJECT / "tests/support/fence", source.with_name("lib"), PROJECT)
    # Only these variables, so that no job finds the developer's Redis, index or proxy.
    env = {name: os.environ[name] for name in ("HOME", "PATH")}
    env |= {"PYTHONPATH": os.pathsep.join(map(str, paths)), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    selected = [f"not {name}" for name in LEFT_OUT] + ([f"({keyword})"] if keyword else [])
    command = [
        *(sys.executable, "-m", "pytest", "-v", "--tb=short", "--timeout=30"),
        # Warnings fail these tests, and newer libraries deprecate what Scrapy calls.
        *("-W", "ignore::DeprecationWarning"),
        *("-p", "twisted", "-p", "timeout", "-p", "benchmarks.scrapy_tests_plugin"),
        *(f"--results={results}", "-k", " and ".join(selected)),
        *(["--scrapix"] if mode == "scrapix" else []),
        *(f"tests/{name}" for name in TESTS),
    ]
    with log.open("w") as output:
        code = subprocess.call(command, cwd=source, env=env, stdout=output, stderr=output)
    if code not in (0, 1) or not results.exists():
        sys.exit(f"pytest stopped with status {code}: see {log}")
    outcomes = json.loads(results.read_text())
    print(f"{mode}: {summary(outcomes.values())}; output in {log}", flush=True)
    return outcomes


def summary(results):
    counts = Counter(result["outcome"] for result in results)
    return ", ".join(f"{count} {outcome}" for outcome, count in counts.most_common()) or "none"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=PROJECT / ".peers/scrapy-tests")
    parser.add_argument("--only", choices=("plain", "scrapix"), help="run one side")
    parser.add_argument("-k", dest="keyword", help="select tests, as in pytest")
    options = parser.parse_args()
    source = prepare(options.folder.absolute())
    modes = [options.only] if options.only else ["plain", "scrapix"]
    outcomes = {mode: run(source, mode, options.keyword) for mode in modes}
    if ours := outcomes.get("scrapix"):
        jobs = [result for result in ours.values() if result["ran_a_job"]]
        print(f"Of those that ran a job: {summary(jobs)}")
    for test in outcomes[modes[0]]:
        results = {mode: outcomes[mode][test] for mode in modes}
        found = {result["outcome"] for result in results.values()}
        if len(found) > 1 or "failed" in found:
            print(test)
            for mode, result in results.items():
                cause = result["cause"].partition("\n")[0][:200]
                print(f"    {mode}: {result['outcome']} {cause}")


if __name__ == "__main__":
    main()
