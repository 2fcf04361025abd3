import gzip

import pytest

from cfjax._base.errors import InputError
from cfjax.data import read

HEADER, BODY = "user,item,note\n", "José,Crème €5,x\n007,b,y\n007,Crème €5,z\n"
CLEAN = HEADER + BODY
PAIRS = {("José", "Crème €5"), ("007", "b"), ("007", "Crème €5")}

SPELLINGS = {
    "clean": CLEAN,
    **{separator: CLEAN.replace(",", separator) for separator in ("\t", ";", "|", "::", ", ")},
    **{code: CLEAN.encode(code) for code in ("utf-8-sig", "utf-16", "utf-32", "cp1252")},
    "gzip": gzip.compress(CLEAN.encode("utf-16"), mtime=0),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2).rstrip(),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n  \n,,\n"),
    "title": "Customer product report,,\n,,\n" + CLEAN,
    "export details": "Exported by,shop\nRows,3\n\n" + CLEAN,
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "totals": CLEAN + "Total,3,\n",
    "joined files": ("\ufeff" + CLEAN) * 2,
    "trailing separator": HEADER + BODY.replace("\n", ",\n"),
    "short rows": CLEAN.replace(",y", ""),
    "quotes": CLEAN.replace("x", '"a ""b"",\nc"').replace("007", '"007"'),
    "backslashes": CLEAN.replace("x", r'"a \"b\", c"'),
    "bare quotes": CLEAN.replace(",", "\t").replace("x", '"Big" one'),
    "aligned": 'user    item\nJosé    "Crème €5"\n 007    b\n 007    "Crème €5"\n',
    "no header": BODY,
    "recbole": "user_id:token\titem_id:token\tx:float\n" + BODY.replace(",", "\t"),
    "json lines": "".join(f'{{"user": "{user}", "item": "{item}"}}\n' for user, item in PAIRS),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_reads_like_the_clean_file(write, pairs, spelling):
    assert pairs(read(write(SPELLINGS[spelling]))) == PAIRS


def test_utf8_is_never_taken_for_another_encoding(write, pairs):
    ids = ["\x1b[32m№§¤", "👩‍🔬✅", "Ваве", "秸呼"]
    data = read(write("user,item\n" + "".join(f"u,{raw_id}\n" for raw_id in ids)))
    assert pairs(data) == {("u", raw_id) for raw_id in ids}
    assert not data.report["notices"]


def test_an_accent_far_into_a_windows_file(write):
    data = read(write(("user,item\n" + "u,a\n" * 20_000 + "u,é\n").encode("cp1252")))
    assert data.items.ids.tolist() == ["a", "é"]
    assert "not UTF-8" in data.report["notices"][0]


def test_paths_and_column_names_are_only_text(write, pairs):
    write("user,item\nwrong,file\n", "user=1/it's a1.csv")
    path = write('"a""; DROP TABLE log; --",b\'?\nu1,x\');--\n', "user=1/it's [a]?.csv")
    data = read(path, user_col='a"; DROP TABLE log; --', item_col="b'?")
    assert pairs(data) == {("u1", "x');--")}


def test_an_edited_file_is_read_afresh(write, pairs):
    assert len(read(write("user,item\nu,a\nu,b\n"))) == 2
    assert pairs(read(write("user,item\nu,a\n"))) == {("u", "a")}


def test_every_dropped_row_is_counted_and_logged(write, pairs, caplog):
    data = read(write("Sales\nuser,item\nu,a\nu,a\n,b\nv, \nuser,item\nw,Tea, green\n"))
    assert pairs(data) == {("u", "a")}
    assert data.shape == (1, 1)
    assert data.report["dropped"] == {
        "above the table": 1,
        "repeat of the header": 1,
        "more than 2 fields (first at line 8)": 1,
        "no user": 1,
        "no item": 1,
    }
    assert data.report["repeats_merged"] == 1
    assert [record.message for record in caplog.records] == data.report["notices"]
    assert {record.name for record in caplog.records} == {"cfjax"}


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("1,10\n2,20\n", 2),
        ("u1,i1\nu2,i2\n", 2),
        ("ann,tea\nbob,jam\n", 2),
        ("Ann,book\nAnn,x1\n", 2),
        ("u1,i1\n", 1),
        ("who,what\nu1,i1\n", 1),
        ("Kunde,Artikel\nann,tea\n", 1),
        ("who,what\n1,2\nwho,what\n3,4\n", 2),
    ],
)
def test_whether_an_unknown_first_row_is_data(write, text, rows):
    assert len(read(write(text), user_col=0, item_col="1")) == rows


def test_a_file_without_a_header_says_so(write):
    report = read(write("1,10,5\n2,20,4\n")).report
    assert report["columns"] == {"user": 0, "item": 1}
    assert "No header" in report["notices"][0]


def test_adjacency_list(write, pairs):
    data = read(write("0 1 2\n1 \n2 0\r\n\n", "train.txt"))
    assert pairs(data) == {("0", "1"), ("0", "2"), ("2", "0")}
    assert data.report["dropped"] == {"no item": 1}


@pytest.mark.parametrize(
    ("text", "name", "format", "count"),
    [
        ("0 1 2\n1 3 4\n", "a.txt", None, 2),
        ("0 1 2\n1 3 4\n", "a.txt", "adjacency", 4),
        ("0,1,2\n1,3\n", "a.csv", "adjacency", 3),
        ("0 1 2\n1 3\n", "a.txt", "table", 2),
        ("".join(f"{user} 1\n" for user in range(600)) + "600 1 2\n", "a.TXT", None, 602),
        ("1\tToy Story\t5\n2\tHeat\t4\n", "a.txt", None, 2),
        ("user\titem\tnote\n1\ta\tx\n2\tb\n", "a.txt", None, 2),
    ],
    ids=range(7),
)
def test_table_or_adjacency_list(write, text, name, format, count):
    assert len(read(write(text, name), format=format)) == count


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (" \n", "a.csv", "is empty"),
        ("user,item\n", "a.csv", "no data rows"),
        ("user,item\n,a\n", "a.csv", "Nothing is left.*no user"),
        ("user\nu1\n", "a.csv", "no item column"),
        ('user,item\nu,a\nv,"b\nw,c\n', "a.csv", "Line 3 .* quote"),
        ("user,item\n1,u,a\n2,v,b\n", "a.csv", "from line 2, have more than 2 fields"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "a.csv.gz", "damaged gzip"),
        (b"PK\x03\x04" + bytes(50), "a.xlsx", "damaged zip"),
        (b"PAR1 cut short", "a.parquet", "Cannot read .*a.parquet"),
        ('{"user": 1, "item": 2}\n{"user": ', "a.jsonl", "Cannot read .*a.jsonl"),
        ('{"user": 1, "item": {"id": 3}}\n', "a.jsonl", "record in each row"),
    ],
    ids=range(11),
)
def test_bad_files(write, content, name, message):
    with pytest.raises(InputError, match=message):
        read(write(content, name))


def test_paths_that_are_not_files(tmp_path, write):
    write(CLEAN)
    for path in (tmp_path, tmp_path / "*.csv", f"file://{tmp_path}/log.csv"):
        with pytest.raises(InputError, match="Cannot read"):
            read(path)
