"""The owners of an index."""

from contextlib import closing
from dataclasses import asdict
from typing import Annotated, Any

from fastapi import Query

from scrapix_scrapy.api import models
from scrapix_scrapy.api.errors import ApiError, as_conflict
from scrapix_scrapy.api.routing import new_router
from scrapix_scrapy.api.service import Served
from scrapix_scrapy.config.fields import IndexUid
from scrapix_scrapy.jobs import owners

router = new_router("owners")


@router.get("/owners", response_model=list[models.Owner])
def list_owners(service: Served, index_uid: Annotated[IndexUid, Query()]) -> list[dict[str, Any]]:
    """Whose documents an index of the server's own back end holds."""
    with closing(service.index(index_uid)) as index:
        if not index.exists():
            raise ApiError(404, f"there is no index {index_uid!r}")
        return [asdict(owner) for owner in owners.list_owners(index)]


@router.delete("/owners", response_model=models.Dropped)
def drop_owner(
    service: Served,
    index_uid: Annotated[IndexUid, Query()],
    owner: Annotated[str, Query(min_length=1)],
) -> dict[str, Any]:
    """Delete an owner's documents. Its unfinished jobs are cancelled, and its archive is kept."""
    with closing(service.index(index_uid)) as index:
        if not any(index.scan(owner, ["uid"])):
            raise ApiError(404, f"the index {index_uid} has no documents of {owner[:200]!r}")
        with as_conflict():
            removed = owners.drop_owner(service.state, index, index_uid, owner)
    return {"owner": owner, "removed": removed}
