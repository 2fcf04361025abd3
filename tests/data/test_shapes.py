"""Logs whose rows are not plain events, and columns that are not what they seem."""

import pandas as pd
import pyarrow as pa
import pytest

from cfjax._base.errors import InputError
from cfjax.data import read

TEA_AND_JAM = {("u1", "tea"), ("u2", "jam")}


def lines(text):
    return text.replace(" / ", "\n") + "\n"


def listed(*baskets):
    return {(str(user), item) for user, basket in enumerate(baskets) for item in basket.split(",")}


@pytest.mark.parametrize(
    ("text", "name", "format", "expected"),
    [
        (
            "milk,tea,jam / milk,tea / rye",
            "a.csv",
            "baskets",
            listed("milk,tea,jam", "milk,tea", "rye"),
        ),
        (
            'oat milk / rye bread / tea,"jam",,',
            "a.csv",
            "baskets",
            listed("oat milk", "rye bread", "tea,jam"),
        ),
        ("2 10 13 / 2 11 14 / 1 10", "a.txt", None, listed("10,13", "11,14", "10")),
        ("2 10 13 / 2 11 14 / 1 10", "a.dat", None, listed("10,13", "11,14", "10")),
        ("2,10,13 / 1,10", "a.csv", "counted", listed("10,13", "10")),
        (
            "7: / 501,3,2005-09-06 / 8: / 501,4,2005-10-19",
            "a.txt",
            None,
            {("501", "7"), ("501", "8")},
        ),
        ("7: / 501 / 502", "a.csv", None, {("501", "7"), ("502", "7")}),
        ("user,tea,jam / u1,1,0 / u2,0,1", "a.csv", None, TEA_AND_JAM),
        (";tea;jam / u1;4,5; / u2;;3", "a.csv", None, TEA_AND_JAM),
        ("item,u1,u2 / tea,x, / jam,,x", "a.csv", None, TEA_AND_JAM),
        ("user,tea,jam / u1,5,0 / u2,-1,3", "a.csv", "wide", TEA_AND_JAM),
        ("user,101,102 / u1,1,0 / u2,0,1", "a.csv", None, {("u1", "101"), ("u2", "102")}),
        ("user,101,102 / u1,5,0 / u2,0,3", "a.csv", None, {("u1", "101"), ("u2", "102")}),
        (",101,102 / u1,5,0 / u2,0,3", "a.csv", None, {("u1", "101"), ("u2", "102")}),
        ("who,tea,jam / u1,1,0 / u2,0,1", "a.csv", None, TEA_AND_JAM),
        (",101,5 / u1,102,0 / u2,101,3", "a.csv", None, {("u1", "102"), ("u2", "101")}),
        ("""user,item / u1,"['tea']" / u2,jam""", "a.csv", None, TEA_AND_JAM),
        ("u1,tea,5 / u2,jam", "a.csv", None, TEA_AND_JAM),
        ("u1 tea tea / u2 jam / u1 tea", "a.txt", None, TEA_AND_JAM),
        (
            "Member_number,Date,itemDescription / u1,21-07-2015,tea / u2,22-07-2015,jam",
            "a.csv",
            None,
            TEA_AND_JAM,
        ),
        (
            """user,item / u,"['a', 'b']" / v,"['a']" / w,[]""",
            "a.csv",
            None,
            {("u", "a"), ("u", "b"), ("v", "a")},
        ),
        (
            'user,item / u,[1 2] / v,"[1, null]"',
            "a.csv",
            None,
            {("u", "1"), ("u", "2"), ("v", "1")},
        ),
        ("user,items / u,a|b / v,a", "a.csv", None, {("u", "a"), ("u", "b"), ("v", "a")}),
        ('{"user": 1, "item": ["a,b", "\\u8336"]}', "a.jsonl", None, {("1", "a,b"), ("1", "茶")}),
        ("user,item / u,[REC] / v,(500)", "a.csv", None, {("u", "[REC]"), ("v", "(500)")}),
    ],
    ids=range(25),
)
def test_shapes_that_are_read(write, pairs, text, name, format, expected):
    assert pairs(read(write(lines(text), name), format=format)) == expected


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        (
            "B00QX41ZTE,A2K7PLM0R9WD3C,5.0,1400000000",
            "a.csv",
            "product codes.*--user_col=1 --item_col=0",
        ),
        ("0306406152,17 / 0140449132,17", "a.csv", "product codes"),
        ("17,a@example.com / 18,b@example.com", "a.csv", "column 1 looks like users"),
        ("11,21-07-2015,milk / 12,22-07-2015,tea", "a.csv", "column 1 holds dates.*--item_col"),
        ("11,1400000000,milk / 12,1400000500,tea", "a.csv", "column 1 holds dates"),
        ("2015-07-21 10:00,11,milk", "a.csv", "column 0 holds dates"),
        ("milk,tea,jam / milk,tea / rye", "a.csv", "--format=baskets"),
        ("milk,tea,jam / rye,tea, / tea,,", "a.csv", "--format=baskets"),
        ("oat milk,tea / rye bread / tea / jam", "a.csv", "--format=baskets"),
        ("milk tea jam / milk tea / rye", "a.txt", "--format=baskets"),
        ("milk,tea,jam / egg,ham / rye", "a.txt", "--format=baskets"),
        ("1 2 3 / 1 4 / 2 5 6 7", "a.txt", "--format=baskets"),
        ("5 2 3 / 6 4 / 7 5 6 7", "a.dat", "--format=adjacency"),
        ("2 10 13 / 1 10", "a.txt", "count.*--format=counted"),
        ("2 10 13 / 2 11 14", "a.txt", "count.*--format=counted"),
        ("user,tea,jam / u1,5,3 / u2,2,4", "a.csv", "--format=wide"),
        ("customer,item_no,product / u,1,tea / v,1,jam", "a.csv", "one to one.*--item_col"),
        ("user,item,rating / u,\"['a', 'b']\",\"[5, -1]\"", "a.csv", "'rating' holds lists"),
    ],
    ids=range(18),
)
def test_two_readings_are_refused_with_the_option_that_chooses(write, text, name, message):
    with pytest.raises(InputError, match=message):
        read(write(lines(text), name))


