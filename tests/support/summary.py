"""What a user is told at the end of a crawl."""

from contextlib import redirect_stdout
from io import StringIO

from scrapix_scrapy.cli import main


def summary_of(crawled):
    with redirect_stdout(StringIO()) as output:
        assert main(["report", crawled.status["job_id"]]) == 0
    return output.getvalue().partition("\n\n")[0] + "\n"
