"""PyTorch programs with nothing to cure."""

import hashlib
import threading
import time

import torch
import torchvision
from with_torch import features, mlp


# case: loader_keeps_ahead
# cause: none
class Shards:
    def __len__(self) -> int:
        return 60

    def __getitem__(self, index: int) -> torch.Tensor:
        time.sleep(0.004)  # Stands for a disk.
        return torch.full((4096,), float(index), dtype=torch.bfloat16)


def loader_keeps_ahead(cured: bool) -> None:
    model, batch = mlp(8).requires_grad_(False), features(32_768)
    loader = torch.utils.data.DataLoader(
        Shards(), num_workers=2, pin_memory=True, multiprocessing_context="fork"
    )
    total = torch.zeros((), device="cuda")
    for step, shard in enumerate(loader):
        total += model(batch + shard.cuda(non_blocking=True)).mean()
        if step % 20 == 19:
            total.item()


# case: loss_of_each_step
# cause: none
def loss_of_each_step(cured: bool) -> None:
    model, batch = mlp(8), features(16_384)
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    for _ in range(32):
        optimizer.zero_grad()
        loss = model(batch).square().mean()
        loss.backward()
        optimizer.step()
        loss.item()


# case: float64_products
# cause: none
def float64_products(cured: bool) -> None:
    matrix = features(dtype=torch.float64)
    vectors = features(dtype=torch.float64)
    for _ in range(50):
        for _ in range(4):
            vectors = matrix @ vectors
        vectors /= vectors.norm()
        vectors[0, 0].item()


# case: hashing_outside_the_lock
# cause: none
def hashing_outside_the_lock(cured: bool) -> None:
    model, batch = mlp(8).requires_grad_(False), features(32_768)
    checkpoint, done = bytes(16 << 20), threading.Event()

    def verify() -> None:
        while not done.is_set():
            hashlib.sha256(checkpoint)

    verifier = threading.Thread(target=verify, daemon=True)
    verifier.start()
    for _ in range(40):
        model(batch).mean().item()
    done.set()
    verifier.join()


# case: resnet_bfloat16
# cause: none
def resnet_bfloat16(cured: bool) -> None:
    with torch.device("cuda"):
        model = torchvision.models.resnet18().to(memory_format=torch.channels_last)
        images = torch.randn(384, 3, 224, 224).contiguous(memory_format=torch.channels_last)
        labels = torch.randint(1000, (384,))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    for _ in range(30):
        optimizer.zero_grad()
        with torch.autocast("cuda", torch.bfloat16):
            loss = torch.nn.functional.cross_entropy(model(images), labels)
        loss.backward()
        optimizer.step()
        loss.item()


# case: transformer_forward
# cause: none
def transformer_forward(cured: bool) -> None:
    layer = torch.nn.TransformerEncoderLayer(
        1024, 16, 4096, batch_first=True, device="cuda", dtype=torch.bfloat16
    )
    model = torch.nn.TransformerEncoder(layer, 6).eval()
    tokens = torch.randn(128, 512, 1024, device="cuda", dtype=torch.bfloat16)
    with torch.inference_mode():
        for _ in range(30):
            model(tokens)[:, 0].argmax(1).tolist()
