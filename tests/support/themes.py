"""A blog whose markup says nothing of where its content is."""

import random

WORDS = """the harbour wall was raised after a winter of floods and boats now moor behind it while
gulls watch from roofs near an old market where traders sell fish bread rope or paint to visitors
who walk along this narrow coast each morning before rain comes over those hills""".split()  # noqa: SIM905
BANNER = "Tide Notes is written by people who live beside the sea, and who watch it every day."
LEGAL = "All of this is offered as it is, and nobody promises that the sea will behave as told."
WARNING = "Never walk out on the sands alone, since the water comes back faster than you can run."


def sentences(seed, count=4):
    pick = random.Random(seed)
    return " ".join(" ".join(pick.choices(WORDS, k=16)).capitalize() + "." for _ in range(count))


def title(number):
    return " ".join(random.Random(number).sample(WORDS, 4)).title()


def article(number):
    return "".join(f"<p>{sentences(f'{number} {part}')}</p>" for part in range(3))


def themed(number, content=None, *, theme="a", banner=BANNER, after="", links=()):
    menu = "".join(f"<li><a href='/'>{name}</a></li>" for name in ("Home", "Tides", "Boats"))
    more = "".join(f"<a href='{link}'></a>" for link in links)
    return (
        f"<html><head><title>{title(number)}</title></head><body>"
        f"<div class='{theme}t'><p>{banner}</p><ul>{menu}</ul></div>"
        f"<div class='{theme}w'><div class='{theme}c'><h1>{title(number)}</h1>"
        f"{article(number) if content is None else content}</div>{after}"
        f"<div class='{theme}s'><h3>Latest</h3><ul>{menu}</ul><p>{LEGAL}</p></div></div>"
        f"<div class='{theme}f'><p>{LEGAL}</p>{more}</div></body></html>"
    )


def text(number):
    """All the content of a page that has the usual article."""
    return " ".join([title(number), *(sentences(f"{number} {part}") for part in range(3))])


def blog(count, *, is_reversed=False, **options):
    paths = [f"/{number}" for number in range(1, count)]
    home = themed(0, links=paths[::-1] if is_reversed else paths, **options)
    return {"/": home} | {path: themed(int(path[1:]), **options) for path in paths}


def texts(count):
    return {f"/{number or ''}": text(number) for number in range(count)}
