"""A plain repository on MinIO, whose clients move the bytes themselves."""

import contextlib
import io
import json
import re
import urllib.error

import lakefs
import lakefs_sdk as m
import pytest
from lakefs_spec import LakeFSFileSystem

from harness import BINARY, KEY, MIB, SECRET, Lake, Server, run
from lakefs_harness import client_of, fetch, md5, noise, read, refused
from minio_harness import BUCKET, MinIO


@pytest.fixture(scope="module")
def minio(tmp_path_factory):
    with MinIO(tmp_path_factory.mktemp("minio")) as running:
        yield running


@pytest.fixture(scope="module")
def lakefs_server(tmp_path_factory, minio):
    flags = ["--store", minio.store, "--default-layout", "plain", "--namespace-allow", f"s3://{BUCKET}/teams"]
    with Server(tmp_path_factory.mktemp("server"), *flags, variables=minio.variables) as running:
        yield running


@pytest.fixture
def repo(lakefs_server, name):
    Lake(lakefs_server, name)
    return lakefs.Repository(name, client_of(lakefs_server))


def traffic(server):
    """The bytes of all the bodies that the server has taken and given, but for its metrics."""
    metrics = fetch(server.url + "/metrics")[1].decode()
    counters = re.findall(r'^varve_(?:request|response)_bytes_total\{protocol="(?:rest|s3)"\} (\S+)', metrics, re.M)
    return sum(map(float, counters))


@contextlib.contextmanager
def bypassing(server):
    """The block, which moves megabytes, may exchange only descriptions with the server."""
    before = traffic(server)
    yield
    assert 0 < traffic(server) - before < 32 << 10


def put(url, data):
    return fetch(url, "PUT", data)[0].headers["ETag"]


def test_the_python_packages_go_straight_to_the_bucket(lakefs_server, minio, sdk, repo, main, tmp_path):
    data = noise(3 * MIB)
    (tmp_path / "up").write_bytes(data)
    fs = LakeFSFileSystem(host=lakefs_server.url, username=KEY, password=SECRET, skip_instance_cache=True)
    with bypassing(lakefs_server):
        main.object("a").upload(data, mode="wb")
        fs.put_file(str(tmp_path / "up"), f"{repo.id}/main/b")
        commit = main.commit("Load")
        assert md5(read(commit, "b")) == md5(fs.cat_file(f"{repo.id}/main/a")) == md5(data)

    for listed in sdk.objects_api.list_objects(repo.id, "main", presign=True).results:
        assert listed.physical_address.startswith(minio.url + "/")
    assert [md5(minio.read(o.physical_address)) for o in main.objects()] == [md5(data)] * 2

    before = traffic(lakefs_server)  # the gateway still serves them, and that shows
    assert md5(lakefs_server.s3().get_object(Bucket=repo.id, Key="main/a")["Body"].read()) == md5(data)
    main.object("a").stat()
    assert traffic(lakefs_server) - before >= len(data)


def test_calls_of_lakefsfs_in_simple_mode(lakefs_server, minio, sdk, name):
    """It has keys for the bucket, and reads and writes physical addresses with an S3 client."""
    r, objects, data, namespace = name, sdk.objects_api, noise(20 * MIB), f"s3://{BUCKET}/teams/spark/"
    sdk.repositories_api.create_repository(m.RepositoryCreation(name=r, storage_namespace=namespace))
    config = sdk.config_api.get_config().storage_config
    assert config.blockstore_type == "s3"
    with bypassing(lakefs_server):
        for path, size in {"_temporary/small": MIB, "_temporary/in-parts": len(data)}.items():
            place = sdk.staging_api.get_physical_address(r, "main", path)
            assert re.match(config.blockstore_namespace_validity_regex, place.physical_address)
            assert place.physical_address.startswith(namespace)
            at = minio.at(place.physical_address)
            minio.s3.upload_fileobj(io.BytesIO(data[:size]), **at)
            etag = minio.s3.head_object(**at)["ETag"].strip('"')
            assert ("-" in etag) == path.endswith("in-parts")
            body = m.StagingMetadata(staging=place, checksum=etag, size_bytes=size)
            assert sdk.staging_api.link_physical_address(r, "main", path, body).checksum == etag

            final = path.replace("_temporary", "out")
            objects.copy_object(r, "main", final, m.ObjectCopyCreation(src_path=path, src_ref="main"))
            objects.delete_object(r, "main", path)
            commit = sdk.commits_api.commit(r, "main", m.CommitCreation(message="Job")).id
            objects.delete_object(r, "main", final)
            assert objects.stat_object(r, commit, final).physical_address == place.physical_address
            assert md5(minio.read(place.physical_address)) == md5(data[:size])
    assert objects.list_objects(r, "main").results == []
    assert md5(objects.get_object(r, commit, "out/in-parts")) == md5(data)


