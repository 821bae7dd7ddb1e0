"""How long a job has left."""

import time

from scrapix_scrapy.frontier.messages import JobState

_SINCE = "working_since"


def working_from_now(state: JobState) -> dict[str, str]:
    """Metadata for a job that goes on after a gap, which must not count towards its speed."""
    return {_SINCE: f"{time.time()} {state.charged - state.leased}"}


def seconds_left(state: JobState) -> int | None:
    """For the URLs found so far that `max_pages` allows. None until a page is done."""
    since, done_before = state.metadata.get(_SINCE, f"{state.metadata.get('joined', 0)} 0").split()
    done = state.charged - state.leased - int(done_before)
    if done <= 0 or not float(since):
        return None
    allowed = state.queued if state.budget is None else max(state.budget - state.charged, 0)
    left = min(state.queued, allowed) + state.leased
    return round(left * max(time.time() - float(since), 0) / done)
