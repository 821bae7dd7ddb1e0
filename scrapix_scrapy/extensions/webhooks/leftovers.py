"""Sending the end of a job that has no worker left to do so."""

import asyncio

from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.extensions.webhooks.cursor import Cursor
from scrapix_scrapy.extensions.webhooks.messages import Messages
from scrapix_scrapy.extensions.webhooks.receiver import (
    GRACE_SECONDS,
    JOB_STATUSES,
    SHUTDOWN_GRACE_PERIODS,
    Receiver,
)
from scrapix_scrapy.jobs.job import Job
from scrapix_scrapy.stores.state.base import Table

_LEASE_SECONDS = (SHUTDOWN_GRACE_PERIODS + 1) * GRACE_SECONDS


def send_leftovers(job: Job, config: CrawlConfig, cursors: Table, sender: str) -> bool:
    """Deliver the events of a finished job as a whole that no worker has. It blocks.

    False if another process is still serving one of its webhooks.
    """

    async def serve(receiver: Receiver) -> bool:
        cursor = Cursor(cursors, receiver.key, sender, _LEASE_SECONDS)
        if not cursor.hold():
            return False
        messages, left = Messages(config, receiver, job.id), []
        while events := job.frontier.events(cursor.position):
            cursor.position = events[-1][0]
            for message in filter(None, (messages.logged(*each) for each in events)):
                if message.event in JOB_STATUSES:
                    left.append(message)
                else:
                    receiver.drop(message.event)
        try:
            await receiver.deliver_last(left, GRACE_SECONDS)
        finally:
            await receiver.close()
        cursor.release()
        return True

    async def serve_all() -> bool:
        hooks = enumerate(config.webhooks)
        receivers = (Receiver(hook, number, None) for number, hook in hooks if hook.enabled)
        return all(await asyncio.gather(*map(serve, receivers)))

    return asyncio.run(serve_all())