def test_the_named_option_settles_it(write, pairs):
    path = write("B00QX41ZTE,A2K7PLM0R9WD3C,5.0\n")
    assert pairs(read(path, user_col=1, item_col=0)) == {("A2K7PLM0R9WD3C", "B00QX41ZTE")}
    path = write(lines("customer,item_no,product / u1,1,tea / u2,1,jam"))
    assert pairs(read(path, item_col="product")) == TEA_AND_JAM
    with pytest.raises(InputError, match="Line 2 starts with '3'"):
        read(write("1 5\n3 5 6\n"), format="counted")


def test_blocks_keep_their_ratings_and_dates_and_may_belong_to_users(write, pairs):
    path = write(lines("7: / 501,3,2005-09-06 / 8: / 501,4,2005-10-19"))
    data = read(path, min_value=4)
    assert (pairs(data), data.times.tolist()) == ({("501", "8")}, [1_129_680_000 * 10**6])
    turned = read(path, format="blocks", user_col=0, item_col=1)
    assert pairs(turned) == {("7", "501"), ("8", "501")}


def test_an_orders_later_lines_take_its_first_lines_user(write, pairs):
    header = "Name,Email,Created at,Lineitem quantity,Lineitem name,Lineitem sku"
    rows = "#1,a@example.com,2024-01-05,1,Mug,M1 / #1,,,2,Cap,C1 / #2,,2024-01-06,1,Cap,C1"
    data = read(write(lines(f"{header} / {rows}")), weighted=True)
    assert pairs(data) == {("a@example.com", "M1"), ("a@example.com", "C1")}
    assert (data.matrix.data.tolist(), len(set(data.times))) == ([2, 1], 1)
    assert "order's first line" in data.report["notices"][0]
    counted = read(write(lines("order_no,user,item / 1,u,a / 1,v,b / 1,,c")))
    assert counted.report["dropped"] == {"no user": 1}


def test_frames_in_other_shapes(pairs):
    frame = pd.DataFrame({"user": ["u1", "u2"], "item": ["tea", "jam"], "rating": [4, 5]})
    lists = {"user": ["u1", "u2", "u3"], "item": [["tea"], ["jam", None], []]}
    wide = frame.pivot(index="user", columns="item", values="rating")
    for source in (
        frame.set_index(["user", "item"]),
        frame.set_index("user"),
        frame.groupby(["user", "item"]).size(),
        frame.to_dict("records"),
        wide,
        pd.crosstab(frame.user, frame.item),
        pd.DataFrame(lists),
        pa.table(lists),
    ):
        assert pairs(read(source)) == TEA_AND_JAM
    unnamed = read(wide.rename_axis(None).fillna(0), format="wide", weighted=True)
    assert (pairs(unnamed), unnamed.matrix.data.tolist()) == (TEA_AND_JAM, [4, 5])


def test_json_keys_may_be_on_any_line(write):
    own_keys = "".join(f'{{"user":"u{at}","item":"a","k{at}":1}}\n' for at in range(30))
    assert len(read(write(own_keys, "a.jsonl"))) == 30
    late = '{"user":"u","item":"a"}\n' * 30_000 + '{"user":"v","item":"b","rating":2}\n'
    assert read(write(late, "a.jsonl"), min_value=1).users.ids.tolist() == ["v"]
