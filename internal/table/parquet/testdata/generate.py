"""Writes the fixtures beside this script. Needs pyarrow and pandas."""

import datetime as dt
import json
import uuid
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

HERE = Path(__file__).parent
NOON = 1_772_366_400  # 2026-03-01T12:00:00


def write(name: str, table: pa.Table, **options: Any) -> None:
    pq.write_table(table, HERE / f"{name}.parquet", **options)


def flat() -> pa.Table:
    """Returns three values and a null of each type."""

    def column(kind: pa.DataType, *values: Any) -> pa.Array:
        return pa.array([*values, None], kind)

    def decimals(precision: int, scale: int, *texts: str) -> pa.Array:
        kind = pa.decimal128 if precision <= 38 else pa.decimal256
        return column(kind(precision, scale), *map(Decimal, texts))

    return pa.table(
        {
            "bool": column(pa.bool_(), True, False, True),
            "i8": column(pa.int8(), -128, 0, 127),
            "i64": column(pa.int64(), -(2**63), 1, 2**63 - 1),
            "u32": column(pa.uint32(), 0, 1, 2**32 - 1),
            "u64": column(pa.uint64(), 0, 1, 2**64 - 1),
            "f16": pa.array(np.array([0.1, -0.0, 6e-8, 0], np.float16), mask=np.array([False, False, False, True])),
            "f32": column(pa.float32(), 0.1, 1e-7, float("-inf")),
            "f64": column(pa.float64(), 1.0, 1e21, 1.5e-7),
            "zeros": column(pa.float64(), 0.0, -0.0, float("nan")),
            "d9": decimals(9, 2, "-0.05", "0", "9999999.99"),
            "d18": decimals(18, 0, "-1", "128", "9" * 18),
            "d50": decimals(50, 3, "-1.28", "0.001", "9" * 47),
            "date": column(pa.date32(), 0, -719_162, 2_932_897),
            "time": column(pa.time32("ms"), 0, 43_200_500, 86_399_999),
            "ms": column(pa.timestamp("ms"), NOON * 1000 + 500, -1, 2**63 - 1),
            "us": column(pa.timestamp("us", "Europe/Paris"), NOON * 10**6, -(2 * 10**16), 10**16),
            "ns": column(pa.timestamp("ns"), 1, -(2**63), 2**63 - 1),
            "string": column(pa.large_string(), "", "é\n", "0x00"),
            "binary": column(pa.binary(), b"", b"\xff", b"a"),
            "fixed": column(pa.binary(2), b"ab", b"\0\0", b"\xff\xfe"),
            "uuid": column(pa.uuid(), *(uuid.UUID(int=n).bytes for n in (0, 0xABC << 100, 2**128 - 1))),
            "null": pa.nulls(4),
        }
    )


def nested() -> pa.Table:
    point = pa.struct([("a", pa.int32()), pa.field("b", pa.string(), nullable=False)])
    deep = pa.list_(pa.struct([("on", pa.date32()), ("m", pa.map_(pa.string(), pa.list_(pa.bool_())))]))
    return pa.table(
        {
            "list": pa.array([["a", None, ""], [], None, ['"\\\n\x01']], pa.list_(pa.string())),
            "grid": pa.array([[[1.5], [], None, [float("nan"), 2]], [None], [[]], None]),
            "struct": pa.array([{"a": 1, "b": "x"}, {"a": None, "b": ""}, None, {"a": -1, "b": "y"}], point),
            "map": pa.array([[("k", "v"), ("n", None)], [], None, [("", "")]], pa.map_(pa.string(), pa.string())),
            "pairs": pa.array([[(1, b"\1"), (2, None)], [], None, None], pa.map_(pa.int32(), pa.binary())),
            "deep": pa.array(
                [[{"on": dt.date(2026, 3, 1), "m": [("p", [True, None]), ("q", [])]}, None], [{}], [], None], deep
            ),
        }
    )


