"""Arguments and results in S3."""

from erelong.aws.clients import call
from erelong.model.errors import ServiceError


class S3Blobs:
    def __init__(self, bucket: str) -> None:
        self._bucket = bucket

    def put(self, key: str, data: bytes) -> None:
        call("s3", "put_object", Bucket=self._bucket, Key=key, Body=data)

    def get(self, key: str) -> bytes:
        body = call("s3", "get_object", Bucket=self._bucket, Key=key)["Body"]
        try:
            return bytes(body.read())
        except Exception as error:
            raise ServiceError(f"s3 get_object failed: {error}") from error

    def delete(self, key: str) -> None:
        call("s3", "delete_object", Bucket=self._bucket, Key=key)

    def keys(self, prefix: str, after: str, limit: int) -> list[str]:
        found: list[str] = []
        while True:  # S3 may give fewer than were asked for
            start = {"StartAfter": found[-1] if found else after or prefix}
            wanted = {"Bucket": self._bucket, "Prefix": prefix, "MaxKeys": limit - len(found)}
            page = call("s3", "list_objects_v2", **wanted, **start)
            found += [entry["Key"] for entry in page.get("Contents", ())]
            if len(found) >= limit or not page.get("IsTruncated"):
                return found
