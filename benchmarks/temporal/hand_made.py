"""LightGBM on hand-made features: those of someone who knows how each fraud works, or racing."""

import lightgbm
import polars as pl

_GRID = [(leaves, least) for leaves in (4, 15, 63) for least in (5, 30)]


def of_bank(frames):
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


def of_drivers(frames):
    """Form over the latest races, the team's, the standings, and age."""
    asked = frames["examples"].select("driverId", asof="date").with_row_index("row")
    dates, earlier = frames["races"].select("raceId", "date"), pl.col("date") < pl.col("asof")

    def history(name, among=asked, key="driverId"):
        rows = among.join(frames[name].join(dates, on="raceId"), on=key).filter(earlier)
        return rows.sort("row", "date").group_by("row", maintain_order=True)

    def means(columns, sizes):
        return [c.tail(n).mean().alias(f"{k} {n}") for k, c in columns.items() for n in sizes]

    form = {name: pl.col(name) for name in ("positionOrder", "grid", "points")}
    form["finished"] = pl.col("statusId") == 1
    rested = (pl.col("asof") - pl.col("date")).last().dt.total_days().alias("rested")
    last = pl.col("asof", "constructorId").last()
    own = history("results").agg(pl.len(), rested, last, *means(form, (1, 3, 10, 30)))
    teams = history("results", own.select("row", "asof", "constructorId"), "constructorId")
    parts = [
        own.drop("asof", "constructorId"),
        teams.agg(means({f"team {k}": c for k, c in form.items()}, (2, 6, 20))),
        history("qualifying").agg(means({"qualified": pl.col("position")}, (1, 3, 10))),
        history("driver_standings").agg(pl.col("points", "position", "wins").last()),
    ]
    table = asked.join(frames["drivers"], on="driverId", maintain_order="left")
    age = (pl.col("asof") - pl.col("dob")).dt.total_days()
    table = table.select("row", age=age, month=pl.col("asof").dt.month())
    for more in parts:
        table = table.join(more, on="row", how="left", maintain_order="left")
    return table.drop("row").cast(pl.Float64).to_numpy()


def predictions(x, y, split, objective, merit, seed):
    """For every row, by the settings with the highest `merit(y, predicted)` on validation."""
    train, val = ((x[split == name], y[split == name]) for name in ("train", "val"))

    def fitted(leaves, least):
        options = {"objective": objective, "learning_rate": 0.03, "verbosity": -1, "seed": seed}
        options |= {"num_leaves": leaves, "min_data_in_leaf": least, "feature_fraction": 0.7}
        stopping = [lightgbm.early_stopping(50, verbose=False)]
        data = lightgbm.Dataset(*train)
        return lightgbm.train(options, data, 2000, [lightgbm.Dataset(*val)], callbacks=stopping)

    each = (fitted(*own) for own in _GRID)
    return max(each, key=lambda model: merit(val[1], model.predict(val[0]))).predict(x)