def many(rows: int) -> pa.Table:
    return pa.table(
        {
            "id": pa.array(range(rows)),
            "name": pa.array([None if i % 7 == 0 else f"n{i % 300}" for i in range(rows)]),
            "code": pa.array([b"%02d" % (i % 100) for i in range(rows)], pa.binary(2)),
            "tags": pa.array([[f"t{j}" for j in range(i % 4)] for i in range(rows)]),
        }
    )


def versions() -> None:
    """Writes a base and two sides. Theirs drops gone, retypes n, adds at, and changes metadata."""
    sizes = pd.Categorical(["large", "small"], ["small", "medium", "large"], ordered=True)
    frame = pd.DataFrame({"id": [1, 2], "size": sizes, "n": np.array([1, 2], np.int32), "gone": ["a", "b"]})
    frame.index = pd.RangeIndex(10, 12, name="row")
    at = pd.to_datetime([NOON, NOON], unit="s", utc=True).tz_convert("Asia/Tokyo").as_unit("us")
    theirs = frame.drop(columns="gone").astype({"n": "Int64"}).assign(at=at)
    types = {"id": "long", "size": "string", "gone": "string", "at": "long"}

    def version(name: str, source: pd.DataFrame, n: str, comment: str, **metadata: str) -> None:
        table = pa.Table.from_pandas(source)
        fields = [field.with_nullable(field.name not in ("id", "at")) for field in table.schema]
        spark = [{"name": f.name, "type": types.get(f.name, n), "nullable": f.nullable} for f in fields]
        spark[0]["metadata"] = {"comment": comment}
        avro = [{"name": f.name, "type": types.get(f.name, n)} for f in fields]
        metadata["org.apache.spark.sql.parquet.row.metadata"] = json.dumps({"type": "struct", "fields": spark})
        metadata["parquet.avro.schema"] = json.dumps({"type": "record", "name": "r", "fields": avro})
        fields[0] = fields[0].with_metadata({"PARQUET:field_id": "7"})
        schema = pa.schema(fields, {**table.schema.metadata, **metadata})
        write(name, table.cast(schema), compression="gzip" if name == "theirs" else "zstd")

    version("base", frame, "int", "", title="old", both="old", removed="old")
    version("ours", frame, "int", "", title="old", both="ours", removed="old")
    version("theirs", theirs, "long", "the key", title="new", both="theirs", added="new")


def main() -> None:
    write("flat", flat(), data_page_version="1.0")
    write("flat_v2", flat(), store_decimal_as_integer=True, data_page_version="2.0", use_dictionary=False)
    instants = [dt.datetime(2026, 3, 1, 12, 0, 0, 500_000), dt.datetime(1500, 1, 1, 0, 0, 1), dt.datetime.max]
    write("int96", pa.table({"at": instants}), use_deprecated_int96_timestamps=True, version="1.0", store_schema=False)
    write("nested", nested(), data_page_version="1.0")
    write("nested_item", nested(), use_compliant_nested_type=False, data_page_version="2.0", store_schema=False)
    write(
        "pages",
        many(3000),
        row_group_size=1300,
        data_page_version="1.0",
        data_page_size=512,
        write_batch_size=100,
        compression={"id": "zstd", "name": "brotli", "code": "lz4", "tags.list.element": "gzip"},
        use_dictionary=["name", "tags.list.element"],
        dictionary_pagesize_limit=1024,
        column_encoding={"id": "DELTA_BINARY_PACKED", "code": "BYTE_STREAM_SPLIT"},
        sorting_columns=[pq.SortingColumn(0)],
    )
    write("no_rows", many(2).slice(0, 0), compression="zstd")
    pq.ParquetWriter(HERE / "no_groups.parquet", many(2).schema).close()
    write("constant", pa.table({"same": pa.repeat("x" * 100, 1_000_000)}), compression="zstd")
    half = "x" * (33 << 20)
    write("large_row", pa.table({"a": [half], "b": [half]}), compression="zstd")
    write("large_list", pa.table({"a": [[half, half]]}), compression="zstd")
    versions()


if __name__ == "__main__":
    main()
