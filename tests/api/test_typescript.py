"""The client in sdks/typescript. Its own tests are in its test/ folder."""

import json
import os
import subprocess

from tests.support.api import ApiServer
from tests.support.running import PROJECT
from tests.support.servers import MissingProgramError, find_program

SDK = PROJECT / "sdks" / "typescript"


def npm_run(*arguments, **variables):
    npm = find_program("npm")
    if not (SDK / "node_modules").is_dir():
        raise MissingProgramError("the TypeScript client's tools are missing: run `make sdk`")
    return subprocess.run(
        [npm, "run", *arguments],
        cwd=SDK,
        env=os.environ | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=170,
    )


def test_the_types_are_up_to_date():
    checked = npm_run("generate", "--", "--check")
    assert checked.returncode == 0, f"run `make reference`\n{checked.stdout}"


def test_the_client_calls_every_route():
    source = (SDK / "src" / "client.ts").read_text()
    paths = json.loads((PROJECT / "contracts" / "openapi.json").read_text())["paths"]
    assert [path for path in (*paths, "/ws", "/metrics") if f'"{path}"' not in source] == []


def test_the_lock_file_names_no_registry():
    assert '"resolved"' not in (SDK / "package-lock.json").read_text()


def test_the_client_passes_its_tests(tmp_path, openai):
    openai.answer = lambda _: '{"thing": "kettle"}'
    ai = {name: os.environ[name] for name in ("OPENAI_API_BASE", "OPENAI_API_KEY")}
    with ApiServer(tmp_path, **ai) as server:
        tested = npm_run("test", SCRAPIX_API_URL=server.url, SCRAPIX_API_KEY=server.key)
    assert tested.returncode == 0, tested.stdout
    assert openai.hits, "its tests did not run"
