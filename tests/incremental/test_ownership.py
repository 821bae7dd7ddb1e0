"""Which owner a spider and its arguments get."""

from contextlib import closing

import pytest

from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.config.loading import load_config
from scrapix_scrapy.content.documents import base_document
from scrapix_scrapy.errors import ConfigError
from scrapix_scrapy.jobs.joining import JobOptions, join_job
from scrapix_scrapy.jobs.ownership import owned_config
from scrapix_scrapy.jobs.state import State
from scrapix_scrapy.stores.index import open_index

URL, PLAIN = "https://example.com/shop", "example.com/shop"


@pytest.fixture
def config():
    return load_config({"start_urls": [URL]}).config


@pytest.fixture
def state(back_end):
    with closing(State.open(Environment.read())) as opened:
        yield opened


@pytest.fixture
def index(config, state_dir):
    with closing(open_index(config, state_dir)) as opened:
        yield opened


@pytest.fixture
def run_as(state, config, index):
    def owned(spider, dry_run=False, **arguments):
        return owned_config(state, config, spider, arguments, index, dry_run=dry_run)

    return owned


def test_each_identity_has_an_owner_and_uids_of_its_own(run_as):
    def runs():
        shoes, hats = run_as("shop", cat="shoes"), run_as("shop", cat="hats")
        return [shoes, hats, run_as("shop"), run_as("site")]

    owners = [run.owner for run in runs()]
    assert owners[2:] == [PLAIN, f"{PLAIN}#spider:site"]
    assert len(set(owners)) == 4 and "shoes" not in owners[0]
    assert [run.owner for run in runs()] == owners
    documents = [base_document(URL, run) for run in runs()]
    assert len({each["uid"] for each in documents}) == 4
    assert {each["source"] for each in documents} == {"example.com"}


def test_the_order_of_arguments_does_not_matter(run_as):
    assert run_as("shop", a="1", b="2").owner == run_as("shop", b="2", a="1").owner


def test_a_dry_run_claims_nothing(run_as):
    assert run_as("shop", dry_run=True).owner == PLAIN
    assert run_as("site").owner == PLAIN
    assert run_as("shop", dry_run=True).owner != PLAIN


def test_the_last_writer_from_before_claims_keeps_the_plain_owner(run_as, state, config):
    join_job(state, config, "site", JobOptions())
    join_job(state, config, "shop from the archive", JobOptions())
    assert run_as("site").owner != PLAIN
    assert run_as("shop", cat="shoes").owner == PLAIN
    assert run_as("shop", cat="hats").owner != PLAIN


def test_with_no_state_the_index_says_who_holds_the_plain_owner(run_as, index):
    index.write([{"uid": "a", "_owner": PLAIN, "_spider": "shop"}])
    assert run_as("site").owner != PLAIN
    assert run_as("shop").owner == PLAIN


def test_with_no_state_a_run_finds_its_own_documents_and_old_ones(run_as, index):
    index.write([{"uid": "a", "_owner": PLAIN}, {"uid": "b", "_owner": f"{PLAIN}#spider:news"}])
    assert run_as("news").owner == f"{PLAIN}#spider:news"
    assert run_as("shop", cat="shoes").owner == PLAIN


def test_a_job_cannot_be_joined_with_other_arguments(run_as, state):
    join_job(state, run_as("shop", cat="shoes"), "shop", JobOptions(job="one"))
    with pytest.raises(ConfigError, match="other arguments"):
        join_job(state, run_as("shop", cat="hats"), "shop", JobOptions(job="one"))
