"""How a habit's result differs from plain Scrapy's, beyond what is allowed."""

import json
from collections import Counter

from tests.habits.allowed import expected_and_actual


def differences(name, mode, folder):
    """Lines that only plain Scrapy has (-), and that only this mode has (+)."""
    expected, actual = expected_and_actual(name, mode, folder)
    if errors := [result["error"] for result in (expected, actual) if "error" in result]:
        return errors
    wanted, got = Counter(lines_of(expected)), Counter(lines_of(actual))
    found = [f"- {line}" for line in (wanted - got).elements()]
    found += [f"+ {line}" for line in (got - wanted).elements()]
    if not found and expected.get("requests") != actual.get("requests"):
        for sign, result in (("-", expected), ("+", actual)):
            found.append(f"{sign} order: {[it.partition(' | ')[0] for it in result['requests']]}")
    return found


def lines_of(result):
    for part, values in result.items():
        if isinstance(values, dict):
            yield from (f"{part}: {key} = {value!r}" for key, value in sorted(values.items()))
        elif isinstance(values, list):
            for value in values:
                text = value if isinstance(value, str) else json.dumps(value, sort_keys=True)
                yield f"{part}: {text}"
        else:
            yield f"{part}: {values}"
