"""Dropout that is cheap on the CPU."""

import torch
from torch import Tensor
from torch.nn import functional as F

_LEVELS = 256


def dropout(x: Tensor, p: float, training: bool) -> Tensor:
    """`F.dropout`, with `p` rounded to a 256th on the CPU.

    There torch draws one number for each element, on one thread, which costs more than the
    layer's products. Here a draw serves eight.
    """
    level = round(p * _LEVELS)
    if not (training and x.is_cpu and 0 < level < _LEVELS) or torch.compiler.is_compiling():
        return F.dropout(x, p, training)
    words = torch.empty(-(-x.numel() // 8), dtype=torch.int64).random_(-(2**63), None)
    kept = words.view(torch.uint8)[: x.numel()].view(x.shape).ge_(level)
    return x * kept.to(x.dtype).mul_(_LEVELS / (_LEVELS - level))
