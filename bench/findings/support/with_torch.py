"""What the PyTorch cases share."""

import torch


def warm_up() -> None:
    for dtype in (torch.float32, torch.bfloat16):
        layer = torch.nn.Linear(256, 256, device="cuda", dtype=dtype)
        layer(torch.randn(256, 256, device="cuda", dtype=dtype)).sum().backward()
    torch.nn.Conv2d(8, 8, 3, device="cuda")(torch.randn(2, 8, 16, 16, device="cuda"))
    finish()


def finish() -> None:
    torch.cuda.synchronize()


def mlp(layers: int, width: int = 4096, dtype: torch.dtype = torch.bfloat16) -> torch.nn.Sequential:
    """With the defaults and 4,096 rows, a layer takes about 0.22 ms on an H100."""
    model = torch.nn.Sequential()
    for _ in range(layers):
        model.append(torch.nn.Linear(width, width, device="cuda", dtype=dtype))
        model.append(torch.nn.GELU())
    return model


def features(
    rows: int = 4096, width: int = 4096, dtype: torch.dtype = torch.bfloat16
) -> torch.Tensor:
    return torch.randn(rows, width, device="cuda", dtype=dtype)
