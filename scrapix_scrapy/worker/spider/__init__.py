"""Running a spider's own code in a job, with Scrapy's behaviour."""
