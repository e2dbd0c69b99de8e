"""Delta tables that delta-rs writes on two branches, merged, and read back by it."""

import json

import pyarrow as pa
import pytest
from deltalake import CommitProperties, DeltaTable, Transaction, write_deltalake

from harness import KEY, SECRET


class Delta:
    """One table on the branches main and dev, which part after its first rows."""

    def __init__(self, lake):
        self.lake = lake
        self.options = {
            "AWS_ENDPOINT_URL": lake.server.url,
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_REGION": "us-east-1",
            "AWS_ALLOW_HTTP": "true",
        }
        self.append("main", [1, 2], partition_by=["day"])
        lake.varve("branch", "create", "/dev")

    def at(self, ref):
        return DeltaTable(f"s3://{self.lake.name}/{ref}/t", storage_options=self.options)

    def commit(self, branch):
        self.lake.varve("commit", f"/{branch}", "-m", "Load")

    def append(self, branch, ids, more=None, **how):
        rows = pa.table({"id": ids, "n": ids, "day": [f"a {i % 2}" for i in ids], **(more or {})})
        write_deltalake(f"s3://{self.lake.name}/{branch}/t", rows, mode="append", storage_options=self.options, **how)
        self.commit(branch)

    def update(self, branch, row):
        self.at(branch).update({"n": "n * 10"}, predicate=f"id = {row}")
        self.commit(branch)

    def values(self, ref="main"):
        return sorted(self.at(ref).to_pyarrow_dataset().to_table()["n"].to_pylist())

    def merge(self, *flags):
        self.lake.varve("merge", "/dev", "/main", *flags)

    def refusal(self):
        [conflict] = json.loads(self.lake.varve("merge", "/dev", "/main", "--json", status=1).stdout)["table_conflicts"]
        return conflict["reason"]


@pytest.fixture
def t(lake):
    return Delta(lake)


def test_appends_merge_again_and_again(t, lake):
    for first in (10, 20):
        t.append("dev", [first])
        t.append("dev", [first + 1])
        t.at("dev").create_checkpoint()
        t.commit("dev")
        t.append("main", [first + 2])
        t.merge()
    assert t.values() == [1, 2, 10, 11, 12, 20, 21, 22]
    t.append("main", [30])
    t.at("main").create_checkpoint()
    t.commit("main")
    t.append("dev", [31])
    lake.varve("merge", "/main", "/dev")
    assert t.values("dev") == [*t.values(), 31]
    [diff] = lake.json("diff", "/main", "/dev", "--rows")
    assert [r["new"] for r in diff["rows"]] == [{"id": "31", "n": "31", "day": "a 1"}]


def test_changes_to_different_files_merge_and_to_one_conflict(t, lake):
    t.update("dev", 1)
    t.update("main", 2)
    t.merge()
    assert t.values() == [10, 20]
    [diff] = lake.json("diff", "/main~2", "/main", "--rows", "--key", "id")
    assert (diff["path"], diff["modified"], diff["added"]) == ("t/", 2, 0)
    t.update("dev", 1)
    t.update("main", 1)
    assert "both sides have rewritten or removed" in t.refusal()
    t.merge("--resolve", "t=source")
    assert t.values() == [2, 100]


def test_an_earlier_append_can_be_reverted(t, lake):
    t.append("main", [3])
    t.append("main", [4])
    lake.varve("revert", "/main", "main~1")
    assert t.values() == [1, 2, 4]


def test_a_declared_key_is_not_duplicated(t, lake):
    lake.varve("table", "key", "/main/t", "id")
    t.append("main", [3])
    t.append("dev", [4])
    t.merge()
    t.append("dev", [5])
    t.append("main", [5])
    assert "both sides added the key" in t.refusal()


def test_anything_else_says_why(t, lake):
    stream = CommitProperties(app_transactions=[Transaction("job", 1)])
    t.append("dev", [3], commit_properties=stream)
    t.append("main", [4], commit_properties=stream)
    assert "the application job" in t.refusal()
    t.append("dev", [5], {"more": ["x"]}, schema_mode="merge")
    assert "differ in its schema" in t.refusal()
    protocol = {"minReaderVersion": 1, "minWriterVersion": 7, "writerFeatures": ["rowTracking"]}
    lake.s3.put_object(Bucket=lake.name, Key=f"dev/t/_delta_log/{3:020}.json", Body=json.dumps({"protocol": protocol}))
    t.commit("dev")
    assert "the table feature rowTracking" in t.refusal()
