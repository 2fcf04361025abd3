"""absl flags generated from settings classes."""

from collections.abc import Iterable
from typing import Any

from absl import flags

from cfjax._base.errors import InputError
from cfjax._base.settings import Setting, Settings, describe


class _NumbersParser(flags.ArgumentParser):
    def parse(self, argument: str) -> tuple[float, ...]:
        return tuple(float(part) for part in argument.split(","))


_PARSERS: dict[type, Any] = {
    bool: flags.BooleanParser,
    int: flags.IntegerParser,
    float: flags.FloatParser,
    str: flags.ArgumentParser,
    tuple: _NumbersParser,
}


class _SettingFlag(flags.Flag):
    """It has no default of its own: a flag that is not given changes nothing."""

    def __init__(self, setting: Setting, help: str) -> None:
        parser = _PARSERS[setting.kind]()
        serializer: Any = flags.ArgumentSerializer()
        super().__init__(parser, serializer, setting.name, None, help, boolean=setting.kind is bool)


def define_settings(classes: Iterable[type[Settings]], values: flags.FlagValues) -> None:
    """Defines one flag for each setting of any of the classes."""
    classes = list(classes)
    first: dict[str, Setting] = {}
    owners: dict[str, dict[str, list[str]]] = {}
    for cls in classes:
        for name, setting in describe(cls).items():
            first.setdefault(name, setting)
            owners.setdefault(name, {}).setdefault(setting.description, []).append(cls.__name__)
    for name, setting in first.items():
        if len(classes) > 1:
            help = " ".join(f"[{', '.join(users)}] {text}" for text, users in owners[name].items())
        else:
            help = setting.description + f" Default: {setting.default}." * (
                setting.default is not None
            )
        flags.DEFINE_flag(_SettingFlag(setting, help), values)


def given_settings(cls: type[Settings], values: flags.FlagValues) -> dict[str, Any]:
    """The settings that the command line gave; all must belong to the class."""
    present = (values[name] for name in values if values[name].present)
    given = {flag.name: flag.value for flag in present if isinstance(flag, _SettingFlag)}
    for name in given.keys() - describe(cls).keys():
        raise InputError(f"--{name} is not a setting of {cls.__name__}.")
    return given
