"""Against moto's S3 server on loopback."""

import gzip
import sys
from pathlib import Path

import pytest

import toolkit as tk

KEYS = {"aws_access_key_id": "testing", "aws_secret_access_key": "s3cret"}


@pytest.fixture(scope="module")
def endpoint(samples):
    import boto3
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer(ip_address="127.0.0.1", port=0, verbose=False)
    server.start()
    url = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    s3 = boto3.client("s3", endpoint_url=url, region_name="us-east-1", **KEYS)
    s3.create_bucket(Bucket="lake")
    for name in ("manifest.json", "catalog.json"):
        content = (samples / "target" / name).read_bytes()
        s3.put_object(Bucket="lake", Key=f"plain/{name}", Body=content)
        s3.put_object(Bucket="lake", Key=f"packed/{name}.gz", Body=gzip.compress(content, 1))
    yield url
    server.stop()


@pytest.fixture
def ambient(endpoint, monkeypatch):
    for name, value in (KEYS | {"aws_endpoint_url_s3": endpoint}).items():
        monkeypatch.setenv(name.upper(), value)


@pytest.mark.full
@pytest.mark.parametrize("key", ["plain", "plain/", "plain/manifest.json", "packed"])
def test_a_url_gives_what_the_local_files_give(ambient, samples, key):
    project, local = tk.load_dbt(f"s3://lake/{key}"), tk.load_dbt(samples / "target")
    assert project.nodes.equals(local.nodes) and project.columns.equals(local.columns)


@pytest.mark.full
@pytest.mark.parametrize("url", ["s3://lake/absent", "s3://no-bucket/manifest.json"])
def test_a_missing_object(ambient, url):
    with pytest.raises(tk.ToolkitError, match=f"no dbt manifest at {url}"):
        tk.load_dbt(url)


@pytest.mark.full
def test_the_recipes_aws_connection_is_used_and_not_shown(endpoint):
    connection = KEYS | {"aws_endpoint_url": endpoint, "aws_region": "us-east-1"}
    config = {"manifest_path": "s3://lake/plain/manifest.json", "aws_connection": connection}
    Path("recipe.yml").write_text(str({"source": {"type": "dbt", "config": config}}))
    project = tk.load_dbt(recipe="recipe.yml")
    assert project.nodes.height == 62
    assert "s3cret" not in repr(project.parts)


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "boto3", None)
    with pytest.raises(tk.ToolkitError, match=r'pip install "\.\[s3\]"'):
        tk.load_dbt("s3://lake/plain")
