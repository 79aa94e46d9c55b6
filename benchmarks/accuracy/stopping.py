"""Training a peer until its validation score stalls, its epochs end or its time runs out."""

import copy
import time
from dataclasses import dataclass


@dataclass(frozen=True)
class Stopped:
    score: float
    state: dict
    best_epoch: int
    epochs: int
    capped: bool

    def course(self):
        return {"epochs": self.epochs, "best_epoch": self.best_epoch, "capped": self.capped}


def train_until_stalled(network, step, validate, epochs, peer, deadline):
    """Leaves the network in eval mode with its best weights. `deadline` is a process time."""
    best = None
    for epoch in range(1, epochs + 1):
        network.train()
        step(epoch)
        capped = time.process_time() >= deadline
        if epoch % peer.every and epoch < epochs and not capped:
            continue
        network.eval()
        score = validate()
        if best is None or score > best[0]:
            best = score, copy.deepcopy(network.state_dict()), epoch
        if capped or epoch - best[2] >= peer.patience:
            break
    network.load_state_dict(best[1])
    return Stopped(*best, epoch, capped)
