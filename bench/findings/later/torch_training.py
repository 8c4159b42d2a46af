"""PyTorch training loops."""

import contextlib
import time
from collections.abc import Iterator

import numpy
import torch
import torchvision
from torchvision.transforms import v2
from with_torch import features, mlp


# case: jittered_clips
# cause: host-work
# after: https://github.com/huggingface/lerobot/pull/4627
def jittered_clips(cured: bool) -> None:
    model = mlp(12)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.001)
    jitter = v2.ColorJitter(brightness=0.3, contrast=0.3, saturation=0.3)
    frames = torch.randint(256, (16, 3, 256, 256), dtype=torch.uint8)
    for _ in range(45):
        clip = jitter(frames.cuda()) if cured else jitter(frames).cuda()  # blame
        patches = clip.reshape(-1, 4096).bfloat16() / 255
        optimizer.zero_grad()
        loss = torch.nn.functional.mse_loss(model(patches), patches)
        loss.backward()
        optimizer.step()
        loss.item()


# case: averaged_weights
# cause: launch-bound
# after: https://github.com/ultralytics/ultralytics/pull/25315
def averaged_weights(cured: bool) -> None:
    with torch.device("cuda"):
        state = torchvision.models.densenet121().state_dict()
    weights = [one for one in state.values() if one.is_floating_point()]
    averages = [one.clone() for one in weights]
    head, batch = mlp(3), features()
    optimizer = torch.optim.SGD(head.parameters(), lr=0.001)
    for step in range(85):
        optimizer.zero_grad()
        head(batch).square().mean().backward()
        optimizer.step()
        decay = min(0.999, (1 + step) / (10 + step))
        if cured:
            torch._foreach_lerp_(averages, weights, 1 - decay)
        else:
            for average, weight in zip(averages, weights, strict=True):  # blame
                average.mul_(decay).add_(weight, alpha=1 - decay)  # blame


# case: timed_phases
# cause: needless-sync
# after: https://github.com/pytorch/torchtitan/pull/134
@contextlib.contextmanager
def phase(seconds: dict[str, float], name: str, exact: bool) -> Iterator[None]:
    began = time.perf_counter()
    yield
    if exact:
        torch.cuda.synchronize()  # blame
    seconds[name] = seconds.get(name, 0) + time.perf_counter() - began


def timed_phases(cured: bool) -> None:
    rays = features(130_000, 256)
    encoder = torch.nn.Linear(256, 4096, device="cuda", dtype=torch.bfloat16)
    model = torch.nn.Sequential(encoder, mlp(8))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.001)
    random = numpy.random.default_rng(1)
    seconds: dict[str, float] = {}
    for _ in range(100):
        with phase(seconds, "sample", exact=False):
            picked = torch.from_numpy(random.permutation(len(rays))[:4096]).pin_memory()
        with phase(seconds, "train", exact=not cured):  # blame
            optimizer.zero_grad()
            model(rays[picked.cuda(non_blocking=True)]).square().mean().backward()
            optimizer.step()


# case: vision_transformer
# cause: none
def vision_transformer(cured: bool) -> None:
    with torch.device("cuda"):
        model = torchvision.models.vit_b_16().bfloat16()
        labels = torch.randint(1000, (96,))
    pixels = torch.full((96, 3, 224, 224), 100, dtype=torch.uint8, pin_memory=True)
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.0001, fused=True)
    for step in range(30):
        images = pixels.cuda(non_blocking=True).bfloat16() / 255
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(model(images), labels)
        loss.backward()
        optimizer.step()
        if step % 10 == 9:
            loss.item()
