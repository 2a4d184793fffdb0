"""Finds, fetches and decodes a project's manifest and catalog."""

import codecs
import gzip
import json
import os
import re
import zlib
from contextlib import closing
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import msgspec

from toolkit.dbt import schema
from toolkit.errors import ToolkitError, import_extra
from toolkit.files import MEGABYTE, StrPath, as_path, open_binary, too_large

Decoded = TypeVar("Decoded", bound=schema.Artifact)

MAX_ARTIFACT_BYTES = 1024 * MEGABYTE
_MANIFEST_NAMES = (
    "manifest.json",
    "manifest.json.gz",
    "target/manifest.json",
    "target/manifest.json.gz",
)
_NOT_FOUND = ("404", "NoSuchKey")
_GZIP_MAGIC = b"\x1f\x8b"
_COMMANDS = {"manifest": "dbt compile", "catalog": "dbt docs generate"}


@dataclass(frozen=True)
class Artifacts:
    """Where one project's manifest and catalog lie: local paths or s3:// URLs."""

    manifest: str
    catalog: str | None
    aws_connection: dict[str, Any] | None = field(default=None, repr=False)

    @classmethod
    def find(
        cls, path: StrPath, catalog: StrPath | None, aws_connection: dict[str, Any] | None = None
    ) -> "Artifacts":
        """The artifacts in a project or target folder, or a manifest and the catalog beside it."""
        location = _absolute(path)

        def first_existing(candidates: list[str]) -> str | None:
            return next((each for each in candidates if _exists(each, aws_connection)), None)

        folder = location.rstrip("/")
        manifest = first_existing([location, *(f"{folder}/{name}" for name in _MANIFEST_NAMES)])
        if manifest is None:
            raise ToolkitError(
                f"There is no dbt manifest at {location}. Give the path of manifest.json or of "
                "its folder; `dbt docs generate` writes it to target/."
            )
        if catalog is not None:
            return cls(manifest, _absolute(catalog), aws_connection)
        # manifest_prod.json pairs with catalog_prod.json: catalog.json may be another build's.
        beside, is_named_manifest = re.subn(r"manifest([^/\\]*?)(\.gz)?$", r"catalog\1", manifest)
        candidates = [beside, f"{beside}.gz"] if is_named_manifest else []
        return cls(manifest, first_existing(candidates), aws_connection)

    def read_manifest(self) -> schema.Manifest:
        return self._decode(self.manifest, "manifest", schema.Manifest)

    def read_catalog(self) -> dict[str, schema.CatalogTable]:
        if self.catalog is None:
            return {}
        catalog = self._decode(self.catalog, "catalog", schema.Catalog)
        return catalog.nodes | catalog.sources

    def read(self, location: str, kind: str) -> memoryview:
        """The plain JSON of the manifest or the catalog."""
        what = f"dbt {kind}"
        stream, size = _open(location, what, self.aws_connection)
        try:
            with closing(stream):
                if size > MAX_ARTIFACT_BYTES:
                    raise too_large(location, what, MAX_ARTIFACT_BYTES)
                content = stream.read()
            if content.startswith(_GZIP_MAGIC):
                content = _gunzip(content, location)
        except (OSError, EOFError, zlib.error) as error:
            raise ToolkitError(
                f"Cannot read the {what} {location}: {error}. Copy or compress it again."
            ) from error
        if not content or content.isspace():
            raise ToolkitError(f"The {what} {location} is empty. Run `{_COMMANDS[kind]}` again.")
        skip = len(codecs.BOM_UTF8) if content.startswith(codecs.BOM_UTF8) else 0
        return memoryview(content)[skip:]

    def _decode(self, location: str, kind: str, shape: type[Decoded]) -> Decoded:
        try:
            decoded = _parse(self.read(location, kind), shape)
        except msgspec.ValidationError as error:
            problem = f"is some other file ({error})"
        except ValueError as error:
            problem = f"is cut off, or is not JSON ({error})"
        except RecursionError:
            problem = "is nested too deeply to read"
        else:
            declared = re.search(r"/dbt/(?P<kind>[\w-]+)/v\d", decoded.metadata.dbt_schema_version)
            if not declared or declared["kind"] == kind:
                return decoded
            problem = f"is a {declared['kind']} file"
        raise ToolkitError(
            f"The dbt {kind} {location} {problem}. "
            f"Use the {kind}.json that `{_COMMANDS[kind]}` writes to target/."
        )


def _parse(content: memoryview, shape: type[Decoded]) -> Decoded:
    try:
        return msgspec.json.decode(content, type=shape)
    except msgspec.ValidationError:
        raise
    except msgspec.DecodeError:
        # dbt writes NaN and Infinity, which are not JSON. Python reads them, and they become null.
        return msgspec.json.decode(msgspec.json.encode(json.loads(bytes(content))), type=shape)


def _absolute(path: StrPath) -> str:
    """A location that stays right if the working folder changes."""
    location = str(path)
    if "://" not in location:
        return str(as_path(path).absolute())
    if not location.startswith("s3://"):
        # The rest of the URL may hold a password or a signature.
        raise ToolkitError(
            f"Cannot read dbt artifacts from a {location.partition('://')[0]}:// URL. "
            "Download them, or use a local path or an s3:// URL."
        )
    return location


def _gunzip(packed: bytes, location: str) -> bytes:
    # Seeking unpacks without keeping anything, so a bomb is refused before it takes memory.
    with gzip.open(BytesIO(packed)) as plain:
        if plain.seek(MAX_ARTIFACT_BYTES + 1) > MAX_ARTIFACT_BYTES:
            raise too_large(location, "decompressed file", MAX_ARTIFACT_BYTES)
    return gzip.decompress(packed)


def _exists(location: str, aws_connection: dict[str, Any] | None) -> bool:
    if not location.startswith("s3://"):
        return Path(location).is_file()
    return _ask_s3("head_object", location, aws_connection) is not None


def _open(location: str, what: str, aws_connection: dict[str, Any] | None) -> tuple[BinaryIO, int]:
    if not location.startswith("s3://"):
        stream = open_binary(location, what)
        return stream, os.fstat(stream.fileno()).st_size
    if (reply := _ask_s3("get_object", location, aws_connection)) is None:
        raise ToolkitError(f"There is no {what} at {location}. Check the URL.")
    return reply["Body"], reply["ContentLength"]


def _ask_s3(operation: str, url: str, aws_connection: dict[str, Any] | None) -> Any:
    """S3's reply about one object, or None if there is no such object."""
    import_extra("boto3", "s3", "Reading from S3")
    from botocore.exceptions import BotoCoreError, ClientError
    from datahub.ingestion.source.aws.aws_common import AwsConnectionConfig

    bucket, _, key = url.removeprefix("s3://").partition("/")
    if not key or key.endswith("/"):
        return None
    try:
        client = AwsConnectionConfig.model_validate(aws_connection or {}).get_s3_client()
        return getattr(client, operation)(Bucket=bucket, Key=key)
    except ValueError:
        # The validation message would repeat the secret key.
        raise ToolkitError(
            f"Cannot read {url}: the recipe's aws_connection is not valid. "
            "Check it against the options of DataHub's dbt source."
        ) from None
    except (BotoCoreError, ClientError) as error:
        if isinstance(error, ClientError) and error.response["Error"]["Code"] in _NOT_FOUND:
            return None
        raise ToolkitError(
            f"Cannot read {url}: {error}. Check the URL, and that your AWS credentials may list "
            "the bucket and get the object."
        ) from None
