"""Test suites for packages that extend Scrapix. Importing this needs pytest."""

import pytest

# pytest explains a failed assertion only in modules that are registered before they are imported.
pytest.register_assert_rewrite("scrapix_scrapy.testing.index")

from scrapix_scrapy.testing.index import IndexContract  # noqa: E402

__all__ = ["IndexContract"]
