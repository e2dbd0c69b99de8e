"""The AWS CLI and rclone: a second sync, also after a commit, has nothing to do."""

import json
import os
import random

import pytest

from harness import MIB, run


@pytest.fixture
def folder(tmp_path):
    rng, root = random.Random(1), tmp_path / "folder"
    names = ["a b.txt", "plus+.txt", "100%.txt", "what?#.txt", "é/nfc.txt", "e\u0301/nfd.txt", "x=1/y=2/deep.txt"]
    sizes = {name: 100 for name in names} | {"empty": 0, "large.bin": 20 * MIB}
    for name, size in (sizes | {f"many/{i:04}": 10 for i in range(1050)}).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(rng.randbytes(size))
        os.utime(root / name, (1_700_000_000, 1_700_000_000))  # the CLI compares with whole seconds
    return root


def contents(root):
    return {f.relative_to(root): f.read_bytes() for f in root.rglob("*") if f.is_file()}


def test_aws_cli(lake, folder, tmp_path):
    def aws(*words):
        env = {"AWS_ENDPOINT_URL": lake.server.url, "HOME": str(tmp_path), "AWS_MAX_ATTEMPTS": "1"}
        return run("aws", *words, env=env).stdout

    def sync(*words):
        return aws("s3", "sync", "--no-progress", *words).splitlines()

    remote = f"s3://{lake.name}/main/data"
    assert len(sync(folder, remote)) == len(contents(folder))
    lake.varve("commit", "/main", "-m", "Load")
    assert sync(folder, remote) == []

    (folder / "empty").unlink()
    (folder / "a b.txt").write_text("changed")
    assert sorted(line.split(":")[0] for line in sync("--delete", folder, remote)) == ["delete", "upload"]
    sync(remote, tmp_path / "back")
    assert contents(tmp_path / "back") == contents(folder)
    assert sync(remote, tmp_path / "back") == []

    where = ["--bucket", lake.name, "--checksum-mode", "ENABLED", "--key"]
    uploaded, before = json.loads(aws("s3api", "head-object", *where, "main/data/large.bin")), lake.server.stored()
    assert uploaded["ChecksumType"] == "FULL_OBJECT"
    aws("s3", "mv", f"{remote}/large.bin", f"{remote}/moved.bin")
    assert json.loads(aws("s3api", "head-object", *where, "main/data/moved.bin"))["ETag"] == uploaded["ETag"]
    assert lake.server.stored() - before < MIB
    assert aws("s3", "ls", f"s3://{lake.name}/").split() == ["PRE", "main/"]
    aws("s3", "rm", "--recursive", "--quiet", remote)
    assert lake.keys("main/") == []


@pytest.mark.parametrize("options", [[], ["--s3-list-version=2", "--s3-list-url-encode=true", "--fast-list"]])
def test_rclone(lake, folder, tmp_path, options):
    env = {"RCLONE_S3_PROVIDER": "Other", "RCLONE_S3_ENV_AUTH": "true", "RCLONE_S3_ENDPOINT": lake.server.url}

    def rclone(*words):
        """Returns the command's final statistics."""
        flags = ["--config=", "--retries=1", "--low-level-retries=1", "--use-json-log", "--stats-log-level=NOTICE"]
        flags += ["--s3-upload-cutoff=8M", "--no-unicode-normalization", *options]
        lines = [json.loads(line) for line in run("rclone", *words, *flags, env=env).stderr.splitlines()]
        assert not [line for line in lines if line["level"] == "error"]
        return [line["stats"] for line in lines if "stats" in line][-1]

    remote, count = f":s3:{lake.name}/main/data", len(contents(folder))
    assert rclone("sync", folder, remote)["transfers"] == count
    lake.varve("commit", "/main", "-m", "Load")
    assert rclone("sync", folder, remote)["transfers"] == 0
    assert rclone("sync", "--checksum", folder, remote)["transfers"] == 0
    assert rclone("check", folder, remote)["checks"] == count
    assert lake.json("status", "/main") == []

    os.utime(folder / "large.bin")  # rclone sets the new time by copying the object onto itself
    assert rclone("sync", folder, remote)["transfers"] == 0
    rclone("move", remote, remote + "2")
    assert lake.keys("main/data/") == []
    rclone("sync", remote + "2", tmp_path / "back")
    assert contents(tmp_path / "back") == contents(folder)
