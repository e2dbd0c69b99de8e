"""The main job: a pipeline writes with boto3, and a person publishes with the command line."""

import hashlib
import random
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest
from botocore.exceptions import ClientError

from harness import MIB, Lake, Server


def test_write_commit_diff_merge_revert(lake, tmp_path):
    s3, bucket = lake.s3, lake.name
    s3.put_object(Bucket=bucket, Key="main/sales/old.csv", Body=b"id\n0\n")
    lake.varve("commit", "/main", "-m", "First load")
    lake.varve("branch", "create", "/etl", "--from", "main")

    files = {f"sales/day={day:02}/part 0+é.csv": f"id\n{day}\n".encode() for day in range(40)}
    files["sales/model.bin"] = random.Random(1).randbytes(20 * MIB)  # boto3 sends it in parts
    for path, data in files.items():
        (tmp_path / "file").write_bytes(data)
        s3.upload_file(tmp_path / "file", bucket, f"etl/{path}")
    s3.delete_object(Bucket=bucket, Key="etl/sales/old.csv")
    before, after = ["main/sales/old.csv"], sorted(f"main/{path}" for path in files)
    changes = sorted([("added", path) for path in files] + [("removed", "sales/old.csv")], key=lambda c: c[1])

    assert [(c["type"], c["path"]) for c in lake.json("status", "/etl")] == changes
    commit = lake.json("commit", "/etl", "-m", "Load 40 days", "--meta", "job=nightly")
    assert commit["metadata"] == {"job": "nightly"}
    assert [(c["type"], c["path"]) for c in lake.json("diff", "/main", "/etl")] == changes
    assert lake.keys("main/") == before

    # A reader lists main all the while, in several pages, and must never see a mixture.
    seen, done = [], threading.Event()

    def watch():
        while not done.is_set():
            seen.append(lake.keys("main/", PaginationConfig={"PageSize": 7}))

    with ThreadPoolExecutor() as pool:
        watching = pool.submit(watch)
        try:
            lake.varve("merge", "/etl", "/main")
            assert lake.keys("main/") == after
            assert all(lake.read(f"main/{path}") == data for path, data in files.items())
            lake.varve("tag", "create", "/v1", "--from", "main")
            assert "--parent-number" in lake.varve("revert", "/main", "main", status=1).stderr
            lake.varve("revert", "/main", "main", "--parent-number", "1")
        finally:
            done.set()
        watching.result()
    assert after in seen
    assert all(listing in (before, after) for listing in seen)

    assert lake.keys("main/") == before
    with pytest.raises(ClientError, match="NoSuchKey"):
        lake.read("main/sales/model.bin")
    for ref in ("v1", "main~1", commit["id"]):
        s3.download_file(bucket, f"{ref}/sales/model.bin", tmp_path / "back")
        assert (tmp_path / "back").read_bytes() == files["sales/model.bin"]


@pytest.mark.parametrize("at", [0, 100 * MIB])
def test_eight_bytes_inserted_into_256_mib_add_under_one_percent(lake, tmp_path, at):
    rng, file, sizes = random.Random(2), tmp_path / "file", []
    data = b"".join(rng.randbytes(MIB) for _ in range(256))
    for version in (data, data[:at] + b"inserted" + data[at:]):
        file.write_bytes(version)
        lake.s3.upload_file(file, lake.name, "main/file")
        lake.varve("commit", "/main", "-m", "A version")
        sizes.append(lake.server.stored())
    print(f"growth: {sizes[1] - sizes[0]} bytes")
    assert sizes[1] - sizes[0] < len(data) / 100
    assert lake.read("main/file") == version
    assert lake.read("main~1/file") == data


def test_a_5_gib_upload_takes_under_300_mib_of_memory(tmp_path):
    sent, noise = hashlib.md5(), random.Random(3).randbytes(MIB)

    def blocks():
        """5 GiB in which no chunk repeats."""
        for i in range(5 << 10):
            block = bytearray(noise)
            for digit, value in enumerate(i.to_bytes(2)):
                block[digit::4096] = bytes([value]) * (MIB // 4096)
            sent.update(block)
            yield block

    with Server(tmp_path) as server:
        lake = Lake(server, "large")
        where = {"Bucket": "large", "Key": "main/file"}
        url = server.s3(signature_version="s3v4").generate_presigned_url("put_object", where)
        request = urllib.request.Request(url, blocks(), {"Content-Length": str(5 << 30)}, method="PUT")
        with urllib.request.urlopen(request) as reply:
            assert reply.headers["ETag"] == f'"{sent.hexdigest()}"'
        received = hashlib.md5()
        for block in lake.s3.get_object(**where)["Body"].iter_chunks(MIB):
            received.update(block)
        assert received.digest() == sent.digest()
        assert server.stored() > 5 << 30
        print(f"peak memory: {server.peak_memory() / MIB:.0f} MiB")
        assert server.peak_memory() < 300 * MIB
