"""Saved configs, and their schedules."""

import time
import uuid
from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Any

from fastapi import Query
from pydantic import BaseModel, ConfigDict, StringConstraints

from scrapix_scrapy.api.errors import ApiError, as_conflict
from scrapix_scrapy.api.models import Answer
from scrapix_scrapy.api.routes.jobs import Config, Options
from scrapix_scrapy.api.routing import new_router
from scrapix_scrapy.api.schedules import with_run
from scrapix_scrapy.api.service import Served, Service
from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.config.views import without_secrets
from scrapix_scrapy.errors import ConfigError
from scrapix_scrapy.jobs.cron import next_run
from scrapix_scrapy.jobs.job import rfc3339
from scrapix_scrapy.jobs.saved import SavedConfig

router = new_router("configs")

MAX_SAVED_CONFIGS = 1000
_AS_STORED = ("id", "name", "description", "cron_expression", "cron_enabled", "last_job_id")
_TIMES = ("last_run_at", "next_run_at", "created_at", "updated_at")

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]


class _Settings(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True, extra="forbid")

    description: Annotated[str, StringConstraints(max_length=2000)] | None = None
    cron_expression: Annotated[str, StringConstraints(max_length=200)] | None = None
    """In UTC: five fields, six with seconds first, or a nickname such as `@daily`."""


class NewConfig(_Settings):
    name: Name
    config: Config
    cron_enabled: bool = False


class ConfigChanges(_Settings):
    """What is left out stays. Null clears the description, or the schedule."""

    name: Name | None = None
    config: Config = None
    """It takes the place of the whole config, secrets included."""
    cron_enabled: bool | None = None


class ConfigRecord(Answer):
    id: str
    account_id: None
    """The original's. There are no accounts here."""
    site_id: str | None
    name: str
    description: str | None
    config: dict[str, Any]
    """With every credential as `***`."""
    cron_expression: str | None
    cron_enabled: bool
    last_run_at: str | None
    next_run_at: str | None
    last_job_id: str | None
    last_error: str | None
    """Why the last scheduled run could not start a job."""
    created_at: str
    updated_at: str
    warnings: list[str] | None = None


class Triggered(Answer):
    job_id: str
    config_id: str
    message: str
    warnings: list[str] | None = None


@router.post("/configs", response_model=ConfigRecord, status_code=201)
def save_config(service: Served, body: NewConfig) -> dict[str, Any]:
    """Save a config under a name. With `cron_enabled`, the server runs it on its schedule."""
    if len(service.saved_configs.all()) >= MAX_SAVED_CONFIGS:
        raise ApiError(429, f"the server has {MAX_SAVED_CONFIGS} saved configs already")
    shown, site, warnings = _admit(service, body.config)
    now = time.time()
    blank = SavedConfig(str(uuid.uuid4()), body.name, body.config, shown, now, now, site=site)
    saved = _changed(blank, body.model_dump(exclude={"config"}))
    with as_conflict():
        service.saved_configs.add(saved)
    return config_record(saved, warnings + _schedule_warnings(saved, body))


@router.get("/configs", response_model=list[ConfigRecord])
def list_configs(
    service: Served,
    limit: Annotated[int, Query(ge=0, le=MAX_SAVED_CONFIGS)] = 50,
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
) -> list[dict[str, Any]]:
    """Newest first."""
    return [
        config_record(saved, []) for saved in service.saved_configs.all()[offset : offset + limit]
    ]


@router.get("/configs/{config_id}", response_model=ConfigRecord)
def read_config(service: Served, config_id: str) -> dict[str, Any]:
    return config_record(_found(service.saved_configs.get(config_id), config_id), [])


