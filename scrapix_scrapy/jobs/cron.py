"""Cron expressions, read in UTC. No I/O."""

from datetime import UTC, datetime

from cronsim import CronSim, CronSimError

from scrapix_scrapy.errors import ConfigError

_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


def next_run(expression: str, after: float) -> float:
    """The first time that the expression names, later than `after`."""
    fields = _NICKNAMES.get(expression.strip().lower(), expression)
    try:
        return next(CronSim(fields, datetime.fromtimestamp(after, UTC))).timestamp()
    except CronSimError as error:
        raise ConfigError(
            f"cron_expression: {str(error).lower()} in {expression!r}. It takes minute, hour, "
            'day of the month, month and day of the week, as in "30 2 * * *", or six fields with '
            "seconds first. Times are in UTC, with no zone named"
        ) from None
    except StopIteration:
        raise ConfigError(f"cron_expression: {expression!r} names no time to come") from None
