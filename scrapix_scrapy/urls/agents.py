"""Which rules of a site are meant for us: those for our product token, as in RFC 9309."""

import re
from functools import lru_cache

_TOKEN = re.compile(r"[\w-]+")
_COMMENT = re.compile(r"\([^()]*\)")
_COMPATIBLE = re.compile(r"compatible;\s*([\w-]+)", re.IGNORECASE)
_BROWSER_PARTS = frozenset(
    "applewebkit chrome edg firefox gecko mobile mozilla safari version".split()  # noqa: SIM905
)
_AGENT_LINE = re.compile(
    r"(?<![^\r\n])[ \t]*+user[- ]?agent(?:[ \t]*+:|[ \t])[ \t]*+([^\r\n#]++)", re.IGNORECASE
)


@lru_cache(maxsize=64)
def product_token(user_agent: str) -> str:
    """In lower case: `mybot` for `MyBot/1.0` and for `Mozilla/5.0 (compatible; MyBot/1.0)`."""
    first = _first_token(user_agent)
    if first != "mozilla":
        return first
    products = map(_first_token, _COMMENT.sub(" ", user_agent).split())
    names = [*map(str.lower, _COMPATIBLE.findall(user_agent)), *products]
    return next((name for name in names if name and name not in _BROWSER_PARTS), first)


def with_exact_agents(robots_txt: str, token: str) -> str:
    """Each group names `*`, the token or nobody, since Protego matches on parts of a name."""

    def exact(line: re.Match[str]) -> str:
        name = line[1].strip()
        if name.split()[:1] == ["*"]:
            return "User-agent: *"
        return f"User-agent: {token if _first_token(name.lstrip('*')) == token else '/'}"

    return _AGENT_LINE.sub(exact, robots_txt)


def _first_token(text: str) -> str:
    match = _TOKEN.match(text.strip())
    return match[0].lower() if match else ""
