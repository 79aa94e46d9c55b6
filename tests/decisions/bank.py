"""Accounts that pay shops and use devices. An account that shares a device is a fraud."""

from dataclasses import dataclass

import numpy as np
import polars as pl

import gkat

QUICK = {"channels": 8, "heads": 2, "passes": 2, "rounds": 15, "forest": 0, "dropout": 0.0}
QUICK |= {"weight_decay": 0.0, "input_dropout": 0.0, "norm": False, "consistency": 0.0}
"""With the number of layers, these leave few candidates to try."""


@dataclass(frozen=True)
class Bank:
    nodes: dict
    edges: dict

    @staticmethod
    def of(size, seed=0):
        rng, number, shops = np.random.default_rng(seed), np.arange(size), size // 6
        fraud = number % 4 == 0
        device = np.where(fraud, number // 20 * 20, number)
        payer = number.repeat(4)
        nodes = {
            "accounts": {
                "id": _named("a", number),
                "age": rng.integers(18, 80, size),
                "status": np.where(fraud, "fraud", "honest"),
            },
            "shops": {"id": _named("s", range(shops)), "trade": np.resize(["food", "fuel"], shops)},
            "devices": {
                "id": _named("d", np.unique(device)),
                "kind": rng.choice(["pc", "phone"], len(set(device))),
            },
        }
        edges = {
            "pays": {
                "account": _named("a", payer),
                "shop": _named("s", rng.integers(shops, size=len(payer))),
                "amount": rng.lognormal(size=len(payer)).round(2),
                "weight": rng.integers(1, 4, len(payer)),
            },
            "uses": {"account": _named("a", number), "device": _named("d", device)},
        }
        return Bank(*({name: pl.DataFrame(own) for name, own in t.items()} for t in (nodes, edges)))

    def newcomers(self):
        """Their ids sort among the others'. Some payments repeat a pair, old or new."""
        nodes = {
            "accounts": pl.DataFrame({"id": ["a1x", "b"], "age": [30, 44]}),
            "devices": pl.DataFrame({"id": ["d-new"], "kind": ["pc"]}),
        }
        pays = {"account": ["a1x", "a1x", "b", "b", "a2"], "shop": ["s1", "s2", "s3", "s3", "s9"]}
        pays = pl.DataFrame(pays | {"amount": [1.0, 9.0, 2.0, 5.0, 0.1], "weight": [1, 2, 3, 1, 2]})
        again = self.edges["pays"].head(2).with_columns(amount=pl.lit(7.5))
        uses = pl.DataFrame({"account": ["a1x", "b", "b"], "device": ["d-new", "d-new", "d0"]})
        return Bank(nodes, {"pays": pl.concat([pays, again]), "uses": uses})

    def __add__(self, other):
        def joined(own, more):
            return {
                n: pl.concat([t, more.get(n, t.clear())], how="diagonal") for n, t in own.items()
            }

        return Bank(joined(self.nodes, other.nodes), joined(self.edges, other.edges))

    def read(self, **options):
        return gkat.read(nodes=self.nodes, edges=self.edges, **options)

    def write(self):
        """Into the working folder. Returns the flags that name the files."""
        for name, table in (self.nodes | self.edges).items():
            table.write_csv(f"{name}.csv")
        tables = [*(("--nodes", n) for n in self.nodes), *(("--edges", n) for n in self.edges)]
        return [word for flag, name in tables for word in (flag, f"{name}.csv")]


def _named(letter, numbers):
    return [f"{letter}{number}" for number in numbers]
