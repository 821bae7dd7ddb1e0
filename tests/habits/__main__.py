"""Runs habits in each mode: `python -m tests.habits [NAME...]`.

Prints what differs from plain Scrapy and, for named habits, the three results.
"""

import argparse
import tempfile
from pathlib import Path

from tests.habits.allowed import reference_for
from tests.habits.comparison import differences, lines_of
from tests.habits.results import MODES, result_of, run_mode
from tests.habits.spiders import HABITS


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.habits", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="a habit's class; all by default")
    parser.add_argument("--mode", choices=MODES[1:], help="compare only this mode")
    parser.add_argument("--brief", action="store_true", help="print only the differences")
    options = parser.parse_args()
    if unknown := set(options.names) - set(HABITS):
        parser.error(f"no habit {', '.join(unknown)}. There are: {', '.join(HABITS)}")
    names, modes = options.names or list(HABITS), [options.mode] if options.mode else MODES[1:]
    folder = Path(tempfile.mkdtemp(prefix="habits-"))
    run_mode("plain", folder, *{reference_for(name, mode) for name in names for mode in MODES})
    for mode in modes:
        run_mode(mode, folder, *names)
    for name in names:
        for mode in ("plain", *modes) if options.names and not options.brief else ():
            print(f"\n== {name}: {mode}", *lines_of(result_of(name, mode, folder)), sep="\n")
        for mode in modes:
            if found := differences(name, mode, folder):
                print(f"\n== {name}: {mode} differs", *found, sep="\n")
    print(f"\nThe results and each mode's log are in {folder}")


main()
