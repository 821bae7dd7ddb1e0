"""The server against contracts/openapi.json.

Nothing that is generated is ever looked up or connected to. The server and its workers are fenced
in: they ask no resolver, can connect only to the test's own site, and have no browser.
"""

import json

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, seed, settings
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from tests.support.api import ApiServer
from tests.support.running import PROJECT, config_for
from tests.support.site import Site, html

CONTRACT = PROJECT / "contracts" / "openapi.json"
CHECKS = [
    not_a_server_error,
    status_code_conformance,
    content_type_conformance,
    response_schema_conformance,
]
OPERATIONS = [
    (path, method.upper())
    for path, operations in json.loads(CONTRACT.read_text())["paths"].items()
    for method in operations
]
SLOW = ("/crawl/sync", "/map")


def test_the_contract_is_up_to_date(embedded):
    served = embedded.get("/openapi.json")
    assert json.loads(CONTRACT.read_text()) == served, "run `make reference`"


@pytest.fixture(scope="module")
def fenced(tmp_path_factory):
    with Site() as site:
        site.fallback = html("A page", head='<meta name="keywords" content="a, b">')
        variables = {
            "FENCE_PORTS": [int(site.url.rpartition(":")[2])],
            "CHROME_PATH": "no-such-program",
            "SCRAPIX_RUNNING_JOBS": 1,
        }
        with ApiServer(tmp_path_factory.mktemp("fenced"), **variables) as server:
            server.site, server.job = site, server.post("/crawl/sync", config_for(site))["job_id"]
            server.schema = schemathesis.openapi.from_path(CONTRACT)
            yield server


def aimed_at(site, body):
    """Generated URLs give way to the site's, so that requests get past the first check."""
    if isinstance(body, list):
        return [aimed_at(site, each) for each in body]
    if not isinstance(body, dict):
        return body
    ours = {"url": site / "/", "urls": [site / "/"], "start_urls": [site / "/"]}
    # A time-out and a missing browser are 500s by contract.
    ours |= {"timeout_ms": 30_000, "render_js": False}
    if isinstance(formats := body.get("formats"), list):
        ours["formats"] = [each for each in formats if each != "screenshot"]
    return {name: ours.get(name, value) for name, value in body.items()}


@pytest.mark.parametrize(("path", "method"), OPERATIONS)
def test_no_answer_is_a_fault_or_outside_the_contract(fenced, path, method):
    operation = fenced.schema[path][method]
    cases = operation.as_strategy()
    if operation.body:
        cases |= operation.as_strategy(generation_mode=schemathesis.GenerationMode.NEGATIVE)

    @seed(1)
    @settings(
        max_examples=3 if path in SLOW else 12,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(cases)
    def check(case):
        case.body = aimed_at(fenced.site, case.body)
        if path == "/crawl/sync" and isinstance(case.body, dict):
            # These could make the job last for years.
            for name in ("rate_limit", "webhooks"):
                case.body.pop(name, None)
        if len(str(case.path_parameters.get("job_id", ""))) % 2:
            case.path_parameters["job_id"] = fenced.job
        case.call_and_validate(
            fenced.url, headers={"X-API-Key": fenced.key}, checks=CHECKS, timeout=90
        )

    try:
        check()
    finally:
        for job in fenced.get("/jobs", status="pending") + fenced.get("/jobs", status="running"):
            fenced.request("DELETE", f"/job/{job['job_id']}")
