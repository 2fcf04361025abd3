import re

import pandas as pd
import pytest

from cfjax._base.errors import InputError
from cfjax.data import read_lists, read_names, read_pairs


def test_an_id_gets_its_most_frequent_name(write):
    path = write("StockCode,Description\n007,damaged\n007,Mug \n007,Mug \n7,\n7,Tea\n7,Jam\n8,\n")
    assert read_names(path) == {"007": "Mug", "7": "Tea"}


def test_names_from_a_frame_are_keyed_by_text():
    frame = pd.DataFrame({"id": [7.0, 8.0], "name": ["Tea", "Jam"], "de": ["Tee", "Mus"]})
    assert read_names(frame) == {"7": "Tea", "8": "Jam"}
    assert read_names(frame, name_col="de") == {"7": "Tee", "8": "Mus"}
    with pytest.raises(InputError, match="name_col="):
        read_names(frame[["id", "de"]])


@pytest.mark.parametrize(
    "text",
    [
        "user,item,rank,score\nv,c,0,1\nu,a,10,9\nu,b,9,1\n",
        "user,item,score\nv,c,0\nu,a,-2\nu,b,1e-9\nu,z,\n",
        "user,item\nu,b\nv,c\nu,b\nu,a\n",
        "u b a\nv c\n",
    ],
)
def test_lists_follow_rank_then_score_then_rows(write, text):
    lists = read_lists(write(text, "lists.txt"))
    assert list(lists) == ["user_id", "item_id", "rank"]
    assert lists.to_numpy().tolist() == [["u", "b", 1], ["u", "a", 2], ["v", "c", 1]]


def test_equal_scores_keep_row_order():
    frame = pd.DataFrame({"user_id": 1, "item_id": [5, 3, 4], "score": 0.5})
    assert read_lists(frame)["item_id"].tolist() == [5, 3, 4]


@pytest.mark.parametrize(
    ("header", "score_col", "first", "notice"),
    [
        ("rating,est", None, "b", "ranked by the score column 'est'.*not by 'rating'"),
        ("rating,prediction", None, "b", "'prediction'"),
        ("x,mine", None, "a", "order of rows, and not by 'x' or 'mine'.*--score_col"),
        ("rank,mine", "mine", "b", None),
    ],
)
def test_lists_say_what_orders_them(write, caplog, header, score_col, first, notice):
    path = write(f"user,item,{header}\nu,a,1,1\nu,b,1,9\n")
    assert read_lists(path, score_col=score_col)["item_id"][0] == first
    assert re.search(notice, caplog.text) if notice else not caplog.text
    with pytest.raises(InputError, match=r"'nope'.*is not a column"):
        read_lists(path, score_col="nope")


def test_pairs_keep_their_rows():
    users, items = read_pairs({"user_id": [9, 2, 9], "item_id": ["b", "a", "b"]})
    assert (users.tolist(), items.tolist()) == ([9, 2, 9], ["b", "a", "b"])
    with pytest.raises(InputError, match="row 2"):
        read_pairs({"user_id": [9, None], "item_id": "b"})
