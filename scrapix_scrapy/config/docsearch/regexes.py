"""The regular expressions of a DocSearch config, as URL globs."""

import re
from itertools import product
from math import prod

MAX_GLOBS = 200
_MAX_LENGTH = 2000

_TOKEN = re.compile(
    r"(?P<atom>\((?:\?:)?(?:[^()\\]|\\.)*\)|\[(?:[^\]\\]|\\.)+\]|\\.|[^()\[\]\\*+?{}])"
    r"(?P<times>[*+?]?)\??"
)
_DIGITS = list("0123456789")
_ANY_SCHEME = re.compile(r"^https?\??://")


class NoGlobError(ValueError):
    """No short list of globs matches what the expression does."""


def globs_for(regex: str) -> tuple[list[str], bool]:
    """Globs for the URLs in which `regex` is found, and whether they match no others.

    A lone `.` is taken for a dot, as its writer meant.
    """
    if len(regex) > _MAX_LENGTH:
        raise NoGlobError
    globs, is_exact = [], True
    for branch in _branches(regex):
        tokens = _tokens(_ANY_SCHEME.sub("https://", branch.removeprefix("^")))
        is_closed = tokens[-1:] == [("$", "")]
        forms, exact = _expand(tokens[:-1] if is_closed else tokens)
        is_exact &= exact
        for form in forms:
            is_rooted = branch.startswith("^") or form.startswith("https://")
            glob = "**" * (not is_rooted) + form + "**" * (not is_closed)
            globs.append(re.sub(r"\*{3,}", "**", glob))
    if len(globs) > MAX_GLOBS:
        raise NoGlobError
    return list(dict.fromkeys(globs)), is_exact


def _tokens(regex: str) -> list[tuple[str, str]]:
    tokens, at = [], 0
    while at < len(regex):
        if not (token := _TOKEN.match(regex, at)):
            raise NoGlobError
        tokens.append((token["atom"], token["times"]))
        at = token.end()
    return tokens


def _branches(regex: str) -> list[str]:
    branches = [""]
    for atom, times in _tokens(regex):
        if atom == "|":
            branches.append("")
        else:
            branches[-1] += atom + times
    return branches


def _expand(tokens: list[tuple[str, str]]) -> tuple[list[str], bool]:
    parts = [_choices(atom, times) for atom, times in tokens]
    if prod(len(choices) for choices, _ in parts) > MAX_GLOBS:
        raise NoGlobError
    forms = ["".join(form) for form in product(*(choices for choices, _ in parts))]
    return forms, all(exact for _, exact in parts)


def _choices(atom: str, times: str) -> tuple[list[str], bool]:
    if times in ("*", "+"):
        if atom in (".", "[^/]"):
            return ["**" if atom == "." else "*"], times == "*"
        if atom in ("/", r"\/"):
            return ["/", ""] if times == "*" else ["/"], True
        if atom in (r"\d", "[0-9]") and times == "+":
            return [f"{digit}*" for digit in _DIGITS], False
        raise NoGlobError
    if atom.startswith("("):
        inner = atom[1:-1].removeprefix("?:")
        expanded = [_expand(_tokens(branch)) for branch in _branches(inner)]
        choices = [form for forms, _ in expanded for form in forms]
        return choices + [""] * bool(times), all(exact for _, exact in expanded)
    return _characters(atom) + [""] * bool(times), True


def _characters(atom: str) -> list[str]:
    if atom in (r"\d", "[0-9]"):
        return _DIGITS
    if re.fullmatch(r"\[(\w-\w|[\w./])+\]", atom, re.ASCII):
        spans = re.findall(r"(.)(?:-(.))?", atom[1:-1])
        return [chr(code) for low, high in spans for code in range(ord(low), ord(high or low) + 1)]
    if atom in ("^", "$") or re.match(r"\[|\\[\w*]", atom):
        raise NoGlobError
    return [atom[-1]]
