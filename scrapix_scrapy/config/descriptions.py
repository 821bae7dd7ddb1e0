"""Fields' docstrings as their descriptions, read only when a schema or a reference is made.

Pydantic's `use_attribute_docstrings` reads the source as each class is made, in every process.
"""

import ast
import inspect
from itertools import pairwise
from textwrap import dedent
from typing import Any

from pydantic import BaseModel, GetJsonSchemaHandler


class Described(BaseModel):
    @classmethod
    def __get_pydantic_json_schema__(cls, schema: Any, handler: GetJsonSchemaHandler) -> Any:
        json_schema = handler(schema)
        properties = handler.resolve_ref_schema(json_schema).get("properties", {})
        for name, description in descriptions(cls).items():
            key = cls.model_fields[name].alias or name
            if key in properties:
                properties[key] = {"description": description} | properties[key]
        return json_schema


def descriptions(model: type[BaseModel]) -> dict[str, str]:
    """By field. One that a subclass declares again has only the subclass's docstring."""
    found = {}
    for each in reversed(model.__mro__):
        if issubclass(each, Described) and each.__module__.startswith("scrapix_scrapy."):
            [definition] = ast.parse(dedent(inspect.getsource(each))).body
            assert isinstance(definition, ast.ClassDef)
            for statement, following in pairwise([*definition.body, None]):
                match statement, following:
                    case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                        found[name] = inspect.cleandoc(text)
                    case ast.AnnAssign(ast.Name(name)), _:
                        found.pop(name, None)
    return {name: text for name, text in found.items() if name in model.model_fields}
