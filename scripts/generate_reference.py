"""Write the parts of docs/ that the code decides: `make reference`. A test keeps them current."""

import argparse
import json
import types
from pathlib import Path
from typing import Annotated, Literal, Union, get_args, get_origin

from pydantic import BaseModel

from scrapix_scrapy.cli.parser import build_parser
from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.config.descriptions import descriptions
from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.config.features import Feature

DOCS = Path(__file__).parents[1] / "docs"
MARK = "<!-- Below this line, `make reference` writes the page. -->"
TYPE_NAMES = {str: "text", int: "integer", float: "number", bool: "boolean", Path: "path"}


def choices(kind):
    """The types that an annotation allows, except None."""
    if get_origin(kind) is Annotated:
        return choices(get_args(kind)[0])
    if get_origin(kind) in (Union, types.UnionType):
        return [each for part in get_args(kind) for each in choices(part)]
    return [] if kind is type(None) else [kind]


def type_name(annotation):
    names = []
    for kind in choices(annotation):
        if get_origin(kind) is Literal:
            names += [f"`{value}`" for value in get_args(kind)]
        elif get_origin(kind) is list:
            names.append(f"list of {type_name(get_args(kind)[0])}")
        else:
            names.append("map" if get_origin(kind) is dict else TYPE_NAMES.get(kind, "object"))
    return ", ".join(names)


def model_in(annotation):
    for kind in choices(annotation):
        if get_origin(kind) is list and (model := model_in(get_args(kind)[0])):
            return model[0], "[]"
        if isinstance(kind, type) and issubclass(kind, BaseModel):
            return kind, ""
    return None


def row(name, field, description):
    default = "required" if field.is_required() else ""
    if isinstance(field.default, str | int | float):
        default = f"`{json.dumps(field.default)}`"
    meaning = " ".join(description.split())
    return f"| `{name}` | {type_name(field.annotation)} | {default} | {meaning} |"


def key_rows(model, prefix=""):
    for name, field in model.model_fields.items():
        if issubclass(model, Feature) and name in Feature.model_fields:
            continue
        path, nested = prefix + (field.alias or name), model_in(field.annotation)
        summary = (nested[0].__doc__ or "") if nested else ""
        yield row(path, field, descriptions(model).get(name, summary))
        if nested:
            yield from key_rows(nested[0], f"{path}{nested[1]}.")


def config_reference():
    header = ["| Name | Type | Default | Meaning |", "|---|---|---|---|"]
    fields, meanings = Environment.model_fields, descriptions(Environment)
    variables = (row(name.upper(), field, meanings[name]) for name, field in fields.items())
    return [
        "## Keys",
        "",
        *header,
        *key_rows(CrawlConfig),
        "",
        "## Environment",
        "",
        *header,
        *variables,
    ]


def cli_reference():
    parser = build_parser()
    [commands] = (each for each in parser._actions if isinstance(each, argparse._SubParsersAction))
    shared = {action.dest for action in parser._actions}
    for name, command in commands.choices.items():
        actions = [action for action in command._actions if action.dest not in shared]
        words = [written(action) for action in actions if not action.option_strings]
        yield from (
            f"## scrapix {' '.join([name, *words])}",
            "",
            f"{sentence(command.description)}.",
        )
        if options := [action for action in actions if action.option_strings]:
            yield from ("", "| Option | Meaning |", "|---|---|")
            yield from (f"| `{written(action)}` | {action.help or ''} |" for action in options)
        yield ""


def written(action):
    value = action.metavar or ("/".join(action.choices) if action.choices else action.dest.upper())
    return " ".join(filter(None, [", ".join(action.option_strings), value * (action.nargs != 0)]))


def sentence(text):
    return text[0].upper() + text[1:]


def under_the_mark(name, lines):
    introduction = (DOCS / name).read_text().partition(MARK)[0]
    return "\n".join([introduction + MARK, "", *lines]).rstrip() + "\n"


def generated():
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {
        DOCS / "config.schema.json": json.dumps(schema | CrawlConfig.model_json_schema(), indent=1)
        + "\n",
        DOCS / "reference/config.md": under_the_mark("reference/config.md", config_reference()),
        DOCS / "reference/cli.md": under_the_mark("reference/cli.md", cli_reference()),
    }


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text)
