"""Where random walks go: `Σ_t coefficient_t · Pr[X_t = i]` for each start, exact or sampled."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray
from scipy.sparse import csr_array

from gkat.ops.compiler import compiled, inlined
from gkat.ops.pool import run
from gkat.ops.runtime import threads_for


class Sampling(NamedTuple):
    steps: int
    stop: float
    walks: int  # 0 for the exact expectation
    spread: bool
    seed: int


class Visits(NamedTuple):
    counts: ndarray  # [starts] nodes reached
    nodes: ndarray  # [Z]
    values: ndarray  # [Z, C]


def visits(
    adjacency: csr_array,
    starts: ndarray,
    names: ndarray,
    coefficients: ndarray,
    sampling: Sampling,
    most: int,
) -> Visits | None:
    """Walk from each start, along the rows of an adjacency with sorted, positive entries.

    A start's random numbers depend on the seed and on its entry of `names`, and on nothing else:
    neither on threads nor on the other graphs of a batch.

    Args:
        coefficients: [steps + 1, C], the worth of a visit at each step, for C sums at once.
        most: Give up, and return None, on passing this many entries.
    """
    ptr, col = adjacency.indptr.astype(np.int64), adjacency.indices.astype(np.int64)
    graph = ptr, col, *_chances(ptr, adjacency.data.astype(np.float64))
    settings = np.array(coefficients, np.float64, order="C"), *sampling, most
    threads = threads_for(len(starts) * sampling.steps * (sampling.walks or 64) * 256)
    tasks = [(*graph, part, names, *settings) for part in np.array_split(starts, threads)]
    found = Visits(*map(np.concatenate, zip(*run(_walk, tasks, threads), strict=True)))
    return found if len(found.nodes) <= most else None


def visits_plain(adjacency: csr_array, coefficients: ndarray, stop: float) -> list[csr_array]:
    """The twin of exact `visits` from every node: one sparse matrix for each of the C sums."""
    degree = adjacency.sum(1)
    step = csr_array(adjacency.multiply((1 - stop) / np.where(degree > 0, degree, 1)[:, None]))
    everyone = np.arange(len(degree))
    powers = [csr_array((np.ones(len(degree)), (everyone, everyone)), adjacency.shape)]
    for _ in coefficients[1:]:
        powers.append(powers[-1] @ step)
    return [sum(f * power for f, power in zip(c, powers, strict=True)) for c in coefficients.T]


@compiled("UniTuple(f8[::1], 2)(i8[::1], f8[::1])", allocates=True)
def _chances(ptr: ndarray, weight: ndarray) -> tuple[ndarray, ndarray]:
    """The rows of P, and their running sums. Each row is summed alone, to round alike anywhere."""
    chance, running = np.empty(len(weight)), np.empty(len(weight))
    for u in range(len(ptr) - 1):
        degree = 0.0
        for p in range(ptr[u], ptr[u + 1]):
            degree += weight[p]
            running[p] = degree
        for p in range(ptr[u], ptr[u + 1]):
            chance[p] = weight[p] / degree
            running[p] /= degree
    return chance, running


@inlined
def _hash(state: np.uint64, value: int) -> np.uint64:
    """One round of SplitMix64."""
    x = state + np.uint64(value + 1) * np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


@inlined
def _pick(running: ndarray, low: int, high: int, position: float) -> int:
    """The entry of `low:high` whose share of the row covers this position in [0, 1)."""
    guess = min(low + int(position * (high - low)), high - 1)  # right if the weights are equal
    if running[guess] > position and (guess == low or running[guess - 1] <= position):
        return guess
    high -= 1
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if running[middle] > position else (middle + 1, high)
    return low


@compiled(
    "Tuple((i8[::1], i8[::1], f8[:, ::1]))(i8[::1], i8[::1], f8[::1], f8[::1], i8[::1], i8[::1], "
    "f8[:, ::1], i8, f8, i8, b1, i8, i8)",
    allocates=True,
)
def _walk(
    ptr: ndarray,
    col: ndarray,
    chance: ndarray,
    running: ndarray,
    starts: ndarray,
    names: ndarray,
    coefficients: ndarray,
    steps: int,
    stop: float,
    walks: int,
    spread: bool,
    seed: int,
    most: int,
) -> tuple[ndarray, ndarray, ndarray]:
    size, width = len(ptr) - 1, coefficients.shape[1]
    room = min(size, 1 + walks * steps) if walks else size
    # The nodes that one start has reached, each with its walkers (or probability) at each step.
    reached, mass = np.empty(room, np.int64), np.zeros((room, steps + 1))
    place = np.zeros(size, np.int32)  # 1 + a node's place in `reached`
    counts, used = np.zeros(len(starts), np.int64), 0
    nodes, values = np.empty(1024, np.int64), np.empty((1024, width))

    for number, start in enumerate(starts):
        reached[0], place[start], mass[0, 0], count = start, 1, max(walks, 1), 1
        stream = _hash(_hash(np.uint64(0), seed), names[start])
        draws = 0
        for t in range(steps):
            for s in range(count):
                here, low, high = mass[s, t], ptr[reached[s]], ptr[reached[s] + 1]
                if here == 0 or low == high:
                    continue
                uniform = 0.0
                for move in range(int(here) if walks else high - low):
                    if walks:
                        # Spread walkers share one draw, and stand at equal distances from it.
                        if move == 0 or not spread:
                            uniform = float(_hash(stream, draws) >> np.uint64(11)) * 2.0**-53
                            draws += 1
                        position = (move + uniform) / here if spread else uniform
                        if position >= 1 - stop:
                            continue
                        target, moved = col[_pick(running, low, high, position / (1 - stop))], 1.0
                    else:
                        target, moved = col[low + move], here * (1 - stop) * chance[low + move]
                    if place[target] == 0:
                        reached[count] = target
                        count += 1
                        place[target] = count
                    mass[place[target] - 1, t + 1] += moved

        if used + count > len(nodes):
            old_nodes, old_values, grown = nodes, values, 2 * (used + count)
            nodes, values = np.empty(grown, np.int64), np.empty((grown, width))
            for p in range(used):
                nodes[p] = old_nodes[p]
                for c in range(width):
                    values[p, c] = old_values[p, c]
        for s in range(count):
            nodes[used] = reached[s]
            for c in range(width):
                worth = 0.0
                for t in range(steps + 1):
                    worth += coefficients[t, c] * mass[s, t]
                values[used, c] = worth / max(walks, 1)
            used += 1
            counts[number] += 1
            place[reached[s]] = 0
            for t in range(steps + 1):
                mass[s, t] = 0
        if used > most:
            break
    return counts, nodes[:used], values[:used]
