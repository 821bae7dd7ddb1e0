"""Lists the public names of the code under test, as a user would find them.

Most lists are of lines, so that "still compatible" is "still has every line". What a caller must
give is listed apart, since that list may only shrink.
"""

import dataclasses
import inspect
import json
import re
from contextlib import redirect_stdout, suppress
from io import StringIO
from pathlib import Path

from scrapix_scrapy.cli import main
from tests.support.running import run
from tests.support.site import html

USER_PROJECT = Path(__file__).parent / "project"


def parameters(function):
    """Each as [name, kind, default]. A default of None here means that there is none."""
    return [
        [it.name, it.kind.name, None if it.default is it.empty else repr(it.default)]
        for it in inspect.signature(function).parameters.values()
    ]


def attributes(kind):
    fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
    return {*dir(kind), *(field.name for field in fields)}


def _help(*command):
    with redirect_stdout(StringIO()) as output, suppress(SystemExit):
        main([*command, "--help"])
    return output.getvalue()


def command_line():
    lines, required = set(), set()
    for command in ["", *re.findall(r"^ {4}([a-z-]+)", _help(), re.MULTILINE)]:
        usage, _, rest = _help(*command.split()).partition("\n\n")
        name = f"scrapix {command}".strip()
        lines.add(name)
        for entry in re.findall(r"^  ([-{]\S*(?: \S+)*)", rest, re.MULTILINE):
            flags = re.findall(r"(?<![\w-])--?[a-z][\w-]*", entry)
            takes_value = entry.split()[-1] not in flags
            lines |= {f"{name} {flag}{' VALUE' * takes_value}" for flag in flags}
            for choices in re.findall(r"{(.*?)}", entry):
                lines |= {" ".join([name, *flags[-1:], each]) for each in choices.split(",")}
        while (shorter := re.sub(r"\[[^][]*]|\([^()]*\)", "", usage)) != usage:
            usage = shorter
        # A positional argument's name may change, so only their number counts.
        words = re.sub(r"-\S+\s+\S+", "", usage).split()[1 + len(name.split()) :]
        required |= {f"{name}: {flag}" for flag in re.findall(r"\s(-\S+)", usage)}
        required |= {f"{name}: argument {number + 1}" for number in range(len(words))}
    return {"lines": sorted(lines), "required": sorted(required)}


class _Schemas:
    """JSON schemas of an OpenAPI description, as lines."""

    def __init__(self, openapi):
        self._named = openapi["components"]["schemas"]
        self.lines, self.required = set(), set()

    def add(self, path, schema, seen=(), is_input=True):
        self.lines.add(path)
        if is_input and schema.get("default") is not None:
            self.lines.add(f"{path} defaults to {json.dumps(schema['default'])}")
        if (reference := schema.get("$ref")) and reference not in seen:
            self.add(path, self._named[reference.rpartition("/")[2]], (*seen, reference), is_input)
        values = schema.get("enum", [schema["const"]] if "const" in schema else [])
        self.lines |= {f"{path} may be {json.dumps(value)}" for value in values}
        if schema.get("type") not in (None, "null"):
            self.lines.add(f"{path} may be {schema['type']}")
        for choice in schema.get("anyOf", []) + schema.get("oneOf", []):
            self.add(path, choice, seen, is_input)
        if "items" in schema:
            self.add(f"{path}[]", schema["items"], seen, is_input)
        for key, part in schema.get("properties", {}).items():
            self.add(f"{path}.{key}", part, seen, is_input)
        if is_input:
            self.required |= {f"{path}: {key}" for key in schema.get("required", [])}

    def listed(self):
        # An object's default is those of its keys, which may grow.
        lines = (line for line in self.lines if " defaults to {" not in line)
        return {"lines": sorted(lines), "required": sorted(self.required)}


def _config_schema(openapi):
    return openapi["paths"]["/crawl"]["post"]["requestBody"]["content"]["application/json"][
        "schema"
    ]


def config_keys(openapi):
    schemas = _Schemas(openapi)
    schemas.add("config", _config_schema(openapi))
    return schemas.listed()


def routes(openapi):
    schemas, config = _Schemas(openapi), (_config_schema(openapi)["$ref"],)
    for path, operations in openapi["paths"].items():
        for method, operation in operations.items():
            route = f"{method.upper()} {path}"
            schemas.lines.add(route)
            for each in operation.get("parameters", []):
                schemas.add(f"{route} {each['in']}.{each['name']}", each["schema"])
                if each["required"]:
                    schemas.required.add(f"{route}: {each['name']}")
            for kind, body in operation.get("requestBody", {}).get("content", {}).items():
                schemas.add(f"{route} {kind.rpartition('/')[2]}", body.get("schema", {}), config)
            for body in operation["responses"].get("200", {}).get("content", {}).values():
                schemas.add(f"{route} reply", body.get("schema", {}), config, is_input=False)
    return schemas.listed()


def metrics(server):
    lines = set()
    for line in server.request("GET", "/metrics").text.splitlines():
        if line.startswith(("# TYPE scrapix_", "scrapix_")):
            lines.add(line.removeprefix("# TYPE ") if line[0] == "#" else line.rpartition(" ")[0])
    return {"lines": sorted(lines), "required": []}


def run_spiders(*runs):
    """Each run is a spider's name, its arguments and its settings."""
    done = run("python", "probe.py", json.dumps(runs), cwd=USER_PROJECT)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout) | {"log": done.stderr}


def usual_runs(site):
    """A job with a webhook, and the pipelines in a spider that is not ours, which call OpenAI."""
    site.pages |= {"/": html("Home"), "/hook": ""}
    webhook = {"url": site / "hook", "events": ["crawl_completed"]}
    config = {"start_urls": [site / ""], "webhooks": [webhook]}
    standalone = {"SCRAPIX_CONFIG": {"features": {"ai_summary": {}}}}
    return [("site", {"config": json.dumps(config)}, {}), ("plain", {}, standalone)]


def settings_and_stats(probed):
    """From `run_spiders`, whose first runs were the usual ones."""
    job, standalone = probed["runs"][:2]
    lines = {f"{name} is read" for name in probed["read"]}
    lines |= {f"{name} defaults to {value:g}" for name, value in job["settings"].items()}
    lines |= {f"{name} is at {order}" for name, order in job["orders"].items()}
    lines |= {f"{name} is a stat of a job" for name in job["stats"]}
    lines |= {f"{name} is a stat of the pipelines" for name in standalone["stats"]}
    return {"lines": sorted(lines), "required": []}
