"""The line of a robots.txt that forbids a URL."""

import re

from protego import Protego

from scrapix_scrapy.urls.agents import product_token, with_exact_agents

_MAX_TRIED = 20
_DISALLOW = re.compile(r"\s*dis+al+ow\b", re.IGNORECASE)


def forbidding_line(robots_txt: str, url: str, user_agent: str) -> str | None:
    """Such as `robots.txt, line 4: Disallow: /private/`. None if the URL is allowed."""
    agent, lines = product_token(user_agent), robots_txt.splitlines()

    def forbids(*chosen: str) -> bool:
        return not Protego.parse(with_exact_agents("\n".join(chosen), agent)).can_fetch(url, agent)

    if not forbids(*lines):
        return None
    matching = {
        at
        for at, line in enumerate(lines)
        if _DISALLOW.match(line) and forbids("User-agent: *", line)
    }
    # A line that matches may be for another crawler, so each is tried with the others emptied.
    for kept in sorted(matching, key=lambda at: (-len(lines[at]), at))[:_MAX_TRIED]:
        others = matching - {kept}
        if forbids(*("Disallow:" if at in others else line for at, line in enumerate(lines))):
            return f"robots.txt, line {kept + 1}: {lines[kept].strip()[:300]}"
    return "robots.txt"
