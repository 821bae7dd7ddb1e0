"""Copy the bucket `scrapix` from the S3 server named as the argument to AWS_ENDPOINT_URL.

Both take the keys in the AWS_* variables. It deletes nothing, and is safe to repeat.
"""

import sys

import boto3

BUCKET = "scrapix"

source, target = boto3.client("s3", endpoint_url=sys.argv[1]), boto3.client("s3")
copied = 0
for page in source.get_paginator("list_objects_v2").paginate(Bucket=BUCKET):
    for entry in page.get("Contents", []):
        found = source.get_object(Bucket=BUCKET, Key=entry["Key"])
        body, kind = found["Body"].read(), found["ContentType"]
        target.put_object(Bucket=BUCKET, Key=entry["Key"], Body=body, ContentType=kind)
        copied += 1
print(f"Copied {copied} objects")
