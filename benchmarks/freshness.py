"""What adaptive re-crawls cost and miss, beside `all`.

python -m benchmarks.freshness site [PAGES]      real crawls of a local site, 20 pages changed
python -m benchmarks.freshness simulate [PAGES]  90 daily crawls, planned by the product's code
"""

import argparse
import json
import random
import subprocess
import tempfile
from pathlib import Path
from statistics import mean

from benchmarks.measuring import SCRAPIX, environment
from tests.support.recrawls import DATES, MIXES, simulate
from tests.support.site import Reply, Site, prose, tree

CHANGES = 20


def sitemap(site, dates):
    entries = (
        f"<url><loc>{site / at}</loc><lastmod>{it}</lastmod></url>" for at, it in dates.items()
    )
    return Reply(f"<urlset>{''.join(entries)}</urlset>", content_type="application/xml")


def real_site(pages):
    with Site(tree(pages)) as site, tempfile.TemporaryDirectory() as folder:
        dates, pick = dict.fromkeys(site.pages, "2020-01-01T10:00:00Z"), random.Random(1)

        def crawl(strategy):
            site.pages["/sitemap.xml"], site.hits = sitemap(site, dates), []
            config = Path(folder, "config.json")
            keys = {"start_urls": [site / "/"], "recrawl": {"strategy": strategy}}
            config.write_text(json.dumps(keys))
            command = [SCRAPIX, "crawl", "-f", config, "--json", "--silent"]
            printed = subprocess.check_output(command, env=environment(SCRAPIX_STATE_DIR=folder))
            return json.loads(printed)

        crawl("all")
        for day, strategy in enumerate(("adaptive", "all"), 2):
            for path in pick.sample(sorted(dates), CHANGES):
                site.pages[path] = site.pages[path].replace("</p>", f" {prose(day, 3)}</p>")
                dates[path] = f"2020-01-0{day}T10:00:00Z"
            status = crawl(strategy)
            print(
                f"{strategy:<9} {len(site.hits):>7,} requests, {status['duration_seconds']:.1f} s,"
                f" {status['pages']['changed']} of {CHANGES} changes found"
            )


def simulation(pages, max_age_days):
    print("| Site | Dates | Requests | Busiest night | Mean wait, days | Longest wait, days |")
    for mix in MIXES:
        for dates in (None, *DATES):
            options = {"strategy": "adaptive" if dates else "all", "max_age_days": max_age_days}
            result = simulate(dates or "absent", pages=pages, mix=mix, **options)
            requests = f"{mean(result.requests) / pages:.1%} | {max(result.requests) / pages:.0%}"
            waits = f"{mean(result.waits):.2f} | {max(result.waits):.2f}"
            print(f"| {mix} | {dates or '(`all`)'} | {requests} | {waits} |", flush=True)
            assert result.longest_unchecked <= max_age_days


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["site", "simulate"])
    parser.add_argument("pages", type=int, nargs="?", default=10_000)
    parser.add_argument("--max-age-days", type=float, default=7, help="in the simulation")
    arguments = parser.parse_args()
    if arguments.what == "site":
        real_site(arguments.pages)
    else:
        simulation(arguments.pages, arguments.max_age_days)


if __name__ == "__main__":
    main()
