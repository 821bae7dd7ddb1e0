"""The application, and its OpenAPI description: `python -m scrapix_scrapy.api.app` prints that."""

import json
from typing import Any

from fastapi import FastAPI

from scrapix_scrapy import __version__
from scrapix_scrapy.api.access import AccessMiddleware
from scrapix_scrapy.api.cors import CorsMiddleware
from scrapix_scrapy.api.errors import handle_errors
from scrapix_scrapy.api.routes import (
    batches,
    configs,
    console,
    docs,
    events,
    inspection,
    jobs,
    monitoring,
    owners,
    pages,
    search,
    search_box,
    sites,
    system,
)
from scrapix_scrapy.api.service import Service

OPEN_PATHS = {"/health", "/metrics", "/openapi.json", search_box.PATH, *docs.PATHS, *console.FILES}


class _Api(FastAPI):
    def __init__(self) -> None:
        super().__init__(
            title="Scrapix",
            summary="Keep a search index in step with a website.",
            version=__version__,
            docs_url=None,
            redoc_url=None,
            redirect_slashes=False,
            separate_input_output_schemas=False,
        )
        documented = (jobs, configs, events, pages, batches, search, owners, system, monitoring)
        for module in (*documented, sites, inspection, console, docs, search_box):
            self.include_router(module.router)

    def openapi(self) -> dict[str, Any]:
        spec = super().openapi()
        spec["security"] = [{"bearer": []}, {"apiKey": []}]
        spec["components"]["securitySchemes"] = {
            "bearer": {"type": "http", "scheme": "bearer"},
            "apiKey": {"type": "apiKey", "in": "header", "name": "X-API-Key"},
        }
        # A request that is wrong gets 400 here, never FastAPI's 422.
        for name in ("HTTPValidationError", "ValidationError"):
            spec["components"]["schemas"].pop(name, None)
        for operations in spec["paths"].values():
            for operation in operations.values():
                operation["responses"].pop("422", None)
        return spec


def create_app(service: Service) -> FastAPI:
    app = _Api()
    app.state.service = service
    handle_errors(app)
    app.add_middleware(AccessMiddleware, service.settings, OPEN_PATHS)
    app.add_middleware(CorsMiddleware, service.settings)
    return app


def description() -> str:
    return json.dumps(_Api().openapi(), indent=1) + "\n"


if __name__ == "__main__":
    print(description(), end="")
