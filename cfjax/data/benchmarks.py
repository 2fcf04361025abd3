"""The public train and test splits that papers report on."""

import dataclasses
import os
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cfjax._base.errors import InputError
from cfjax.data.events import check_size
from cfjax.data.interactions import Interactions
from cfjax.data.report import new_report
from cfjax.data.splits import split
from cfjax.data.synthetic import synthetic_shop
from cfjax.data.vocabulary import Vocabulary


class Download(NamedTuple):
    folder_url: str
    train_md5: str
    test_md5: str


_GITHUB = "https://raw.githubusercontent.com"
_LIGHTGCN = f"{_GITHUB}/gusye1234/LightGCN-PyTorch/947ca2b3b1d2d3545b114145710cb06c4e57b3d2/data"
_ULTRAGCN = f"{_GITHUB}/xue-pai/UltraGCN/b220010d62af08bd895963a3d71c7c8e55ee1f56/data"

DOWNLOADS = {
    "gowalla": Download(
        f"{_LIGHTGCN}/gowalla",
        "5eec1eb2edb8dd648377d348b8e136cf",
        "c04e2c4bcd2389f53ed8281816166149",
    ),
    "yelp2018": Download(
        f"{_LIGHTGCN}/yelp2018",
        "1b8b5d22a227e01d6de002c53d32b4c4",
        "0d57d7399862c32152b045ec5d2698e7",
    ),
    "amazon-book": Download(
        f"{_LIGHTGCN}/amazon-book",
        "c916ecac04ca72300a016228258b41ed",
        "30f8ccfea18d25007ba9fb9aba4e174d",
    ),
    "ml-1m": Download(
        f"{_ULTRAGCN}/ml-1m",
        "db93f671bc5d1b1544ce4c29664f6778",
        "5e55bcbb6372ad4c6fafe79989e2f956",
    ),
    "amazon-cds": Download(
        f"{_ULTRAGCN}/amazoncds",
        "411462b2ad7f4b0d2b127d1bd0ed5034",
        "0fae3007a01583395aa65605c4b7fd98",
    ),
    "amazon-electronics": Download(
        f"{_ULTRAGCN}/electronics",
        "8eb4327b8e7d61ef47d3bcaec14d46a7",
        "7d2d1054dba77982fe1b4d5c2d5e7fbe",
    ),
}
BENCHMARKS = ("synthetic", *DOWNLOADS, "lastfm")


@dataclasses.dataclass(frozen=True)
class Benchmark:
    """A fixed split. All its parts have the same ids and shape."""

    name: str
    train: Interactions
    test: Interactions
    valid: Interactions | None = None


def load_benchmark(name_or_folder: str | os.PathLike[str]) -> Benchmark:
    """Loads one of `BENCHMARKS`, or a folder with train.txt, test.txt and perhaps valid.txt.

    A name is a folder under $CFJAX_DATA (by default, the user's cache folder). Missing files are
    downloaded there and verified; files that are present are used as they are.
    """
    if name_or_folder == "synthetic":
        return Benchmark("synthetic", *split(synthetic_shop()))
    folder = _locate(name_or_folder)
    names = ["train.txt", "test.txt"] + ["valid.txt"] * (folder / "valid.txt").exists()
    lists = {folder / name: _read_indices(folder / name) for name in names}
    user_count = 1 + max(int(users.max()) for users, _, _ in lists.values())
    item_count = 1 + max(int(items.max()) for _, _, items in lists.values())
    check_size(user_count, item_count, 0)
    ids = Vocabulary.range(user_count), Vocabulary.range(item_count)
    parts = [
        Interactions.from_indices(
            np.repeat(users, counts),
            items,
            *ids,
            in_order=True,
            report=new_report(str(path)) | {"rows": len(items)},
        )
        for path, (users, counts, items) in lists.items()
    ]
    return Benchmark(Path(os.path.abspath(folder)).name, *parts)  # noqa: PTH100 (keeps a link's name)


def _data_home() -> Path:
    if home := os.environ.get("CFJAX_DATA"):
        return Path(home).expanduser()
    import pooch

    return Path(pooch.os_cache("cfjax"))


def _locate(name_or_folder: str | os.PathLike[str]) -> Path:
    given = Path(name_or_folder).expanduser()
    if name_or_folder not in BENCHMARKS and given.is_dir():
        return given
    folder = _data_home() / given
    if download := DOWNLOADS.get(str(name_or_folder)):
        _fetch(download.folder_url, folder / "train.txt", download.train_md5)
        _fetch(download.folder_url, folder / "test.txt", download.test_md5)
    if folder.is_dir():
        return folder
    if name_or_folder in BENCHMARKS:
        raise InputError(f"{given} has no download. Put its train.txt and test.txt in {folder}.")
    raise InputError(
        f"{str(name_or_folder)!r} is neither a folder with train.txt and test.txt nor a "
        f"benchmark ({', '.join(BENCHMARKS)})."
    )


def _fetch(folder_url: str, path: Path, md5: str) -> None:
    if path.exists():
        return
    import pooch

    url = f"{folder_url}/{path.name}"
    try:
        # pooch moves a download into place only once its checksum is right.
        pooch.retrieve(url, f"md5:{md5}", fname=path.name, path=path.parent)
    except ValueError as error:
        raise InputError(
            f"The download of {url} is corrupt (its checksum is wrong) and was discarded. "
            f"Try again, or put the file at {path}."
        ) from error
    except OSError as error:
        raise InputError(
            f"Could not download {url} to {path.parent} ({type(error).__name__}). Check the "
            "connection, or set CFJAX_DATA to a folder that holds the data or can be written to."
        ) from error


def _read_indices(path: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    layout = "Each line holds a user index and then item indices, all whole numbers from 0 up."
    try:
        with path.open(encoding="utf-8-sig") as file:
            lines = [fields for line in file if (fields := line.split())]
        users = np.array([fields[0] for fields in lines], np.int64)
        items = np.array([item for fields in lines for item in fields[1:]], np.int64)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, OverflowError) as error:
        raise InputError(f"Cannot read {path}: {error}. {layout}") from error
    if not len(items) or min(users.min(), items.min()) < 0:
        raise InputError(f"{path} has {'a negative index' if len(items) else 'no pairs'}. {layout}")
    return users, np.array([len(fields) - 1 for fields in lines]), items
