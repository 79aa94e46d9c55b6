"""Seeds: given, or drawn once from torch's generator, so that layers do not share them."""

import torch

from gkat.graph import check_count


def resolve_seed(seed: int | None) -> int:
    if seed is None:
        # Small enough to survive the float32 means that EMA and SWA take of buffers.
        return int(torch.randint(2**22, (), device="cpu"))
    return check_count("seed", seed, -(2**63)) % 2**63
