"""The kinds of flag, and the checks that every command line passes before any work."""

import csv
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from absl import flags

from cfjax._base.errors import InputError
from cfjax._base.files import check_writable

Values = flags.FlagValues
Words = Sequence[str]


class Text(flags.Flag):
    """A flag with one value. Its subclasses say what the value is."""

    def __init__(self, name: str, help: str, default: str | None = None) -> None:
        serializer: Any = flags.ArgumentSerializer()
        super().__init__(flags.ArgumentParser(), serializer, name, default, help)

    def _parse(self, argument: Any) -> str:
        return as_typed(argument)


class File(Text):
    def _parse(self, argument: Any) -> str:
        return argument  # as the file system spells it


class Input(File):
    """Names a file that the command reads."""


class Output(File):
    """Names a file that the command writes."""


class Many(flags.MultiFlag):
    """Values separated by commas. It may be given again, and then they add up."""

    def __init__(self, name: str, help: str, default: str | None = None) -> None:
        serializer: Any = flags.ArgumentSerializer()
        super().__init__(flags.ArgumentParser(), serializer, name, default, help)
        self.help = help  # without absl's note on repeating it

    def listed(self) -> list[str] | None:
        if self.value is None:
            return None
        return [each for text in self.value for each in self._split(text)]

    def _split(self, text: str) -> list[str]:
        """A value that holds a comma goes in double quotes, as in CSV."""
        rows = csv.reader(as_typed(text).splitlines(keepends=True), skipinitialspace=True)
        if not (found := [each for row in rows for each in row if each]):
            raise InputError(f"--{self.name} is empty. Give it a value, or leave it out.")
        return found


class Ids(Many):
    """As `Many`, or @FILE with one id a line."""

    def __init__(self, name: str, help: str) -> None:
        super().__init__(name, f"{help}: ids separated by commas, or @FILE with one a line.")

    def files(self) -> list[str]:
        return [text[1:] for text in self.value or () if text.startswith("@")]

    def _split(self, text: str) -> list[str]:
        if not text.startswith("@"):
            return super()._split(text)
        from cfjax.data.reading.text import read_text

        lines = read_text(text[1:]).split("\n")
        return [line.strip() for line in lines if line.strip()]


def define(values: Values, kind: type[Text | Many], **helps: str) -> None:
    for name, help in helps.items():
        flags.DEFINE_flag(kind(name, help), values)


def listed(values: Values, name: str) -> Any:
    """What a `Many` flag holds, or None if it was not given."""
    flag: Any = values[name]
    return flag.listed()


def as_typed(text: str) -> str:
    """In an ASCII locale, Python leaves a command line's UTF-8 undecoded."""
    return text.encode(errors="surrogateescape").decode(errors="replace")


def check_given(values: Values, arguments: Words) -> None:
    """Refuses what would be passed over in silence: an empty value, or one given twice."""
    if not all(argument.strip() for argument in arguments):
        raise InputError("A file's name is empty.")
    for flag in (values[name] for name in values if values[name].present):
        given: Any = flag.value if isinstance(flag, Many) else [flag.value]
        empty = ("", "@") if isinstance(flag, Ids) else ("",)
        if any(isinstance(each, str) and each.strip() in empty for each in given):
            raise InputError(f"--{flag.name} is empty. Give it a value, or leave it out.")
        if flag.present > len(given):
            raise InputError(f"--{flag.name} is given more than once, but takes one value.")


def check_outputs(values: Values, files: list[tuple[str, str]], renewed: str | None) -> None:
    """Every file to write can be written, and is no other file that the command uses.

    Only the argument or flag `renewed`, an earlier model, may be replaced by --out.
    """
    used = [*files, *_inputs(values)]
    for flag in (values[name] for name in values):
        if isinstance(flag, Output) and flag.present:
            path = check_writable(str(flag.value))
            for name, other in used:
                if (flag.name, name) != ("out", renewed) and _touches(path, other):
                    raise InputError(
                        f"--{flag.name}={path} would overwrite {other}, which this command uses."
                    )
            used.append((flag.name, str(path)))


def flag_files(words: Words) -> list[tuple[str, str]]:
    """The files that absl's --flagfile reads."""
    found = re.findall(r"\0--?flagfile[=\0]([^\0]+)", "\0".join(["", *words]))
    return [("flagfile", file) for file in found]


def _inputs(values: Values) -> Iterator[tuple[str, str]]:
    for name in values:
        flag = values[name]
        if isinstance(flag, Ids):
            yield from ((name, file) for file in flag.files())
        elif isinstance(flag, Input) and flag.present:
            yield name, str(flag.value)


def _touches(path: Path, other: str) -> bool:
    """Whether a path is the other, by any name, or would be read as a part of that folder."""
    source = Path(other).expanduser().resolve()
    if path.exists() and not path.is_file():  # a terminal or a pipe holds nothing to lose
        return False
    same = path.exists() and source.exists() and path.samefile(source)
    return same or path.resolve().is_relative_to(source)
