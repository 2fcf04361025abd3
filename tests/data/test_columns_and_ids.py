import datetime
import decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from cfjax._base.errors import InputError
from cfjax.data import read


@pytest.mark.parametrize(
    ("header", "user", "item"),
    [
        ("x,movieId,userId", "userId", "movieId"),
        ("Customer ID,PRODUCT-ID,product_name", "Customer ID", "PRODUCT-ID"),
        ("session_id,visitorid,sku", "visitorid", "sku"),
    ],
)
def test_usual_names(write, header, user, item):
    assert read(write(f"{header}\n1,2,3\n")).report["columns"] == {"user": user, "item": item}


@pytest.mark.parametrize(
    ("user", "item"), [("WHO_ID", "what"), (2, 0), ("2", "0"), (np.int8(2), 0)]
)
def test_columns_by_name_or_position(write, pairs, user, item):
    data = read(write("what,x,Who Id\n1,2,3\n"), user_col=user, item_col=item)
    assert pairs(data) == {("3", "1")}


@pytest.mark.parametrize(
    ("header", "options", "message"),
    [
        ("who,item,x", {}, "no user column.*--user_col.*0: 'who', 1: 'item', 2: 'x'"),
        ("user_id,customer_id,item", {}, "'user_id' or 'customer_id'.*--user_col"),
        ("user,item,x", {"item_col": "sku"}, "'sku'.*--item_col.*not a column.*2: 'x'"),
        ("user,item,x", {"time_col": 3}, "--time_col.*not a column"),
        ("user,x,x", {"item_col": "x"}, "several columns"),
        ("user,item,x", {"user_col": 1, "item_col": "item"}, "same column"),
        ("user,item,x", {"min_value": 1}, "--value_col"),
        ("user,item,x", {"min_value": "high"}, "must be a number"),
        ("user,item,x", {"format": "csv"}, "one of table, adjacency"),
        ("user,item,x", {"format": "adjacency", "user_col": 0}, "needs a table"),
    ],
)
def test_column_errors(write, header, options, message):
    with pytest.raises(InputError, match=message):
        read(write(f"{header}\n1,2,3\n"), **options)


def test_ids_come_back_as_typed(write):
    ids = ["007", "7", "7.0", "NA", "null", "9000000000", "16777217", "a", "a ", "=SUM(A1)", "+44"]
    data = read(write("user,item\n" + "".join(f"{raw_id},x\n" for raw_id in ids)))
    assert sorted(data.users.ids) == sorted(ids)
    assert data.users.ids[data.users.lookup(7)].tolist() == ["7"]
    assert len(data.report["notices"]) == 2


def test_ids_that_went_through_a_float_column(write):
    path = write("CustomerID,StockCode\n17850.0,a\n,b\n13047.0,a\n,c\n")
    for source, ids in ((path, ["13047", "17850"]), (pd.read_csv(path), [13047, 17850])):
        data = read(source)
        assert data.users.ids.tolist() == ids
        assert data.report["dropped"] == {"no user": 2}


def test_ids_rounded_by_a_spreadsheet_get_a_notice(write):
    assert "rounded" in read(write("user,isbn\n1,9.78044E+12\n")).report["notices"][0]


def test_json_ids_are_text(write, pairs):
    path = write('{"user": 7, "item": "2024-01-01"}\n{"user": "007", "item": "2024-1-1"}\n{}\n')
    assert pairs(read(path)) == {("7", "2024-01-01"), ("007", "2024-1-1")}


@pytest.mark.parametrize("kind", ["pandas", "polars", "lazy", "arrow", "parquet"])
def test_typed_tables(tmp_path, kind):
    days = [datetime.datetime(2024, 1, day) for day in (3, 2, 1)]
    columns = {'it\'s "x"': [0] * 3, "User": [10, 9, None], "Item": ["007", "7", "a"], "ts": days}
    table = pa.table(columns)
    if kind == "parquet":
        (folder := tmp_path / "User=5").mkdir()
        pq.write_table(table.slice(2), folder / "a1.pq")
        pq.write_table(table, source := folder / "[a]*.pq")
    else:
        makers = {"pandas": pd.DataFrame, "polars": pl.DataFrame, "lazy": pl.LazyFrame}
        source = makers.get(kind, pa.table)(columns)
    data = read(source)
    assert data.users.ids.dtype == np.int64
    assert data.to_frame().to_numpy().tolist() == [
        [9, "7", 1_704_153_600 * 10**6],
        [10, "007", 1_704_240_000 * 10**6],
    ]
    assert data.report["dropped"] == {"no user": 1}


@pytest.mark.parametrize(
    ("column", "ids"),
    [
        (pd.Series([7] * 3000 + ["007", 8.0, None], dtype=object), ["007", "7", "8"]),
        (pd.Series([2**60 + 1, None], dtype=object), [2**60 + 1]),
        (pd.Series([2**60 + 1, None], dtype="Int64"), [2**60 + 1]),
        (pd.Series([2**64 - 1], dtype="uint64"), [str(2**64 - 1)]),
        (pd.Series([5, 3, None], dtype="category"), [3, 5]),
        (pd.Series(["b", "a", "b"], dtype="category", index=[1, 1, 0]), ["a", "b"]),
        (pd.Series([1.5, 2.0]), ["1.5", "2.0"]),
        (pd.Series([decimal.Decimal(12)]), ["12"]),
    ],
)
def test_pandas_id_types(column, ids):
    assert read(pd.DataFrame({"user": column, "item": "x"})).users.ids.tolist() == ids


def test_a_frame_without_column_names(pairs):
    assert pairs(read(pd.DataFrame([[1, 2, 3]]))) == {(1, 2)}


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (pd.DataFrame({"user": np.float32([16777218]), "item": 1}), "too large"),
        (pd.DataFrame({"user": [1], "item": [{"id": 2}]}), "record in each row"),
        (pd.DataFrame({"user": [], "item": []}), "no data rows"),
        (np.ones((2, 2)), "SciPy sparse"),
    ],
)
def test_bad_tables(source, message):
    with pytest.raises(InputError, match=message):
        read(source)
