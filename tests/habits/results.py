"""Starting the runner, and reading what it wrote."""

import json
import subprocess
import sys
from contextlib import suppress

from tests.support.running import PROJECT, start

MODES = ("plain", "subclass", "scheduler")
FENCE = {"PYTHONPATH": str(PROJECT / "tests/support/fence")}
TIMEOUT_SECONDS = 400


def run_mode(mode, folder, *names):
    """Runs the named habits, or all. Their results and the log are left in `folder / mode`."""
    folder = folder / mode
    folder.mkdir(parents=True)
    env = FENCE | {"SCRAPIX_STATE_DIR": str(folder / "state")}
    arguments = "-m", "tests.habits.runner", mode, folder, *names
    with (
        (folder / "log").open("w") as log,
        start(sys.executable, *arguments, env=env, stdout=log, stderr=log) as process,
    ):
        with suppress(subprocess.TimeoutExpired):
            process.wait(TIMEOUT_SECONDS)
        process.kill()


def result_of(name, mode, folder):
    path = folder / mode / f"{name}.json"
    if not path.exists():
        return {"error": f"the runner gave no result: see {path.with_name('log')}"}
    return json.loads(path.read_text())
