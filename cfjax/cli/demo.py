"""The tour that `cfjax demo` prints."""

import cfjax
from cfjax.cli.rehearsal import rehearsing
from cfjax.evaluation.backtest.report import name_of, reason_in_words
from cfjax.serving.backtesting import baselines


def show_demo(report: str | None) -> None:
    shop, names = cfjax.data.synthetic_log(), cfjax.data.synthetic_attributes()
    print(
        f"A synthetic shop with trends, sequences and repeats: {len(shop.users):,} customers, "
        f"{len(shop.items):,} products and {shop.events.size:,} purchases.\n"
        "Each model learns from the purchases before a date, and lists 10 products a customer.\n"
        "A backtest then checks the lists against what they bought in the next 14 days.\n",
        flush=True,
    )
    models = [cfjax.Auto(effort="low"), *baselines(repeats=True)]
    folds = 4 if report else 1  # only the report has curves
    with rehearsing():
        result = cfjax.backtest(
            shop, models, folds=folds, repeats=True, names=names, samples=2, progress=False
        )
    print(result)
    for sample in result.samples:
        latest = ", ".join(name_of(item, result.names) for item in sample.history[:2])
        print(f"\nFor customer {sample.user}, who last bought {latest}:")
        for rank, (item, reason) in enumerate([*sample.reasons["Auto"].items()][:5], 1):
            why = reason_in_words(reason, item, sample, result.names)
            hit = " -> bought" * (item in sample.taken)
            print(f"  {rank}. {name_of(item, result.names):<34} {why}{hit}")
    if report:
        result.report(report)
        print(f"\nWrote {report}.")
    print(
        "\nNext, your own log:\n  cfjax backtest orders.csv --out=report.html\n"
        "  cfjax fit orders.csv --out=shop.npz && cfjax recommend shop.npz"
    )
