import html.parser
import re

import numpy as np
import pandas as pd
import pytest

import cfjax

MARKUP = """<img src=x onerror="alert('{{7*7}}')">&amp;茶"""


class Page(html.parser.HTMLParser):
    def __init__(self, result, folder, **options):
        super().__init__()
        result.report(folder / "report.html", **options)
        self.source = (folder / "report.html").read_text(encoding="utf-8")
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(re.sub("<style>.*?</style>", "", self.source, flags=re.DOTALL))
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, text):
        self.text += text


def test_it_gives_the_lift_and_named_lists_with_their_hits(orders, tmp_path):
    items = pd.DataFrame({"item_id": orders.item_id.unique()})
    items["name"] = "Thing " + items.item_id
    result = cfjax.backtest(orders, ["rp3beta", "popular"], "7d", repeats=True, items=items)
    page, lift, recalls = Page(result, tmp_path), result.lift(), result.summary()["recall@10"]
    assert f"RP3beta held {recalls[0]:.1%} of" in page.text
    assert f"Popular held {recalls[1]:.1%}." in page.text
    ends = re.search(r"between (\S+)% and (\S+)%", page.text.replace("−", "-")).groups()
    assert [float(end) / 100 for end in ends] == pytest.approx([lift.low, lift.high], abs=0.005)
    assert "23 Feb 2024 to 29 Feb 2024" in page.text
    fitted = cfjax.fit(orders[orders.time < "2024-02-23"], "rp3beta")
    later, hits = orders[orders.time >= "2024-02-23"], 0
    for sample in result.samples:
        listed = fitted.recommend([sample.user], exclude_seen=False).item_id.tolist()
        assert sample.lists["RP3beta"] == listed
        assert sample.taken == set(later.item_id[later.user_id == sample.user])
        assert (
            sample.reasons["RP3beta"][listed[0]]
            == fitted.explain(sample.user, listed[0]).item_id[0]
        )
        assert f"Thing {listed[0]}" in page.text
        hits += sum(len(sample.taken.intersection(each)) for each in sample.lists.values())
    assert page.source.count('class="hit"') == hits > 0


def test_ids_names_and_labels_stay_text_and_nothing_is_fetched(orders, tmp_path):
    log = orders.assign(user_id=orders.user_id + MARKUP, item_id=orders.item_id + MARKUP)
    result = cfjax.backtest(log, {MARKUP: "rp3beta", "b" + MARKUP: "popular"}, "7d")
    sample = result.samples[0]
    named, plain = sample.lists[MARKUP][:2]
    page = Page(result, tmp_path, names={named: "</style><script>name"})
    assert all(text in page.text for text in (sample.user, plain, "</style><script>name"))
    assert not page.tags & {"img", "script", "link", "iframe", "a"}
    assert not page.attributes & {"src", "href", "onerror"}
    assert not re.search(r"url\(|@import|https?:", page.source)


@pytest.mark.parametrize("models", [["popular"], ["popular", "itemknn"]])
@pytest.mark.parametrize("rows", ["ua1 ub2", "ua1 vb1 ub2", "ua1 vb1 wa2 xc2"])
def test_a_tiny_log_shows_no_nan(tmp_path, models, rows):
    log = pd.DataFrame(map(list, rows.split()), columns=["user", "item", "time"])
    result = cfjax.backtest(log.astype({"time": np.int64}), models, horizon=1, folds=1)
    assert not re.search(r"\b(nan|inf|None)\b", Page(result, tmp_path).source + repr(result))
