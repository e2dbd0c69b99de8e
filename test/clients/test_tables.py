"""pyarrow, pandas through s3fs, and delta-rs."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pytest
import s3fs
from deltalake import DeltaTable, write_deltalake
from pyarrow.fs import FileSelector, FileType, S3FileSystem


def test_pyarrow(lake):
    fs, ids = S3FileSystem(endpoint_override=lake.server.url), np.arange(3_000_000)
    table = pa.table({"id": ids, "value": np.random.default_rng(1).random(len(ids)), "day": (ids % 2).astype("int32")})
    lake.varve("branch", "create", "/etl")
    fs.create_dir(f"{lake.name}/etl/empty/folder")
    for _ in range(2):
        where = {"filesystem": fs, "partitioning": ["day"], "partitioning_flavor": "hive", "format": "parquet"}
        ds.write_dataset(table, f"{lake.name}/etl/sales", existing_data_behavior="delete_matching", **where)
    fs.open_output_stream(f"{lake.name}/etl/nothing").close()
    lake.publish("etl")

    dataset = ds.dataset(f"{lake.name}/main/sales", filesystem=fs, partitioning="hive")
    assert dataset.to_table().sort_by("id") == table
    assert dataset.count_rows(ds.field("day") == 1) == len(ids) // 2
    fs.move(f"{lake.name}/main/nothing", f"{lake.name}/main/moved")
    fs.delete_dir(f"{lake.name}/main/sales")
    found = {
        f.path.removeprefix(lake.name): f.type
        for f in fs.get_file_info(FileSelector(lake.name + "/main", recursive=True))
    }
    assert found == {
        "/main/empty": FileType.Directory,
        "/main/empty/folder": FileType.Directory,
        "/main/moved": FileType.File,
    }


def test_pandas_through_s3fs(lake):
    options, root = {"endpoint_url": lake.server.url}, f"s3://{lake.name}"
    frame = pd.DataFrame({"id": range(1000), "city": ["Zürich", "São Paulo"] * 500})
    lake.varve("branch", "create", "/etl")
    frame.to_csv(f"{root}/etl/cities.csv.gz", index=False, storage_options=options)
    frame.to_parquet(f"{root}/etl/cities", partition_cols=["city"], storage_options=options)
    lake.publish("etl")
    pd.testing.assert_frame_equal(pd.read_csv(f"{root}/main/cities.csv.gz", storage_options=options), frame)
    back = pd.read_parquet(f"{root}/main/cities", storage_options=options).sort_values("id")
    assert back.astype({"city": str}).values.tolist() == frame.values.tolist()

    fs, large = s3fs.S3FileSystem(**options, use_listings_cache=False), np.random.default_rng(2).bytes(12 << 20)
    assert fs.ls(lake.name) == [f"{lake.name}/etl", f"{lake.name}/main"]
    fs.makedirs(f"{root}/main/new", exist_ok=True)
    with fs.open(f"{root}/main/new/large", "wb", block_size=5 << 20) as file:
        file.write(large)
    with fs.open(f"{root}/main/new/large", "ab") as file:  # copies the object as a part
        file.write(b"tail")
    assert fs.cat_file(f"{root}/main/new/large", start=-6) == large[-2:] + b"tail"
    with pytest.raises(FileExistsError):
        fs.pipe_file(f"{root}/main/new/large", b"x", mode="create")
    assert len(fs.glob(f"{root}/main/**/*.parquet")) == 2
    fs.rm(f"{root}/main/cities", recursive=True)
    assert not fs.exists(f"{root}/main/cities")


def append(table, options, writer, start):
    start.wait()
    for i in range(25):
        write_deltalake(table, pa.table({"id": [100 * writer + i]}), mode="append", storage_options=options)


def test_two_delta_writers_lose_no_commit(lake):
    options = {"AWS_ENDPOINT_URL": lake.server.url, "AWS_ALLOW_HTTP": "true"}
    table, spawn = f"s3://{lake.name}/etl/events", multiprocessing.get_context("spawn")
    lake.varve("branch", "create", "/etl")
    write_deltalake(table, pa.table({"id": [0]}), storage_options=options)
    with spawn.Manager() as manager, ProcessPoolExecutor(2, mp_context=spawn) as pool:
        start = manager.Barrier(3, timeout=120)
        writers = [pool.submit(append, table, options, writer, start) for writer in (1, 2)]
        start.wait()
        while not all(w.done() for w in writers):  # Varve commits meanwhile too
            lake.varve("commit", "/etl", "-m", "Meanwhile", "--allow-empty")
        for w in writers:
            w.result()
    DeltaTable(table, storage_options=options).optimize.compact()
    lake.publish("etl")

    merged = DeltaTable(f"s3://{lake.name}/main/events", storage_options=options)
    assert merged.version() == 51
    assert sorted(merged.to_pyarrow_dataset().to_table()["id"].to_pylist()) == [0, *range(100, 125), *range(200, 225)]