@router.patch("/configs/{config_id}", response_model=ConfigRecord)
def update_config(service: Served, config_id: str, body: ConfigChanges) -> dict[str, Any]:
    """A job that is under way keeps the config that it began with."""
    _found(service.saved_configs.get(config_id), config_id)
    changes = {
        name: value
        for name, value in body.model_dump(exclude={"config"}, exclude_unset=True).items()
        if value is not None or name in _Settings.model_fields
    }
    warnings: list[str] = []
    if body.config is not None:
        changes["shown"], changes["site"], warnings = _admit(service, body.config)
        changes["given"] = body.config
    with as_conflict():
        updated = service.saved_configs.update(config_id, lambda old: _changed(old, changes))
    saved = _found(updated, config_id)
    return config_record(saved, warnings + _schedule_warnings(saved, body))


@router.delete("/configs/{config_id}", status_code=204)
def delete_config(service: Served, config_id: str) -> None:
    """Its jobs and its documents stay."""
    service.saved_configs.remove(_found(service.saved_configs.get(config_id), config_id))


@router.post("/configs/{config_id}/trigger", response_model=Triggered)
def trigger_config(service: Served, config_id: str, options: Options) -> dict[str, Any]:
    """Run it now, as `POST /crawl` would. Its schedule does not move."""
    saved = _found(service.saved_configs.get(config_id), config_id)
    job, warnings = service.submit(service.admission.submitted(saved.given)[0], options)
    if not job.record.only:
        service.saved_configs.update(config_id, lambda current: with_run(current, job))
    message = f"The job is {service.status(job)['status']}"
    answer = {"job_id": job.id, "config_id": config_id, "message": message}
    return answer | ({"warnings": warnings} if warnings else {})


def _found(saved: SavedConfig | None, config_id: str) -> SavedConfig:
    if saved is None:
        raise ApiError(404, f"there is no saved config {config_id[:100]!r}")
    return saved


def _admit(service: Service, given: object) -> tuple[dict[str, Any], str, list[str]]:
    """The config as it may be shown, its site's id, and warnings."""
    for path in _masked_values(given, "config"):
        raise ConfigError(f"{path}: `***` stands for a secret that is never shown: give the secret")
    submitted, warnings = service.admission.submitted(given)
    shown = without_secrets(CrawlConfig.model_validate(submitted.given))
    return shown, service.supervisor.site_of(submitted), warnings


def _masked_values(given: object, path: str) -> Iterator[str]:
    """A record that is read, edited and sent back would otherwise lose its secrets unnoticed."""
    pending = [(path, given)]
    while pending:
        path, value = pending.pop()
        if isinstance(value, dict | list):
            items = value.items() if isinstance(value, dict) else enumerate(value)
            pending += [(f"{path}.{key}"[:200], item) for key, item in items]
        elif value == "***":
            yield path


def _changed(old: SavedConfig, changes: dict[str, Any]) -> SavedConfig:
    new = replace(old, **changes, updated_at=time.time())
    expression = (new.cron_expression or "").strip() or None
    if changes.get("cron_enabled") and not expression:
        raise ConfigError("cron_enabled: needs a cron_expression")
    upcoming = next_run(expression, new.updated_at) if expression else None
    is_enabled = new.cron_enabled and bool(expression)
    # A run that is due stays so through an edit of anything else.
    if expression == old.cron_expression and old.next_run_at:
        upcoming = old.next_run_at
    return replace(
        new,
        cron_expression=expression,
        cron_enabled=is_enabled,
        next_run_at=upcoming if is_enabled else None,
    )


def _schedule_warnings(saved: SavedConfig, body: _Settings) -> list[str]:
    is_off = body.cron_expression and not saved.cron_enabled
    if is_off and "cron_enabled" not in body.model_fields_set:
        return ["cron_expression has no effect until cron_enabled is true"]
    return []


def config_record(saved: SavedConfig, warnings: list[str]) -> dict[str, Any]:
    fields = vars(saved)
    return (
        {name: fields[name] for name in _AS_STORED}
        | {name: fields[name] and rfc3339(fields[name]) for name in _TIMES}
        | {"account_id": None, "config": saved.shown, "last_error": saved.last_error}
        | {"site_id": saved.site}
        | ({"warnings": warnings} if warnings else {})
    )
