"""Where random walks go: `Σ_t coefficient_t · Pr[X_t = i]` for each start, exact or sampled."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray
from scipy.sparse import csr_array

from gkat.ops.compiler import compiled, inlined
from gkat.ops.pool import run
from gkat.ops.runtime import by_rows, threads_for
from gkat.ops.vector import at, place_of, prefetch

_BLOCK = 1 << 20  # entries of exact walks
ROADS = "Tuple((i8[::1], i4[::1], f8[::1], f8[::1]))"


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


class Roads(NamedTuple):
    """The rows of P, sorted. Where `running` is empty too, a row's entries are equally likely."""

    ptr: ndarray
    col: ndarray  # int32
    probability: ndarray  # for exact walks, or else empty
    running: ndarray  # for sampled walks: the running sums of `probability`

    @staticmethod
    def of(adjacency: csr_array, exact: bool) -> "Roads":
        """The adjacency has sorted, positive entries."""
        ptr, col = np.asarray(adjacency.indptr, np.int64), np.asarray(adjacency.indices, np.int32)
        weight = np.asarray(adjacency.data, np.float64)
        sums = not exact and bool((weight != 1).any())
        roads = Roads(ptr, col, np.empty(len(col) * exact), np.empty(len(col) * sums))
        if exact or sums:
            by_rows(
                transition_probabilities,
                ptr,
                32 * len(col),
                weight,
                roads.probability,
                roads.running,
            )
        return roads


def visits(
    roads: Roads,
    starts: ndarray,
    names: ndarray,
    coefficients: ndarray,
    sampling: Sampling,
    most: int,
) -> Visits | None:
    """Walk from each start.

    A start's random numbers depend on the seed and on its entry of `names`, and on nothing else:
    neither on threads nor on the other graphs of a batch.

    Args:
        coefficients: [steps + 1, C], the worth of a visit at each step, for C sums at once.
        most: Give up, and return None, on passing this many entries.
    """
    settings = names, np.array(coefficients, np.float64, order="C"), sampling, most
    threads = threads_for(len(starts) * sampling.steps * (sampling.walks or 64) * 256)
    tasks = [(tuple(roads), s, *settings) for s in np.array_split(starts, threads)]
    parts = [part for found in run(_in_parts, tasks, threads) for part in found]
    if sum(len(part.nodes) for part in parts) > most:
        return None
    return Visits(*map(np.concatenate, zip(*parts, strict=True)))


def _in_parts(
    graph: tuple, starts: ndarray, names: ndarray, worth: ndarray, sampling: Sampling, most: int
) -> list[Visits]:
    """How many entries exact walks give is not known beforehand, so they fill block after block."""
    size, (steps, _, walks, *_) = len(names), sampling
    room = min(size, 1 + walks * steps) if walks else size
    reached = np.zeros(size, np.int32), np.empty(room, np.int64), np.zeros((room, steps + 1))
    scratch, parts = (*reached, np.empty(walks, np.int64), np.empty(walks)), list[Visits]()
    while not parts or (len(starts) and sum(len(part.nodes) for part in parts) <= most):
        block = len(starts) * room if walks else min(len(starts) * room, room + _BLOCK)
        found = np.empty(len(starts), np.int64), np.empty(block, np.int64)
        values = np.empty((block, worth.shape[1]))
        done, used = _walk(graph, starts, names, worth, *sampling, scratch, *found, values)
        parts.append(Visits(found[0][:done], found[1][:used], values[:used]))
        starts = starts[done:]
    return parts


@compiled("void(i8[::1], f8[::1], f8[::1], f8[::1], i8, i8)")
def transition_probabilities(
    ptr: ndarray, weight: ndarray, probability: ndarray, running: ndarray, first: int, last: int
) -> None:
    """The rows of P, or their running sums. Each row is summed alone, to round alike anywhere."""
    for u in range(first, last):
        degree = so_far = 0.0
        for p in range(at(ptr, u), at(ptr, u + 1)):
            degree += at(weight, p)
        for p in range(at(ptr, u), at(ptr, u + 1)):
            so_far += at(weight, p)
            if len(running):
                running[p] = so_far / degree
            else:
                probability[p] = at(weight, p) / degree


@inlined
def mixed(state: np.uint64, value: int) -> np.uint64:
    """One round of SplitMix64."""
    x = state + np.uint64(value + 1) * np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


@inlined
def fraction(stream: np.uint64, draw: int) -> float:
    """Uniform in [0, 1)."""
    return float(mixed(stream, draw) >> np.uint64(11)) * 2.0**-53


