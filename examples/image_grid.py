"""An image on the grid kernel: one layer learns where to look, to undo a shift and some noise.

Each pixel is a node, and no edge is needed. The learned weights peak at the shift.
"""

import torch

import gkat

SIDE, IMAGES, SHIFT = 16, 4, (2, -3)


def images():
    """Random pictures, and noisy copies that are moved by SHIFT, as [nodes, 1]."""
    wide = torch.randn(IMAGES, 3 * SIDE, 3 * SIDE)
    moved = wide.roll(SHIFT, (1, 2)) + 0.1 * torch.randn_like(wide)
    return [x[:, SIDE:-SIDE, SIDE:-SIDE].reshape(-1, 1) for x in (moved, wide)]


torch.manual_seed(0)
batch = torch.arange(IMAGES).repeat_interleave(SIDE * SIDE)
graph = gkat.Graph(torch.empty(2, 0, dtype=torch.long), len(batch), batch=batch)
kernel = gkat.kernels.Grid((SIDE, SIDE))
conv = gkat.nn.GKATConv(1, 1, kernel=kernel, features=gkat.features.Elu(), root_weight=False)

optimizer = torch.optim.Adam(conv.parameters(), lr=0.1)
for _ in range(150):
    noisy, clean = images()
    optimizer.zero_grad()
    loss = (conv(noisy, graph) - clean).square().mean()
    loss.backward()
    optimizer.step()

place = torch.unravel_index(kernel.log_weight[0].argmax(), kernel.log_weight[0].shape)
offset = tuple(int(index) - (SIDE - 1) for index in place)
print(f"error {loss:.2f} (guessing gives 1); the kernel looks at offset {offset}")
