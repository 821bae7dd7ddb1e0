"""Job events, in the original's shape."""

import time

import orjson


def event(kind: str, job_id: str, **fields: object) -> str:
    stamp = time.time_ns() // 1_000_000
    return orjson.dumps({"type": kind, "job_id": job_id, "timestamp": stamp, **fields}).decode()