@inlined
def pick(running: ndarray, low: int, high: int, position: float) -> int:
    """The entry of `low:high` whose share of the row covers this position in [0, 1)."""
    guess = min(low + int(position * (high - low)), high - 1)  # right if the weights are equal
    if len(running) == 0:
        return guess
    if running[guess] > position and (guess == low or running[guess - 1] <= position):
        return guess
    high -= 1
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if running[middle] > position else (middle + 1, high)
    return low


@inlined
def _sample(
    graph: tuple, frontier: tuple, sampling: tuple, stream: np.uint64, draws: int, moves: tuple
) -> tuple[int, int]:
    """Move the walkers one step. Returns how many went on, and the count of draws so far."""
    (ptr, col, _, running), (reached, count, mass, t), (stop, spread) = graph, frontier, sampling
    targets, positions = moves
    moved, uniform = 0, 0.0
    # All places are drawn before any is read, so that their cache misses overlap.
    for s in range(count):
        here, low, high = mass[s, t], at(ptr, at(reached, s)), at(ptr, at(reached, s) + 1)
        # The sums of a row whose weights are all zero are NaN.
        leads_on = low < high and (len(running) == 0 or at(running, high - 1) > 0)
        for walker in range(int(here) if leads_on else 0):
            # Spread walkers share one draw, and stand at equal distances from it.
            if walker == 0 or not spread:
                uniform = fraction(stream, draws)
                draws += 1
            position = (walker + uniform) / here if spread else uniform
            if position < 1 - stop:
                targets[moved], positions[moved] = at(reached, s), position / (1 - stop)
                guess = low + int(at(positions, moved) * (high - low))
                prefetch(place_of(running, min(guess, len(running))))
                prefetch(place_of(col, guess))
                moved += 1
    for p in range(moved):
        low, high = at(ptr, at(targets, p)), at(ptr, at(targets, p) + 1)
        targets[p] = at(col, pick(running, low, high, at(positions, p)))
        prefetch(place_of(ptr, at(targets, p)))
    return moved, draws


@inlined
def _arrive(
    target: int, amount: float, place: ndarray, reached: ndarray, count: int, mass: ndarray, t: int
) -> int:
    if at(place, target) == 0:
        reached[count] = target
        count += 1
        place[target] = count
    mass[at(place, target) - 1, t] += amount
    return count


@compiled(
    f"UniTuple(i8, 2)({ROADS}, i8[::1], i8[::1], f8[:, ::1], i8, f8, i8, b1, i8, "
    "Tuple((i4[::1], i8[::1], f8[:, ::1], i8[::1], f8[::1])), i8[::1], i8[::1], f8[:, ::1])"
)
def _walk(
    graph: tuple,
    starts: ndarray,
    names: ndarray,
    coefficients: ndarray,
    steps: int,
    stop: float,
    walks: int,
    spread: bool,
    seed: int,
    scratch: tuple,
    counts: ndarray,
    nodes: ndarray,
    values: ndarray,
) -> tuple[int, int]:
    """Walk while `nodes` is sure to have room. Returns the starts done and the entries written."""
    # `reached` lists where one start's walks have been, `place` is 1 + a node's place in that
    # list, and `mass` holds its walkers (or probability) at each step.
    (ptr, col, probability, _), (place, reached, mass, targets, positions) = graph, scratch
    used = 0
    for number in range(len(starts)):
        if used + len(reached) > len(nodes):
            return number, used
        start = at(starts, number)
        count, draws = _arrive(start, float(max(walks, 1)), place, reached, 0, mass, 0), 0
        stream = mixed(mixed(np.uint64(0), seed), at(names, start))
        for t in range(steps):
            if walks:
                frontier, moves = (reached, count, mass, t), (targets, positions)
                moved, draws = _sample(graph, frontier, (stop, spread), stream, draws, moves)
                for p in range(moved):
                    count = _arrive(at(targets, p), 1.0, place, reached, count, mass, t + 1)
            for s in range(0 if walks else count):
                here, node = mass[s, t], at(reached, s)
                for p in range(at(ptr, node), at(ptr, node + 1) if here else 0):
                    amount = here * (1 - stop) * at(probability, p)
                    count = _arrive(at(col, p), amount, place, reached, count, mass, t + 1)
        for s in range(count):
            nodes[used + s], place[at(reached, s)] = at(reached, s), 0
            for c in range(values.shape[1]):
                worth = 0.0
                for t in range(steps + 1):
                    worth += coefficients[t, c] * mass[s, t]
                values[used + s, c] = worth / max(walks, 1)
            for t in range(steps + 1):
                mass[s, t] = 0
        counts[number] = count
        used += count
    return len(starts), used
