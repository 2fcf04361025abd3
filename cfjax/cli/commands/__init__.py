"""The commands, in the order of the help. Each docstring is its help, and starts with a summary."""

from cfjax.cli.commands import lists, logs, measuring, models
from cfjax.cli.options import Command

COMMANDS: dict[str, Command] = {
    each.run.__name__: each
    for each in (
        measuring.demo,
        logs.info,
        logs.split,
        measuring.backtest,
        models.fit,
        models.update,
        models.forget,
        lists.recommend,
        lists.similar,
        lists.score,
        lists.explain,
        measuring.evaluate,
        models.export,
    )
}
