"""Whether a call is being exported to ONNX, which has none of our custom ops."""

import torch


def is_for_onnx() -> bool:
    return torch.compiler.is_compiling() and _is_in_export()


@torch.compiler.assume_constant_result  # or the exporter's second try would be told False
def _is_in_export() -> bool:
    return torch.onnx.is_in_onnx_export()
