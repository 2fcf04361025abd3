"""The published counts of real data sets."""

import pytest

from cfjax.data import load_benchmark, read, read_names


def present(path):
    if not path.exists():
        pytest.skip(f"{path.name} is not under $CFJAX_DATA")
    return path


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("gowalla", (29_858, 40_981, 810_128, 217_242)),
        ("yelp2018", (31_668, 38_048, 1_237_259, 324_147)),
        ("ml-1m", (6_022, 3_043, 796_244, 99_455)),
        ("amazon-cds", (43_169, 35_648, 604_475, 172_951)),
        ("amazon-electronics", (1_435, 1_522, 31_887, 4_044)),
        ("lastfm", (1_892, 4_489, 42_135, 10_533)),
    ],
)
def test_benchmarks(public_data, name, counts):
    present(public_data / name)
    benchmark = load_benchmark(name)
    assert (*benchmark.train.shape, len(benchmark.train), len(benchmark.test)) == counts


@pytest.mark.parametrize(
    ("name", "options", "counts"),
    [
        ("ml-100k.data", {}, (943, 1_682, 100_000)),
        ("ml-100k.inter", {}, (943, 1_682, 100_000)),
        ("ml-1m-part.dat.gz", {}, (2_999, 3_615, 487_650)),
        ("ml-latest-small.csv", {}, (610, 9_724, 100_836)),
        ("online-retail.csv.gz", {}, (4_372, 3_684, 266_802)),
        ("online-retail.csv.gz", {"min_value": -1e6}, (4_372, 3_684, 267_615)),
        ("steam-200k.csv.gz", {}, (12_393, 5_155, 128_804)),
        ("book-crossing-part.csv", {}, (4_287, 29_248, 39_268)),
        ("citeulike.inter", {}, (5_551, 16_980, 210_504)),
        ("amazon-book-test.txt", {}, (52_639, 82_629, 603_378)),
    ],
)
def test_raw_logs(public_data, name, options, counts):
    data = read(present(public_data / "raw" / name), **options)
    assert (*data.shape, len(data)) == counts


@pytest.mark.parametrize(
    ("name", "item", "title"),
    [
        ("ml-100k.item", "543", "Misérables, Les (1995)"),
        ("ml-latest-small-movies.csv", "11", "American President, The (1995)"),
        ("online-retail.csv.gz", "85123A", "WHITE HANGING HEART T-LIGHT HOLDER"),
    ],
)
def test_item_names(public_data, name, item, title):
    assert read_names(present(public_data / "raw" / name))[item] == title
