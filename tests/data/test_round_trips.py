"""What cfjax writes it reads back, and any bytes give a result or an `InputError`."""

import csv
import io
import random

import numpy as np
import pandas as pd
import pytest

from cfjax._base.errors import InputError
from cfjax.data import read, read_attributes, read_lists, read_pairs, split
from cfjax.data.writing import write_csv, write_table

AWKWARD = [
    "@acme/i1",
    "-a/b",
    "=SUM(A1)",
    "'=x",
    "''@a/",
    "'a",
    "a\rb",
    "a\r\nb",
    "a\n\nb",
    '"',
    " a",
    "a ",
]
AWKWARD += [
    "7.0",
    "007",
    "Total",
    "user_id",
    "茶",
    "a,b",
    "a\tb",
    "a;b",
    "\\",
    "NA",
    "#",
    "[a]",
    "+44",
]


def test_any_ids_read_back_from_a_csv(tmp_path):
    rng = random.Random(0)
    for case in range(len(AWKWARD) + 35):
        pool = AWKWARD[case : case + 1] or [
            "".join(rng.choices(AWKWARD, k=rng.randint(1, 2))) for _ in "abcd"
        ]
        lists = pd.DataFrame({"user_id": pool, "item_id": pool[::-1], "score": 0.5, "rank": 1})
        write_table([lists], path := tmp_path / rng.choice(["l.csv", "l.tsv", "l.csv.gz"]))
        assert [ids.tolist() for ids in read_pairs(path)] == [pool, pool[::-1]]


def test_formulas_stay_text_and_the_encoding_is_utf8():
    ids = ["=SUM(A1)", "-6tvdu_Q", "+4412", "茶", "a\rb", None]
    file = io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True)
    write_csv([pd.DataFrame({"id": ids, "score": np.float32([0.1, -1, 2, 3, 4, np.nan])})], file)
    rows = list(csv.reader(io.StringIO(file.buffer.getvalue().decode(), newline="")))
    assert [row[0] for row in rows] == ["id", "'=SUM(A1)", *ids[1:5], ""]
    assert [row[1] for row in rows] == ["score", "0.1", "-1.0", "2.0", "3.0", "4.0", ""]


def test_parquet_is_exact_even_after_an_empty_first_frame(tmp_path):
    frame = pd.DataFrame({'it\'s "id"': pd.Series(AWKWARD, dtype=object), "score": np.float32(0.1)})
    write_table([frame[:0], frame[:3], frame[3:]], path := tmp_path / "it's [a].parquet")
    found = pd.read_parquet(path)
    assert found.to_dict("list") == frame.to_dict("list")
    assert found.score.dtype == np.float32


def random_log(rng):
    size, weighted = 12, bool(rng.integers(2))
    start, step = [(0, 1), (0.25, 0.5), (1_700_000_000, 1), (np.datetime64("1975-01-01"), 1)][
        rng.integers(4)
    ]
    optional = {
        "time": start + step * rng.integers(5, size=size),
        "rating": rng.choice([[0, 1], [-1, 0, 1, 1, 7.5], [1, 2, 5]][rng.integers(3)], size),
        "event": rng.choice(["view", "buy", "return"], size),
        "refunded": rng.random(size) < 0.2,
    }
    columns = {name: column for name, column in optional.items() if rng.random() < 0.6}
    frame = pd.DataFrame(
        {"user": rng.choice(list("uv"), size), "item": rng.choice(list("abcd"), size), **columns}
    )
    least = rng.choice([None, -5, 1]) if "rating" in columns else None
    return read(frame, weighted=weighted, min_value=least)


def test_the_frame_of_events_reads_back(tmp_path):
    for seed in range(60):
        data = random_log(np.random.default_rng(seed))
        source = data.events_frame()
        if seed % 4 == 0:
            write_table([source], source := tmp_path / ("log.csv" if seed % 8 else "log.parquet"))
        again = read(source, weighted=data.weighted)
        assert again.fingerprint() == data.fingerprint()
        assert (again.kinds, again.ticks_per_second) == (data.kinds, data.ticks_per_second)
        np.testing.assert_equal(again.events.likes, data.events.likes)
        for name in data.events.columns.keys() - {"weights"}:
            np.testing.assert_equal(again.events.columns[name], data.events.columns[name])


SAMPLES = [
    b'user,item,date,rating\nu,"a ""b""",2024-01-05 10:00 -0500,"4,5"\nv,c,13/01/2024,-1\n',
    b"2 10 13\n2 11 14\n1 10\n",
    b"7:\n501,3,2005-09-06\n8:\n501,4,2005-10-19\n",
    b"user;tea;jam\nu1;1;0\nu2;;1\n",
    b'{"user": 1, "item": ["a", 2], "time": 1.5}\n{"user": "v", "item": []}\n',
    b"order_id\temail\titem\tevent\n1\ta\t['x', 'y']\tbuy\n1\t\t[1 2]\treturn\n",
]
PIECES = [
    *(bytes([byte]) for byte in b"\0\t\n\r \"',;|:[]{}\\-.019e\xff"),
    b"1e999",
    b"9" * 30,
    b"user",
]


def mangled(rng):
    content = rng.choice(SAMPLES)
    for _ in range(rng.choice([1, 2, 8])):
        at = rng.randrange(len(content) + 1)
        piece = rng.choice(PIECES) * rng.choice([0, 1, 1, 1, 3, 5000])
        content = content[:at] + piece + content[at + rng.choice([0, 0, 1, 5, 200]) :]
    return content


def attempt(seed, write):
    rng = random.Random(seed)
    path = write(mangled(rng), rng.choice(["a.csv", "a.txt"]))
    reader = rng.choice([read] * 4 + [read_lists, read_attributes])
    formats = [None] * 8 + ["table", "adjacency", "baskets", "counted", "blocks", "wide"]
    options = {"format": rng.choice(formats), "weighted": rng.random() < 0.3}
    try:
        result = reader(path, **options if reader is read else {})
    except InputError:
        return False
    if reader is read:
        report = result.report
        assert report["rows"] == len(result) + report["repeats_merged"] + sum(
            report["dropped"].values()
        )
        assert sum(part.events.size for part in split(result)) == result.events.size
    return True


@pytest.mark.filterwarnings("error")
def test_mangled_files_give_a_result_or_an_input_error(write):
    outcomes = [attempt(seed, write) for seed in range(80)]
    assert 15 < sum(outcomes) < 65
