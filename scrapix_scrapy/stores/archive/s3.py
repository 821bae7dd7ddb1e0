"""Segments as objects in an S3 bucket."""

import base64
import hashlib
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import boto3
from botocore import exceptions as boto
from botocore.config import Config

from scrapix_scrapy.errors import ConfigError, NotAuthorisedError, ScrapixError, UnavailableError
from scrapix_scrapy.stores.archive.segments import SEGMENT_NAME, Segments

_CLIENT_CONFIG = Config(
    connect_timeout=5,
    read_timeout=20,
    # The job does the retrying, for up to SCRAPIX_OUTAGE_SECONDS.
    retries={"mode": "standard", "total_max_attempts": 1},
    # Many S3-compatible stores reject the newer checksums, so a PUT carries Content-MD5.
    request_checksum_calculation="when_required",
    response_checksum_validation="when_required",
)
_BAD_CREDENTIALS = ("ExpiredToken", "InvalidToken", "InvalidTokenId")
_TRANSIENT_CODES = ("RequestTimeout", "SlowDown", "IncompleteBody")
_CHECK_KEYS = "check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"


class S3Segments(Segments):
    def __init__(self, bucket: str, folder: str) -> None:
        self.location = f"s3://{bucket}/{folder}"
        self._bucket = bucket
        self._prefix = folder + "/"
        self._connecting = threading.Lock()
        self._client: Any = None

    def subfolder(self, name: str) -> Segments:
        return S3Segments(self._bucket, self._prefix + name)

    def check(self) -> None:
        with self._s3() as s3:
            s3.list_objects_v2(Bucket=self._bucket, Prefix=self._prefix, MaxKeys=1)

    def names(self) -> list[str]:
        with self._s3() as s3:
            paginator = s3.get_paginator("list_objects_v2")
            names = [
                entry["Key"].removeprefix(self._prefix)
                for page in paginator.paginate(Bucket=self._bucket, Prefix=self._prefix)
                for entry in page.get("Contents", [])
            ]
        return sorted(filter(SEGMENT_NAME.fullmatch, names))

    def put(self, name: str, data: bytes) -> None:
        # A bucket with Object Lock refuses a PUT that has no checksum.
        checksum = base64.b64encode(hashlib.md5(data, usedforsecurity=False).digest()).decode()
        with self._s3() as s3:
            s3.put_object(
                **self._object(name), Body=data, ContentType="application/warc", ContentMD5=checksum
            )

    def get(self, name: str, offset: int = 0, length: int | None = None) -> bytes | None:
        span = {} if length is None else {"Range": f"bytes={offset}-{offset + length - 1}"}
        with self._s3() as s3:
            try:
                return bytes(s3.get_object(**self._object(name), **span)["Body"].read())
            except boto.ClientError as error:
                if _code(error) == "NoSuchKey":
                    return None
                if _code(error) == "InvalidRange":
                    return b""
                raise

    def delete(self, name: str) -> None:
        with self._s3() as s3:
            s3.delete_object(**self._object(name))

    def sweep(self) -> None:
        """A PUT that was cut short leaves nothing."""

    def _object(self, name: str) -> dict[str, str]:
        return {"Bucket": self._bucket, "Key": self._prefix + name}

    @contextmanager
    def _s3(self) -> Iterator[Any]:
        """The client, with its failures translated to our exceptions."""
        try:
            with self._connecting:
                if self._client is None:
                    self._client = boto3.Session().client("s3", config=_CLIENT_CONFIG)
            yield self._client
        except (boto.BotoCoreError, boto.ClientError, ValueError) as error:
            kind, reason = self._translate_error(error)
            reason = " ".join(reason.split())
            raise kind(f"Cannot use the archive at {self.location}: {reason}") from error

    def _translate_error(self, error: Any) -> tuple[type[ScrapixError], str]:
        if isinstance(error, boto.NoCredentialsError | boto.PartialCredentialsError):
            return NotAuthorisedError, f"there are no credentials for S3; {_CHECK_KEYS}"
        if isinstance(error, boto.ParamValidationError):
            return ConfigError, f"{self._bucket!r} is not a bucket name"
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            return ScrapixError, "the server's certificate cannot be verified; see AWS_CA_BUNDLE"
        if isinstance(
            error, boto.ConnectionError | boto.HTTPClientError | boto.IncompleteReadError
        ):
            return UnavailableError, "S3 cannot be reached; check that it runs at AWS_ENDPOINT_URL"
        if not isinstance(error, boto.ClientError):
            return ScrapixError, str(error)
        code, status = _code(error), error.response["ResponseMetadata"]["HTTPStatusCode"]
        if code == "NoSuchBucket":
            return ScrapixError, f"the bucket {self._bucket} does not exist; create it first"
        if code != "RequestTimeTooSkewed" and (status in (401, 403) or code in _BAD_CREDENTIALS):
            return NotAuthorisedError, f"S3 refused the credentials ({code}); {_CHECK_KEYS}"
        if status in (429, 500, 502, 503, 504) or code in _TRANSIENT_CODES:
            return UnavailableError, f"S3 is unavailable ({code})"
        return ScrapixError, f"{error.response['Error'].get('Message')} ({code})"


def _code(error: Any) -> str:
    return str(error.response.get("Error", {}).get("Code"))
