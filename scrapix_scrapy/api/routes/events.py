"""Live events. Each reader pulls from the job's log at its own pace, so none is buffered for."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Annotated, Any, Literal

import orjson
from fastapi import Header, Query, Response, WebSocket, WebSocketDisconnect
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field, ValidationError

from scrapix_scrapy.api.errors import ApiError
from scrapix_scrapy.api.routing import new_router
from scrapix_scrapy.api.service import Served, Service
from scrapix_scrapy.errors import ScrapixError, printable
from scrapix_scrapy.frontier.messages import UNFINISHED
from scrapix_scrapy.jobs.job import Job

router = new_router("events")

MAX_SUBSCRIPTIONS = 100
_POLL_SECONDS = 0.1
_KEEP_ALIVE_SECONDS = 15
_MAX_ID = 10**12


def _new_events(job: Job, after: int) -> list[tuple[int, str]] | None:
    """None once the job has ended and all has been read."""
    state = job.frontier.state()
    events = job.frontier.events(after, 500) if state and state.last_event > after else []
    return events if events or (state and state.status in UNFINISHED) else None


async def _follow(service: Service, job: Job, after: int) -> AsyncIterator[list[tuple[int, str]]]:
    """Yields an empty batch while idle, so that the caller can send a keep-alive."""
    while (
        not service.is_stopping
        and (batch := await run_in_threadpool(_new_events, job, after)) is not None
    ):
        yield batch
        if batch:
            after = batch[-1][0]
        else:
            await asyncio.sleep(_POLL_SECONDS)


@router.get(
    "/job/{job_id}/events",
    response_class=Response,
    responses={
        200: {"description": "Events until the job ends", "content": {"text/event-stream": {}}},
        204: {"description": "The job has ended, and there is nothing more"},
    },
)
def job_events(
    service: Served,
    job_id: str,
    after: Annotated[int, Query(ge=0, le=_MAX_ID, description="Start after this id")] = 0,
    last_event_id: Annotated[int, Header(ge=0, le=_MAX_ID)] = 0,
) -> Response:
    """Server-sent events, each with an id. A browser may give the key as `?api_key=`."""
    job, after = service.job(job_id), last_event_id or after
    if _new_events(job, after) is None:
        return Response(status_code=204)

    async def stream() -> AsyncIterator[str]:
        sent_at = time.monotonic()
        async for batch in _follow(service, job, after):
            if batch or time.monotonic() - sent_at > _KEEP_ALIVE_SECONDS:
                yield (
                    "".join(f"id: {number}\ndata: {text}\n\n" for number, text in batch) or ":\n\n"
                )
                sent_at = time.monotonic()

    headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    return StreamingResponse(stream(), headers=headers, media_type="text/event-stream")


class _Message(BaseModel):
    type: Literal["subscribe", "unsubscribe", "get_status", "ping"]
    job_id: str = ""
    after: int | None = Field(default=None, ge=0, le=_MAX_ID)


class _Session:
    def __init__(self, socket: WebSocket, service: Service) -> None:
        self._socket, self._service = socket, service
        self._feeds: dict[str, asyncio.Task[None]] = {}

    async def run(self, job_id: str | None = None, after: int | None = None) -> None:
        await self._socket.accept()
        try:
            if job_id is not None:
                await self._open_with(job_id, after)
            while (received := await self._socket.receive())["type"] == "websocket.receive":
                await self._answer(received.get("text") or received.get("bytes") or "")
        except WebSocketDisconnect:
            pass
        finally:
            for feed in self._feeds.values():
                feed.cancel()

    async def _open_with(self, job_id: str, after: int | None) -> None:
        try:
            job, after = await self._find(job_id, after)
            await self._send_status(job)
        except ApiError as error:
            await self._send("error", message=error.detail, code="not_found")
            await self._socket.close(1008)
            raise WebSocketDisconnect from None
        self._subscribe(job, after)

    async def _answer(self, text: str | bytes) -> None:
        try:
            await self._handle(_Message.model_validate_json(text))
        except ValidationError as error:
            first = error.errors()[0]
            message = ": ".join([*map(str, first["loc"]), first["msg"]])
            await self._send("error", message=message, code="bad_request")
        except ApiError as error:
            await self._send("error", message=error.detail, code=error.code or "not_found")
        except ScrapixError as error:
            await self._send("error", message=printable(error), code="queue_error")

    async def _handle(self, message: _Message) -> None:
        if message.type == "ping":
            await self._send("pong", timestamp=time.time_ns() // 1_000_000)
            return
        if message.type != "get_status" and (feed := self._feeds.pop(message.job_id, None)):
            feed.cancel()
        if message.type == "unsubscribe":
            await self._send("unsubscribed", job_id=message.job_id)
            return
        job, after = await self._find(message.job_id, message.after)
        if message.type == "get_status":
            await self._send_status(job)
            return
        self._feeds = {job_id: feed for job_id, feed in self._feeds.items() if not feed.done()}
        if len(self._feeds) >= MAX_SUBSCRIPTIONS:
            raise ApiError(429, f"at most {MAX_SUBSCRIPTIONS} jobs on one socket", "rate_limited")
        await self._send("subscribed", job_id=job.id)
        self._subscribe(job, after)

    async def _find(self, job_id: str, after: int | None) -> tuple[Job, int]:
        job = await run_in_threadpool(self._service.job, job_id)
        return job, (await run_in_threadpool(job.state)).last_event if after is None else after

    def _subscribe(self, job: Job, after: int) -> None:
        self._feeds[job.id] = asyncio.create_task(self._feed(job, after))

    async def _feed(self, job: Job, after: int) -> None:
        with suppress(WebSocketDisconnect):
            try:
                async for batch in _follow(self._service, job, after):
                    for number, text in batch:
                        await self._send(
                            "event", job_id=job.id, id=number, event=orjson.Fragment(text)
                        )
            except ScrapixError as error:
                await self._send("error", message=printable(error), code="queue_error")
                await self._send("unsubscribed", job_id=job.id)

    async def _send_status(self, job: Job) -> None:
        status = await run_in_threadpool(self._service.status, job)
        await self._send("status", job_id=job.id, status=status)

    async def _send(self, kind: str, **fields: Any) -> None:
        await self._socket.send_text(orjson.dumps({"type": kind, **fields}).decode())


@router.websocket("/ws")
async def socket_for_all(socket: WebSocket, service: Served) -> None:
    await _Session(socket, service).run()


@router.websocket("/ws/job/{job_id}")
async def socket_for_job(
    socket: WebSocket,
    service: Served,
    job_id: str,
    after: Annotated[int | None, Query(ge=0, le=_MAX_ID)] = None,
) -> None:
    await _Session(socket, service).run(job_id, after)
