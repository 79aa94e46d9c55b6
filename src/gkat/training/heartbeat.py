"""Waiting for the other processes for as long as they live, and no longer.

A host that loses power closes no connection, so only silence shows that it is gone. But one host
may read its data for an hour while another waits. A thread in each process keeps answering.
"""

import threading
from typing import Any

import torch
from torch import distributed as dist

_INTERVAL = 0.5  # seconds


class Heartbeat:
    """Each beat is a collective on `group`, which has no other use. Its timeout is the patience."""

    def __init__(self, group: Any) -> None:
        self._group, self._changed = group, threading.Condition()
        self._reached = self._all_reached = 0  # barriers
        self._leaving = self._ended = False
        self._thread = threading.Thread(target=self._beat, name="gkat-heartbeat", daemon=True)

    def __enter__(self) -> "Heartbeat":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        """The first process to leave ends the beat in all."""
        with self._changed:
            self._leaving = True
            self._changed.notify_all()
        self._thread.join()

    def barrier(self) -> None:
        with self._changed:
            self._reached += 1
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._ended or not self._is_ahead())
            if self._is_ahead():
                raise dist.DistError("another process has left or is silent")

    def _is_ahead(self) -> bool:
        return self._reached > self._all_reached

    def _beat(self) -> None:
        while not self._ended:
            with self._changed:
                self._changed.wait_for(lambda: self._leaving or self._is_ahead(), _INTERVAL)
                state = torch.tensor([self._reached, not self._leaving])
            try:
                dist.all_reduce(state, dist.ReduceOp.MIN, self._group)
                reached, staying = state.tolist()
            except RuntimeError:  # The next barrier reports it, if there is one.
                reached, staying = self._all_reached, False
            with self._changed:
                self._all_reached, self._ended = reached, not staying
                self._changed.notify_all()
