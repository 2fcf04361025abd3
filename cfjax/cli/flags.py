"""absl flags generated from settings classes."""

from collections.abc import Iterable, Sequence
from typing import Any

from absl import flags

from cfjax._base.errors import InputError
from cfjax._base.settings import Setting, Settings, describe

_PARSERS: dict[type, Any] = {
    bool: flags.BooleanParser().parse,
    int: int,
    float: float,
    str: str,
    tuple: lambda text: tuple(float(part) for part in text.split(",")),
}


def parse_setting(setting: Setting, text: str) -> Any:
    """A setting's value from its text, checked. An optional setting also takes `none`."""
    if setting.optional and text.lower() == "none":
        return None
    try:
        value = _PARSERS.get(setting.kind, str)(text)
    except ValueError:
        value = text  # the check says what it should be
    return setting.checked(value)


class _SettingFlag(flags.Flag):
    """It keeps its text, since two classes may read it differently, and it has no default."""

    def __init__(self, name: str, setting: Setting, help: str) -> None:
        text: Any = (flags.ArgumentParser(), flags.ArgumentSerializer())
        super().__init__(text[0], text[1], name, None, help, boolean=setting.kind is bool)
        self.setting, self.is_on = setting.name, setting.default is True


def define_settings(classes: Iterable[type[Settings]], values: flags.FlagValues) -> None:
    """Defines one flag for each setting of any of the classes.

    Call it after the other flags are defined: a setting `k` is `--model.k` where `--k` is taken.
    """
    classes = list(dict.fromkeys(classes))
    first: dict[str, Setting] = {}
    owners: dict[str, dict[str, list[str]]] = {}
    for cls in classes:
        for name, setting in describe(cls).items():
            if setting.is_plain:
                first.setdefault(name, setting)
                owners.setdefault(name, {}).setdefault(setting.description, []).append(cls.__name__)
    for name, setting in first.items():
        if len(classes) > 1:
            help = " ".join(f"[{', '.join(users)}] {text}" for text, users in owners[name].items())
        else:
            help = setting.description + f" Default: {setting.default}." * (
                setting.default is not None
            )
        spelled = f"model.{name}" if name in values else name
        flags.DEFINE_flag(_SettingFlag(spelled, setting, help), values)


def settings_for_each(
    classes: Sequence[type[Settings]], values: flags.FlagValues
) -> list[dict[str, Any]]:
    """For each class, those of the command line's settings that it has. Each must have a taker."""
    present = (values[name] for name in values if values[name].present)
    given = {flag.setting: str(flag.value) for flag in present if isinstance(flag, _SettingFlag)}
    known = [describe(cls) for cls in classes]
    for name in set(given).difference(*known):
        raise no_such_setting(f"--{name}", classes)
    return [
        {name: parse_setting(own[name], text) for name, text in given.items() if name in own}
        for own in known
    ]


def given_settings(cls: type[Settings], values: flags.FlagValues) -> dict[str, Any]:
    """The settings that the command line gave; all must belong to the class."""
    return settings_for_each([cls], values)[0]


def no_such_setting(name: str, classes: Iterable[type[Settings]]) -> InputError:
    owners = " or ".join(dict.fromkeys(cls.__name__ for cls in classes))
    return InputError(f"{name} is not a setting of {owners}. --help lists the flags and settings.")
