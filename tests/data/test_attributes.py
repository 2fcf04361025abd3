import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from cfjax._base.errors import InputError
from cfjax.data import Attributes, Vocabulary, read_attributes

TABLE = {
    "item_id": [3, 1, 2],
    "title": ["Red Mug, large", "red cap", None],
    "genres": [["a", "b"], ["b"], []],
    "brand": ["Acme Ltd", "Acme Ltd", "Bolt Ltd"],
}


def named(attributes, column):
    matrix, values = attributes.values_of(column)
    rows = zip(attributes.items.ids, matrix.toarray(), strict=True)
    return {str(item): sorted(values[row > 0]) for item, row in rows}


@pytest.mark.parametrize("form", ["frame", "indexed", "arrow", "printed", "|", ", "])
def test_categories_lists_and_titles(write, form):
    frame = pd.DataFrame(TABLE)
    sources = {"frame": frame, "indexed": frame.set_index("item_id"), "arrow": pa.table(TABLE)}
    if form not in (*sources, "printed"):
        frame = frame.assign(genres=frame.genres.map(form.join))
    attributes = read_attributes(sources.get(form, write(frame.to_csv())))
    assert attributes.names == ("title", "genres", "brand")
    assert named(attributes, "Genres") == {"1": ["b"], "2": [], "3": ["a", "b"]}
    assert named(attributes, "brand")["2"] == ["Bolt Ltd"]
    tokens = attributes.tokens().toarray()
    # Items 1 and 3 share "red", b and their brand. Brands do not share "Ltd".
    assert (tokens @ tokens.T).tolist() == [[4, 0, 3], [0, 1, 0], [3, 0, 6]]


def test_amounts_fall_into_tenths_and_codes_do_not():
    numbers = np.arange(40)
    table = read_attributes({"sku": numbers, "price": 1.5**numbers, "category_id": numbers // 2})
    prices, categories = (column.tokens().toarray() for column in table.columns.values())
    assert prices.argmax(axis=1).tolist() == (numbers // 4).tolist()
    assert categories.sum(axis=0).tolist() == [2] * 20


def test_only_a_yes_is_a_token():
    table = read_attributes({"sku": list("abc"), "drama": [1, 0, 0], "new": [False, True, True]})
    assert table.tokens().toarray().tolist() == [[1, 0], [0, 1], [0, 1]]


def test_an_item_with_several_rows_has_all_their_values(write):
    attributes = read_attributes(write("movieId,tag\n1,fun\n2,dark\n1,old\n1,fun\n,lost\n"))
    assert named(attributes, "tag") == {"1": ["fun", "old"], "2": ["dark"]}


def test_reindexing_leaves_no_trace_of_other_items():
    attributes = read_attributes(TABLE)
    part = attributes.reindex(Vocabulary(["9", "1"]))
    assert named(part, "genres") == {"9": [], "1": ["b"]}
    assert part.tokens().toarray().tolist() == [[0] * 4, [1] * 4]
    longer = attributes.reindex(Vocabulary([1, 2, 3, 4]))
    assert named(longer, "genres") == named(attributes, "genres") | {"4": []}


def test_merging_replaces_and_adds():
    news = read_attributes({"item_id": [3, 8], "genres": ["c", "b|c"], "size": ["S", None]})
    both = read_attributes(TABLE).merged(news)
    assert named(both, "genres") == {"1": ["b"], "2": [], "3": ["c"], "8": ["b", "c"]}
    assert (named(both, "size")["3"], named(both, "brand")["3"]) == (["S"], ["Acme Ltd"])


def test_arrays_give_them_back_and_damage_is_found():
    attributes = read_attributes(TABLE)
    arrays = attributes.to_arrays("x/")
    again = Attributes.from_arrays(arrays, "x/")
    assert named(again, "title") == named(attributes, "title")
    assert (again.tokens() != attributes.tokens()).nnz == 0
    with pytest.raises(InputError, match="damaged"):
        Attributes.from_arrays(arrays | {"x/1/indices": arrays["x/1/indices"] + 1}, "x/")


def test_bad_requests():
    with pytest.raises(InputError, match="no attributes beside"):
        read_attributes({"item_id": [1]})
    with pytest.raises(InputError, match="--id_col"):
        read_attributes({"a": [1], "b": [2]})
    with pytest.raises(InputError, match="no attribute 'colour', only title, genres, brand"):
        read_attributes(TABLE).values_of("colour")
