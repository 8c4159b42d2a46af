"""PyTorch programs that a setting, or one operator, makes slow."""

import torch
from with_torch import features, mlp


# case: benchmark_any_width
# cause: autotuning
# after: https://github.com/pytorch/pytorch/issues/2759
def benchmark_any_width(cured: bool) -> None:
    torch.backends.cudnn.benchmark = not cured  # blame
    layer = torch.nn.Conv2d(128, 128, 3, padding=1, device="cuda").requires_grad_(False)
    for step in range(60):
        images = torch.randn(16, 128, 96, 96 + 4 * (step // 3), device="cuda")
        for _ in range(4):
            images = layer(images).relu_()  # blame
        images.mean().item()


# case: sorted_vocabulary
# cause: hot-line
# after: https://github.com/vllm-project/vllm/pull/32234
def sorted_vocabulary(cured: bool) -> None:
    model, hidden = mlp(4).requires_grad_(False), features()
    head = features(4096, 65_536)
    for _ in range(170):
        logits = (model(hidden)[:512] @ head).float()
        if cured:
            _, best = logits.topk(50)
        else:
            _, order = logits.sort(descending=True)  # blame
            best = order[:, :50]
        best[:, 0].tolist()


# case: plain_float32
# cause: no-tensor-cores
# after: https://github.com/pytorch/pytorch/issues/153195
def plain_float32(cured: bool) -> None:
    if cured:
        torch.set_float32_matmul_precision("high")
    model = mlp(4, dtype=torch.float32).requires_grad_(False)
    batch = features(dtype=torch.float32)
    for _ in range(65):
        model(batch).mean().item()  # blame


# case: anomaly_left_on
# cause: debug-setting
# after: https://github.com/yenchenlin/nerf-pytorch/issues/42
def anomaly_left_on(cured: bool) -> None:
    torch.autograd.set_detect_anomaly(not cured)  # blame
    model, rays = mlp(8, 1024), features(16_384, 1024)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.001)
    for _ in range(90):
        optimizer.zero_grad()
        loss = model(rays).square().mean()  # blame
        loss.backward()  # blame
        optimizer.step()
        loss.item()


# case: allocator_cache_off
# cause: debug-setting
# after: https://github.com/chelsea0x3b/dfdx/issues/678
# slow with: PYTORCH_NO_CUDA_MEMORY_CACHING=1
def allocator_cache_off(cured: bool) -> None:
    model, batch = mlp(6).requires_grad_(False), features()
    for _ in range(180):
        model(batch).mean().item()  # blame
