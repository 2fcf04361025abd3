import io

import pandas as pd
import pytest

from cfjax.cli import main


@pytest.fixture(scope="session")
def files(tmp_path_factory, shop):
    folder = tmp_path_factory.mktemp("shop")
    for name, part in zip(("train.csv", "test.csv"), shop, strict=True):
        part.to_frame().to_csv(folder / name, index=False)
    rows = (f"i{n},Thing {n},{'abc'[n % 3]}\n" for n in range(120))
    (folder / "items.csv").write_text("item_id,name,shelf\n" + "".join(rows))
    (folder / "pairs.csv").write_text("user,item\nu2,i5\nu1,i7\nu2,i5\nu2,i3\n")
    (folder / "ids.csv").write_text("u1\n")
    (folder / "link.csv").symlink_to("ids.csv")
    (folder / "flags").write_text("--k=3\n")
    (folder / "parts").mkdir()
    fit = ["fit", f"{folder}/train.csv", "--model=itemknn", f"--items={folder}/items.csv"]
    main([*fit, f"--out={folder}/model.npz"])
    return folder


@pytest.fixture(scope="session")
def auto(files):
    settings = ["--effort=low", "--holdout=last", "--nouse_order"]
    main(["fit", f"{files}/train.csv", f"--out={files}/auto.npz", *settings])
    return files / "auto.npz"


@pytest.fixture
def run(files, capsys, monkeypatch):
    """Runs a command line in the folder of `files`, and gives its standard output."""
    monkeypatch.chdir(files)

    def command(line, *more):
        capsys.readouterr()
        main([*line.split(), *more])
        return capsys.readouterr().out

    return command


@pytest.fixture
def table(run):
    return lambda *line: pd.read_csv(io.StringIO(run(*line)))
