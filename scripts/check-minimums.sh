#!/usr/bin/env bash
# Run a part of the tests on the lowest versions that setup.cfg allows. `make minimums` calls this.
set -euo pipefail
cd "$(dirname "$0")/.."
venv=.minimums
uv=.venv/bin/uv

"$uv" venv --quiet --clear --python .venv/bin/python "$venv"
"$uv" pip install --quiet --python "$venv" --resolution lowest-direct --editable ".[all]"
# Apart, so that these are pinned as usual and raise nothing above.
"$uv" pip install --quiet --python "$venv" --requirement <(
    grep -E '^(hypothesis|psutil|pytest|pytest-timeout|pytest-xdist|pyyaml|warcio)==' requirements-dev.txt
)

tests=(
    # Parsing, configs and the stores
    tests/config/test_loading.py
    tests/content/test_{fingerprints,main_content,markdown,page}.py
    tests/urls
    tests/search/test_filters.py
    tests/stores/test_archive_faults.py::test_{wrong_credentials,a_missing_bucket}
    # Whole crawls, on the embedded stores and on the servers
    tests/cluster/test_crashes.py::test_a_kill_repeats_only_the_open_requests_and_the_rerun_waits_for_no_lease
    tests/ops/test_metrics.py::test_counts_add_up_over_crawls
    # server
    tests/api/test_jobs.py::test_{a_finished_job_has_the_originals_status,an_index_is_searched_by_url_uid_or_job}
    tests/api/test_pages.py::test_{a_callers_rules_are_bounded,parse_takes_an_upload_or_a_url}
    # ai, browser, documents, embeddings, mcp, pagefind, parquet, scrapyd
    tests/ai/test_fields.py::test_replies_are_checked_and_failures_are_tried_again
    tests/browser/test_rendering.py::test_scrape_renders_and_takes_a_screenshot
    tests/files/test_files.py::test_every_format_is_found_by_its_words_and_not_read_twice
    tests/files/test_ocr.py::test_parse_reads_scans_on_request
    tests/ai/test_embeddings.py::test_a_query_finds_a_page_that_shares_no_word_with_it
    tests/cli/test_mcp.py::test_a_site_is_crawled_searched_and_read
    tests/exports/test_pagefind.py::test_every_page_is_in_the_bundle_under_its_own_address
    tests/exports/test_rows.py::test_parquet_keeps_every_field
    tests/cluster/test_scrapyd.py::test_an_inline_config_runs_from_the_egg
)
exec "$venv/bin/pytest" --maxfail 5 "$@" "${tests[@]}"
