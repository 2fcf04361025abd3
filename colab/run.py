"""Runs notebooks, each in a new kernel. Their own cells assert what their text claims.

    python colab/run.py [--save] [--wheel=FILE] [NOTEBOOK ...]

--save stores the outputs. --wheel puts a wheel where the first cell finds it, as an upload would.
"""

import os
import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nbclient
import nbformat
from absl import app, flags
from traitlets.config import Config

_SAVE = flags.DEFINE_boolean("save", False, "Store the outputs in the notebooks.")
_WHEEL = flags.DEFINE_string("wheel", None, "A wheel for the first cell to install.")


def run(path: Path) -> None:
    notebook = nbformat.read(path, as_version=4)
    with tempfile.TemporaryDirectory() as folder:
        if _WHEEL.value:
            shutil.copy(_WHEEL.value, folder)
        # Local sockets need no port, where the system has them.
        local = {"transport": "ipc", "ip": f"{folder}/kernel"} if os.name == "posix" else {}
        config = Config({"KernelManager": local})
        nbclient.execute(
            notebook, folder, config=config, record_timing=False, coalesce_streams=True
        )
    if _SAVE.value:
        del notebook.metadata["language_info"]
        nbformat.write(notebook, path)
    print(f"Ran {path.name}.", file=sys.stderr)


def main(words: list[str]) -> None:
    paths = list(map(Path, words[1:])) or sorted(Path(__file__).parent.glob("*.ipynb"))
    if _WHEEL.value:  # one install at a time
        run(paths.pop(0))
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(run, paths))


if __name__ == "__main__":
    app.run(main)
