import numpy as np
import pandas as pd
import pytest

from cfjax._base.errors import InputError
from cfjax.data import read, split


@pytest.fixture
def log(write):
    """A file whose third column holds the given cells, one item each."""

    def log(name, *cells, separator="\t"):
        rows = [("user", "item", name), *(("u", str(at), cell) for at, cell in enumerate(cells))]
        return write("".join(separator.join(row) + "\n" for row in rows))

    return log


def microseconds(*moments):
    return np.array(moments, "datetime64[us]").astype(np.int64).tolist()


@pytest.mark.parametrize(
    "cells",
    [
        ("2024-02-01 14:05:00", "2024-01-13"),
        ("2024-02-01T16:05:00+02:00", "2024-01-13T00:00:00.000Z"),
        ("2024/02/01 14:05", "2024/1/13"),
        ("01/02/2024 14:05", "13/01/2024"),
        ("2/1/24 2:05 PM", "1/13/24 12:00 AM"),
        ("01.02.2024 14:05:00", "13.01.2024 00:00:00"),
        ("01-Feb-24 14:05", "13 January 2024"),
        ("Feb 1, 2024 2:05:00 PM", "January 13, 2024"),
        ("2024-02-01 14:05:00", "13/01/2024"),
        ("202402011405", "202401130000"),
        ("\xa02024-02-01 14:05:00", "2024-01-13 "),
        ("2024-02-01 09:05:00 -0500", "2024-01-13 01:00 +01:00"),
        ("2024-02-01 14:05:00 +0000 UTC", "2024-01-13 02:00:00 GMT+2"),
        ("2024-02-01 09:05:00 America/New_York", "2024-01-13 00:00"),
        ("2/1/2024 9:05\u202fAM -0500", "1/13/2024 00:00:00 UTC"),
        ("Thu, 01 Feb 2024 09:05:00 -0500", "13/Jan/2024:00:00:00 +0000"),
        ("Thu Feb 01 15:05:00 +0100 2024", "Sat Jan 13 00:00:00 2024"),
    ],
)
def test_date_spellings(log, cells):
    assert read(log("date", *cells)).times.tolist() == microseconds(
        "2024-02-01T14:05", "2024-01-13"
    )


@pytest.mark.parametrize(
    ("cells", "times"),
    [
        (("1700000000000000001", "5"), [1700000000000000001, 5]),
        (("1700000030.0", "5"), [1700000030, 5]),
        (("1700000030.25", "1700000030"), [1700000030250000, 1700000030000000]),
        (("19700102", "19700201"), [86_400 * 10**6, 31 * 86_400 * 10**6]),
        (("20240131", "20240230"), [20240131, 20240230]),
        (("15e-1", "-2"), [1500000, -2000000]),
        (("45306,5", "45307"), [45306500000, 45307000000]),
    ],
)
def test_numbers_as_times(log, cells, times):
    assert read(log("time", *cells)).times.tolist() == times


@pytest.mark.parametrize(
    "times",
    [
        pd.to_datetime(["2024-01-01 09:00", None]).tz_localize("Asia/Tokyo").as_unit("ns"),
        pd.to_datetime(["2024-01-01", None]).as_unit("s"),
        pd.to_datetime(["2024-01-01", None]).date,
        pd.PeriodIndex(["2024-01", None], freq="M"),
    ],
)
def test_time_types_in_a_frame(times):
    data = read(pd.DataFrame({"user": 1, "item": [1, 2], "when": times}), time_col="when")
    assert data.times.tolist() == microseconds("2024-01-01T00:00")
    assert data.report["dropped"] == {"no time": 1}


def test_a_late_row_settles_the_order_of_day_and_month(log):
    data = read(log("date", *["01/02/2024"] * 300, "01/13/2024"))
    assert data.times[:1].tolist() == microseconds("2024-01-02")


