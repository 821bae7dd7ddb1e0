import sys

from scrapix_scrapy.cli import main

sys.exit(main())
