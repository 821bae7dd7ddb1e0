"""Failures that a user can act on. Each message is one line, fit to print without a traceback."""

EXIT_CODE_STAT = "scrapix/exit_code"


def printable(text: object) -> str:
    """One line that no terminal or log will act on."""
    return "".join(c if c.isprintable() else " " if c.isspace() else "\ufffd" for c in str(text))


class ScrapixError(Exception):
    exit_code = 1


class NotAuthorisedError(ScrapixError):
    """A service refused our credentials."""

    exit_code = 2


class ConfigError(ScrapixError):
    """The config or the command is wrong."""

    exit_code = 3


class UnavailableError(ScrapixError):
    """A service cannot be reached for now; the same call may succeed later."""


class PageRefusedError(ScrapixError):
    """One page cannot be read. The message becomes its recorded reason, and the crawl goes on."""