def test_the_message_names_the_one_odd_cell_in_a_long_column(log):
    with pytest.raises(InputError, match=r"'soon' \(data row 2 "):
        read(log("date", "", "soon", *["2024-01-01"] * 500), time_col="date")


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (("01/02/2024", "03/01/2024"), "'01/02/2024'.*day first or the month first.*--time_format"),
        (("24-01-15", "24-02-03"), "day first or the year first"),
        (("13/01/2024", "01/13/2024"), "Cannot read '01/13/2024' .data row 2"),
        (("2024-01-01", "soon"), "Cannot read 'soon'"),
        (("soon", "later"), "Cannot read 'soon'"),
    ],
)
def test_unclear_times_stop_only_those_who_need_them(log, cells, message):
    path = log("date", *cells)
    data = read(path)
    assert (len(data), data.times) == (2, None)
    with pytest.raises(InputError, match=message):
        split(data, by="time")
    with pytest.raises(InputError, match=message):
        read(path, time_col="date")


def test_a_format_settles_them(log):
    data = read(log("date", "01/02/2024 o'clock"), time_format="%m/%d/%Y o'clock")
    assert data.times.tolist() == microseconds("2024-01-02")
    with pytest.raises(InputError, match="%Q"):
        read(log("date", "1"), time_format="%Q")


def test_blank_times_drop_rows_only_on_request(log):
    path = log("time", "5", "", "n/a")
    data = read(path)
    assert (len(data), data.times) == (3, None)
    assert read(path, time_col="time").report["dropped"] == {"no time": 2}


def test_two_time_columns_do_not_block_reading(write):
    data = read(write("user,item,order_date,invoice_date\nu,a,1,2\n"))
    with pytest.raises(InputError, match="'order_date' or 'invoice_date'"):
        split(data, by="last")


@pytest.mark.parametrize(
    ("cells", "separator"),
    [
        (("1200", "2.5"), ","),
        (("1.2e3", " 2.50"), ";"),
        (("1200", "2,5"), ";"),
        (("1.200", "2,5"), ";"),
        (("1\xa0200", "2,5"), ";"),
        (('"1,200"', "2.5"), ","),
    ],
)
def test_number_spellings(log, cells, separator):
    data = read(log("Quantity", *cells, separator=separator), weighted=True)
    assert data.matrix.data.tolist() == [1200, 2.5]


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("1,200", "point or a decimal comma"),
        ("1.200", "point or a decimal comma"),
        ("$4", "data row 2"),
    ],
)
def test_unclear_numbers_are_errors(log, cell, message):
    with pytest.raises(InputError, match=message):
        read(log("rating", "3", cell, separator=";"), min_value=2)


def test_values_filter_rows_and_then_add_up(write, pairs):
    path = write("user,item,qty\nu,a,2\nu,a,3\nu,a,-2\nu,b,0\nv,c,\nv,d,NaN\n,e,junk\n")
    data = read(path, min_value=0, weighted=True)
    assert (pairs(data), data.matrix.data.tolist()) == ({("u", "a")}, [5])
    assert data.report["dropped"] == {
        "no user": 1,
        "no value": 2,
        "value below 0": 1,
        "value not positive": 1,
    }
    assert read(path, value_col="qty", min_value=0).matrix.data.tolist() == [1, 1]
    assert len(read(path, value_col="qty")) == 4
    with pytest.raises(InputError, match=r"Nothing is left.*value below 9"):
        read(path, min_value=9)


def test_without_values_the_weight_is_the_number_of_rows(write):
    assert read(write("user,item\nu,a\nu,b\nu,a\n"), weighted=True).matrix.data.tolist() == [2, 1]


def test_times_under_no_name_or_a_strange_one(write):
    data = read(write("1,10,-1,881250949\n2,20,4,891717742\n"))
    assert data.times.tolist() == [881250949, 891717742]
    assert "column 2 marks dislikes" in data.report["notices"][-1]
    with pytest.raises(InputError, match=r"If column 'seen' is the time.*--time_col"):
        split(read(write("user,item,seen\nu,a,2024-01-01\n")), by="time")
