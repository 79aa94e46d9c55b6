"""A node's effects: those of its columns, its neighbours, its groups of edges and their columns."""

import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from gkat.data.preprocessing.inputs import Input, inputs_of, overwritten, relation_of
from gkat.data.preprocessing.untargeted import node_types
from gkat.explain.effects.base import (
    Effect,
    Measured,
    Scale,
    column_effects,
    ordinary,
    present,
    sampled,
    slots_of,
    untried,
)
from gkat.loaders.live import LiveGraph
from gkat.loaders.live_store import EdgeList
from gkat.models.ensemble import Ensemble
from gkat.runs.search import measure_singly

_BUDGET, _SLOW = 40, 3  # measurements, and by how much they are fewer where each is of all nodes
_DRAWN, _AUDITIONED, _MOST_GROUPS = 8192, 7, 6
_MEANING = (
    "A neighbour is replaced by an ordinary one of its type, and a column by ordinary values."
)


def of_node(model: Ensemble, graph: LiveGraph, row: int, scale: Scale) -> Measured:
    node, local = graph.places[[row]], model.members[0].is_local(graph)

    def measure(changed: LiveGraph) -> float:
        return float(scale(model.predict_at(changed, node).means)[0])

    value, budget = measure(graph), _BUDGET if local else _BUDGET // _SLOW
    around = _Around(graph.trial(), row, value, measure)
    each = (
        around.neighbours(budget, scale),
        around.columns(budget),
        around.edge_columns(budget // 2),
    )
    effects = [effect for own, _ in each for effect in own]
    return Measured(value, effects, [_MEANING, *(remark for _, own in each for remark in own)])


class _Around:
    """Here an edge has this node as its target, and `outgoing` ones are turned round."""

    def __init__(
        self, graph: LiveGraph, row: int, value: float, measure: Callable[[LiveGraph], float]
    ) -> None:
        self.graph, self.node, self.value, self.measure = graph, graph.places[row], value, measure
        task, store, self.rows = graph.task, graph.store, np.argsort(graph.places)
        types, self.type_names = node_types(task.data, task.encoder.untargeted)
        self.types, self.inputs = types[self.rows], inputs_of(task.encoder, sys.maxsize)
        sides = range(len(store.sides))
        own = [store.edges(store.sides[i].entries(np.array([self.node]))[1], i) for i in sides]
        self.edges, self.groups = self._grouped(own)
        count, rng = len(store.sides[0].roads.col), np.random.default_rng(0)
        drawn = store.edges(
            rng.permutation(count) if count <= _DRAWN else rng.integers(count, size=_DRAWN)
        )
        self.usual, self.usual_groups = self._grouped([drawn] * len(sides))

    def _grouped(self, sides: list[EdgeList]) -> tuple[EdgeList, np.ndarray]:
        """Those that lead to a node of this type from another, and for each its [direction, the
        other's type, relation]."""
        turned = [own._replace(pairs=own.pairs[:: 1 - 2 * i]) for i, own in enumerate(sides)]
        edges = EdgeList.joined(turned)
        outgoing = np.arange(len(sides)).repeat([own.pairs.shape[1] for own in sides])
        relation, self.relations = relation_of(self.graph.task.encoder, edges.attr, len(outgoing))
        other, own = edges.pairs
        groups = np.column_stack([outgoing, self.types[other], relation])
        kept = (self.types[own] == self.types[self.node]) & (other != own)
        kept &= self.graph.task.data.directed | (outgoing == 0)
        return edges.take(np.flatnonzero(kept)), groups[kept]

    def neighbours(self, budget: int, scale: Scale) -> tuple[list[Effect], list[str]]:
        nodes, first = np.unique(self.edges.pairs[0], return_index=True)
        keys, group = np.unique(self.groups[first], axis=0, return_inverse=True)
        labels = dict(zip(nodes.tolist(), scale.labels(self.graph.known, nodes), strict=True))
        # Those that are alike are tried together, so that they do not cancel.
        members = [
            sorted(nodes[group == i].tolist(), key=lambda n: labels[n] or "")
            for i in range(len(keys))
        ]
        each = enumerate(zip(keys, members, strict=True))
        pools = [
            self._stand_ins(key, own[0], _AUDITIONED if i < _MOST_GROUPS else 1)
            for i, (key, own) in each
        ]
        pool_of = {node: pool for own, pool in zip(members, pools, strict=True) for node in own}

        def effect(some: list[int]) -> float:
            return self.value - self.measure(self._replaced(some, pool_of[some[0]]))

        found = measure_singly(members, lambda sets: list(map(effect, sets)), budget)
        effects = [
            Effect(
                self._name(n),
                "neighbour",
                size,
                self.type_names[self.types[n]],
                labels[n],
                self._name(pool_of[n][0]) if len(pool_of[n]) else None,
                int(self.rows[n]),
            )
            for n, size in found.items()
        ]
        for key, own in (
            list(zip(keys, members, strict=True))[:_MOST_GROUPS] if len(keys) > 1 else ()
        ):
            if len(own) > 1:
                effects.append(Effect(self._group_name(key, keys, len(own)), "edges", effect(own)))
        return effects, untried(len(nodes) - len(found), "neighbour")

    def columns(self, budget: int) -> tuple[list[Effect], list[str]]:
        data, node, own_type = self.graph.task.encoded, np.array([self.node]), self.types[self.node]
        inputs = [
            own
            for own in self.inputs
            if own.table == "node" and own.node_type in (None, self.type_names[own_type])
        ]
        inputs = present(inputs, data.x[node])
        usual = ordinary(data.x[sampled(np.flatnonzero(self.types == own_type))], inputs)

        def measure(some: list[Input], slots: np.ndarray, draw: Any) -> float:
            changed = replace(data, x=overwritten(data.x, node, slots, usual[[draw]][:, slots]))
            if len(rare := slots_of(some, "rare")):
                changed = replace(
                    changed, rare=overwritten(data.rare, node, rare, np.zeros((1, len(rare))))
                )
            return self.measure(self.graph.with_inputs(changed, node))

        return column_effects(inputs, usual, self.value, measure, budget)

    def edge_columns(self, budget: int) -> tuple[list[Effect], list[str]]:
        """On all its edges at once, each with the ordinary values of its group."""
        inputs = [own for own in self.inputs if own.table == "edge"]
        width = self.graph.task.encoder.edge_width
        if self.edges.weight is not None:
            inputs.append(Input("weight", "edge", range(width, width + 1)))
        if not (inputs and len(self.groups)):
            return [], []
        keys, group = np.unique(self.groups, axis=0, return_inverse=True)
        own, sample = _side_by_side(self.edges), _side_by_side(self.usual)
        alike = (np.flatnonzero((self.usual_groups == key).all(axis=1)) for key in keys)
        usual = np.stack(
            [ordinary(sample[sampled(rows)], inputs, fewest=1) for rows in alike], axis=1
        )

        def measure(_: list[Input], slots: np.ndarray, draw: Any) -> float:
            values = overwritten(own, np.arange(len(own)), slots, usual[draw, group][:, slots])
            weight = None if self.edges.weight is None else values[:, width]
            changed = EdgeList(self.edges.pairs, weight, values[:, :width] if width else None)
            added = self._as_stored(changed, self.groups[:, 0])
            return self.measure(self.graph.with_edges(added.pairs[:, :0], added))

        return column_effects(inputs, usual, self.value, measure, budget)

    def _stand_ins(self, key: np.ndarray, tried: int, auditioned: int) -> np.ndarray:
        """Nodes at the other end of such edges. The first are those whose effect in place of this
        neighbour is the most middling."""
        pool = self.usual.pairs[0, (self.usual_groups == key).all(axis=1)]
        pool = pool[np.sort(np.unique(pool, return_index=True)[1])]
        pool = pool[~np.isin(pool, [self.node, *self.edges.pairs[0]])]
        if len(few := pool[:auditioned]) > 2:
            order = np.argsort([self.measure(self._replaced([tried], own)) for own in few[:, None]])
            pool[: len(few)] = few[
                order[np.abs(np.arange(len(few)) - len(few) // 2).argsort(kind="stable")]
            ]
        return pool

    def _replaced(self, nodes: list[int], pool: np.ndarray) -> LiveGraph:
        """The edges keep their columns. Where stand-ins run out, they are removed."""
        rows = np.flatnonzero(np.isin(self.edges.pairs[0], nodes))
        old, outgoing = self.edges.take(rows), self.groups[rows, 0]
        place = np.unique(old.pairs[0], return_inverse=True)[1]
        new = old.take(kept := np.flatnonzero(place < len(pool)))
        new = new._replace(pairs=np.stack([pool[place[kept]], new.pairs[1]]))
        return self.graph.with_edges(
            self._as_stored(old, outgoing).pairs, self._as_stored(new, outgoing[kept])
        )

    def _as_stored(self, edges: EdgeList, outgoing: np.ndarray) -> EdgeList:
        if self.graph.task.data.directed:
            return edges._replace(pairs=np.where(outgoing, edges.pairs[::-1], edges.pairs))
        return EdgeList.joined([edges, edges._replace(pairs=edges.pairs[::-1])])

    def _name(self, node: int) -> str:
        return str(self.graph.task.data.keys[int(self.rows[node])])

    def _group_name(self, key: np.ndarray, keys: np.ndarray, size: int) -> str:
        """By what tells it from the others."""
        (outgoing, other, relation), varies = key, np.ptp(keys, axis=0) > 0

        way = ("incoming ", "outgoing ")[outgoing] if varies[0] else ""
        if varies[1]:
            return f"all {size:,} {way}edges with {self.type_names[other]}"
        kind = f"{self.relations[relation]} " if varies[2] else ""
        return f"all {size:,} {way}{kind}edges"


def _side_by_side(edges: EdgeList) -> np.ndarray:
    return np.column_stack([own for own in (edges.attr, edges.weight) if own is not None])