def test_presigned_multipart(lakefs_server, minio, sdk, repo, main):
    api, data = sdk.experimental_api, noise(11 * MIB)
    with bypassing(lakefs_server):
        upload = api.create_presign_multipart_upload(repo.id, "main", "big", parts=2)
        at, address = (repo.id, "main", upload.upload_id, "big"), upload.physical_address
        last = api.upload_part(*at, 3, m.UploadPartFrom(physical_address=address)).presigned_url
        urls = [*upload.presigned_urls, last]
        assert all(url.startswith(minio.url + "/") for url in urls)
        etags = [put(url, data[5 * MIB * i : 5 * MIB * (i + 1)]) for i, url in enumerate(urls)]

        def complete(etags):
            parts = [m.UploadPart(part_number=n, etag=etag) for n, etag in enumerate(etags, 1)]
            body = m.CompletePresignMultipartUpload(physical_address=address, parts=parts)
            return api.complete_presign_multipart_upload(*at, body)

        with refused(400):
            complete([*etags[:2], md5(b"other")])
        stats = complete(etags)
        assert (stats.size_bytes, stats.checksum[-2:]) == (len(data), "-3")
        assert md5(read(main, "big")) == md5(data)
    assert md5(minio.read(stats.physical_address)) == md5(data)
    assert not [key for key in minio.listing() if "/parts/" in key]


def test_a_link_must_describe_what_is_in_the_bucket(minio, sdk, repo, main):
    place = sdk.staging_api.get_physical_address(repo.id, "main", "a", presign=True)
    assert place.presigned_url.startswith(f"{minio.url}/{place.physical_address.removeprefix('s3://')}?")
    good = {"staging": place, "checksum": md5(b"123"), "size_bytes": 3}

    def link(path="a", **fields):
        return sdk.staging_api.link_physical_address(repo.id, "main", path, m.StagingMetadata(**good | fields))

    with refused(400, "nothing waits there"):
        link()
    put(place.presigned_url, b"123")
    for words, wrong in {
        "invalid size_bytes": {"size_bytes": 4},
        "invalid checksum": {"checksum": md5(b"other")},
        "not handed out": {"path": "b"},
    }.items():
        with refused(400, words):
            link(**wrong)
    assert list(main.objects()) == []
    assert (link().checksum, read(main, "a")) == (md5(b"123"), b"123")

    with pytest.raises(urllib.error.HTTPError):
        put(main.object("a").stat(pre_sign=True).physical_address, b"a URL for reading cannot write")
    assert minio.read(place.physical_address) == b"123"


def test_collection_purge_and_fsck_in_a_cloud(lakefs_server, minio, repo, main):
    def varve(*words):
        return json.loads(run(BINARY, *words, "--json", env=lakefs_server.env).stdout)

    versions = [noise(size) for size in (1001, 1002, 1003)]
    for data in versions:
        main.object("a").upload(data)
        main.commit("Load")
    main.object("secret").upload(noise(1004))
    varve("retention", "set", repo.id, "--days", "0")
    repo.tag("v1").create("main~2")
    for _ in range(2):
        done = varve("gc", repo.id, "--grace", "0s", "--yes")["repositories"][0]
    assert done["removed"]["size_bytes"] == 1002
    varve("purge", f"varve://{repo.id}/main/secret", "--yes")
    listed = minio.s3.list_objects_v2(Bucket=BUCKET)["Contents"]
    assert sorted(o["Size"] for o in listed if 1001 <= o["Size"] <= 1004 and "/packs/" not in o["Key"]) == [1001, 1003]
    assert [read(repo.tag("v1"), "a"), read(main, "a")] == [versions[0], versions[2]]
    assert varve("fsck", repo.id, "--data")["sound"]
