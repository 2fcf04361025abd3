"""The models that a launcher is asked for: `--models`, `--preset`, and their settings as flags."""

import sys
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from absl import flags

from cfjax import InputError, Model
from cfjax.cli.flags import define_settings, no_such_setting, settings_for_each
from cfjax.models import NAMES, built_in, model_class
from experiments import presets
from experiments.launch import launch


class Choice(NamedTuple):
    """One entry of `--models`, with those of the command line's settings that it has."""

    label: str
    kind: type[Model]
    preset: str
    changes: dict[str, Any]

    @property
    def is_built_in(self) -> bool:
        """Presets and published figures are not for another class of the same name."""
        return built_in(self.kind.__name__) is self.kind

    def model(self, data: str = "") -> Model:
        """Its settings for the data set of this name."""
        if self.is_built_in:
            return presets.model(self.kind.__name__, self.preset, data).replace(**self.changes)
        if self.preset not in ("fast", "paper"):
            raise InputError(f"{self.label} has no preset {self.preset!r}. Choose fast or paper.")
        return (self.kind() if self.preset == "fast" else self.kind.paper()).replace(**self.changes)


def _parsed(label: str, others: Mapping[str, type[Model]]) -> tuple[type[Model], str]:
    """The class and preset of `name`, `module:Class`, or either followed by `:preset`."""
    name, _, preset = label.rpartition(":")
    if not (preset.islower() and (":" in name or built_in(name))):
        name, preset = label, ""
    return others.get(name) or model_class(name), preset


def _define_models(values: flags.FlagValues, default: str) -> None:
    about = f"Each is all, {', '.join(NAMES)} or package.module:Class; `:preset` may follow."
    flags.DEFINE_list("models", default, about, values)
    flags.DEFINE_alias("model", "models", values)


def _labels(default: str) -> list[str]:
    values = flags.FlagValues()
    _define_models(values, default)
    values(sys.argv, known_only=True)
    if not values.models:
        raise InputError("Name at least one model in --models.")
    named = (NAMES if label == "all" else [label] for label in values.models)
    return list(dict.fromkeys(label for labels in named for label in labels))


def launch_models(
    main: Callable[[list[Choice]], None],
    default: str,
    others: Mapping[str, type[Model]] | None = None,
) -> None:
    """Runs `main` on the chosen models, having checked them all. `others` are further names."""
    parsed: dict[str, tuple[type[Model], str]] = {}

    def define() -> None:
        parsed.update({label: _parsed(label, others or {}) for label in _labels(default)})
        classes = [kind for kind, _ in parsed.values()]
        _define_models(flags.FLAGS, default)
        flags.DEFINE_string("preset", "fast", "fast, paper, or a variant (docs/experiments.md).")
        define_settings(classes, flags.FLAGS)
        unknown = [word for word in flags.FLAGS(sys.argv, known_only=True) if word.startswith("--")]
        if unknown and "--help" not in unknown:
            raise no_such_setting(unknown[0].partition("=")[0], classes)
        flags.FLAGS.unparse_flags()

    def run() -> None:
        changes = settings_for_each([kind for kind, _ in parsed.values()], flags.FLAGS)
        choices = [
            Choice(label, kind, preset or flags.FLAGS.preset, own)
            for (label, (kind, preset)), own in zip(parsed.items(), changes, strict=True)
        ]
        for choice in choices:
            choice.model()
        main(choices)

    launch(run, define)
