"""The tour that `cfjax demo` prints."""

import time

import cfjax
from cfjax.data import synthetic_names


def show_demo() -> None:
    shop = cfjax.synthetic_shop()
    names = synthetic_names(len(shop.items))
    train, test = cfjax.split(shop)
    print(
        f"A synthetic shop: {len(shop.users):,} customers, {len(shop.items):,} products and "
        f"{len(shop):,} purchases, a fifth of them held out.\n"
    )
    print(f"{'Model':<12}{'Recall@20':>10}{'NDCG@20':>10}{'Seconds':>10}")
    for model in (cfjax.Popular(), None):
        began = time.perf_counter()
        fitted = cfjax.fit(train, model, progress=False)
        result, seconds = fitted.evaluate(test, progress=False), time.perf_counter() - began
        scores = f"{result['recall@20']:>10.4f}{result['ndcg@20']:>10.4f}"
        print(f"{fitted.model_name:<12}{scores}{seconds:>10.1f}")

    held_out = test.to_frame()
    for user in shop.users.ids[:3]:
        later = set(held_out.item_id[held_out.user_id == user])
        print(f"\nFor customer {user}:")
        for row in fitted.recommend([user], k=4, names=names).itertuples():
            reason = fitted.explain(user, row.item_id, names=names).item_name[0]
            hit = "  (held-out purchase)" if row.item_id in later else ""
            print(f"  {row.rank}. {row.item_name:<34} because of {reason}{hit}")
    print("\nNext, your own log: cfjax fit orders.csv --out=shop.npz && cfjax recommend shop.npz")
