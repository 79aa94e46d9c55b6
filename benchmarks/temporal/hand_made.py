"""The peer on the bank: LightGBM, on features by someone who knows how each fraud works."""

import lightgbm
import polars as pl
from sklearn.metrics import average_precision_score

_GRID = [(leaves, least) for leaves in (4, 15, 63) for least in (5, 30)]


def features(frames):
    asked = frames["examples"].select("account_id", asof="time").with_row_index("row")
    amount, earlier = pl.col("amount"), pl.col("time") < pl.col("asof")
    paid = asked.join(frames["payments"], on="account_id").filter(earlier).sort("row", "time")
    seconds = pl.col("time").dt.epoch("s")
    of_payments = paid.group_by("row").agg(
        pl.len(),
        amount.mean().alias("mean"),
        amount.max().alias("max"),
        (amount.max() / amount.median()).alias("max over median"),
        (amount.log().max() - amount.log().mean()).alias("log excess"),
        (pl.col("asof").first().dt.epoch("s") - seconds.max()).alias("recency"),
        *(seconds.diff(n).min().alias(f"shortest span of {n + 1}") for n in (1, 2, 3, 5)),
    )
    within_hour = paid.rolling("time", period="1h", group_by="row").agg(pl.len().alias("hour"))
    logins = frames["logins"]
    firsts = logins.group_by("device_id", "account_id").agg(pl.col("time").min())
    own = asked.join(firsts, on="account_id").filter(earlier).select("row", "asof", "device_id")
    users = own.join(logins, on="device_id").filter(earlier).group_by("row", "device_id")
    sharing = users.agg(users=pl.col("account_id").n_unique(), logins=pl.len())
    of_devices = sharing.group_by("row").agg(
        pl.col("users").max(),
        pl.len().alias("devices"),
        (pl.col("logins") / pl.col("users")).sort_by("users").last().alias("logins a user"),
    )
    table = asked.join(frames["accounts"], on="account_id", maintain_order="left")
    table = table.select("row", "age", tenure=(pl.col("asof") - pl.col("opened")).dt.total_days())
    for more in (of_payments, within_hour.group_by("row").agg(pl.col("hour").max()), of_devices):
        table = table.join(more, on="row", how="left", maintain_order="left")
    return table.drop("row").cast(pl.Float64).to_numpy()


def scores(frames, seed):
    """PR-AUC on validation and on test, of the settings that validate best."""
    x, y, split = features(frames), frames["examples"]["fraud"].to_numpy(), frames["examples"]["split"]
    train, val, test = ((x[rows], y[rows]) for rows in (split == n for n in ("train", "val", "test")))

    def fitted(leaves, least):
        options = {"objective": "binary", "learning_rate": 0.03, "verbosity": -1, "seed": seed}
        options |= {"num_leaves": leaves, "min_data_in_leaf": least, "feature_fraction": 0.7}
        stopping = [lightgbm.early_stopping(50, verbose=False)]
        data = lightgbm.Dataset(*train)
        return lightgbm.train(options, data, 2000, [lightgbm.Dataset(*val)], callbacks=stopping)

    def score(model, part):
        return float(average_precision_score(part[1], model.predict(part[0])))

    best = max((fitted(*own) for own in _GRID), key=lambda model: score(model, val))
    return {"val": score(best, val), "test": score(best, test)}
