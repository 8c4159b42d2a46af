"""PyTorch programs that copy or wait more often than they need."""

import json

import torch
from with_torch import features, mlp


# case: weights_after_forward
# cause: needless-sync
# after: https://github.com/huggingface/transformers/pull/40060
def weights_after_forward(cured: bool) -> None:
    model, batch = mlp(4).requires_grad_(False), features(20_480)
    class_weights = torch.rand(4096, dtype=torch.bfloat16).pin_memory()
    manifest = json.dumps([{"id": i, "box": [i / 7, i / 3, i / 11]} for i in range(180)])
    total = torch.zeros((), device="cuda")
    for _ in range(120):
        scores = model(batch)
        weights = class_weights.to("cuda", non_blocking=cured)  # blame
        total += (scores[:64] * weights).mean()
        for _ in range(16):
            json.loads(manifest)
    total.item()


# case: sample_by_sample
# cause: small-copies
# after: https://github.com/ICLDisco/parsec/pull/791
def sample_by_sample(cured: bool) -> None:
    model = mlp(2).requires_grad_(False)
    samples = torch.rand(256, 4096, dtype=torch.bfloat16).pin_memory()
    batch = features(4096)
    for _ in range(150):
        if cured:
            batch[:256].copy_(samples, non_blocking=True)
        else:
            for i in range(256):
                batch[i].copy_(samples[i], non_blocking=True)  # blame
        model(batch).mean().item()


# case: norm_of_each_gradient
# cause: readback-stall
# after: https://github.com/pytorch/pytorch/issues/31474
def norm_of_each_gradient(cured: bool) -> None:
    gradients = [features(64, 64, torch.float32) for _ in range(200)]
    for _ in range(120):
        if cured:
            norms = torch.stack([torch.linalg.vector_norm(one) for one in gradients]).tolist()
        else:
            norms = [torch.linalg.vector_norm(one).item() for one in gradients]  # blame
        gradients[0].mul_(1 / max(norms))
