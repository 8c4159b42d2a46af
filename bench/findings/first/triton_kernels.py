"""Programs with Triton kernels of their own."""

# Triton reads a kernel's annotations as its own types, so a kernel has only those.
# mypy: allow-untyped-defs, allow-incomplete-defs, allow-untyped-decorators

import torch
import triton
import triton.language as tl
from with_torch import features


@triton.jit
def gate(values, results, count, BLOCK: tl.constexpr):
    places = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    value = tl.load(values + places, mask=places < count)
    tl.store(results + places, value * tl.sigmoid(value), mask=places < count)


# case: constant_length
# cause: recompiling
# after: https://github.com/triton-lang/triton/issues/10872
@triton.jit
def gate_of_length(values, results, COUNT: tl.constexpr, BLOCK: tl.constexpr):
    places = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    value = tl.load(values + places, mask=places < COUNT)
    tl.store(results + places, value * tl.sigmoid(value), mask=places < COUNT)


def constant_length(cured: bool) -> None:
    kernel = gate if cured else gate_of_length
    values = features(32_768, dtype=torch.float32)
    for step in range(70):
        count = (30_000 + 64 * (step // 5)) * 4096
        for _ in range(8):
            kernel[(triton.cdiv(count, 1024),)](values, values, count, BLOCK=1024)  # blame
        values[0, 0].item()


# case: tuned_for_each_length
# cause: autotuning
# after: https://github.com/facebookresearch/xformers/issues/1037
def tuned_for_each_length(cured: bool) -> None:
    configs = [triton.Config({"BLOCK": 1024}), triton.Config({"BLOCK": 4096})]
    tuned = triton.autotune(configs, key=[] if cured else ["count"])(gate)  # blame
    values = features(32_768, dtype=torch.float32)
    results = torch.empty_like(values)

    def run(count: int) -> None:
        tuned[lambda meta: (triton.cdiv(count, meta["BLOCK"]),)](values, results, count)  # blame

    for step in range(50):
        for _ in range(4):
            run((30_000 + 64 * (step // 10)) * 4096)
        results[0, 0].item()


# case: blocking_left_on
# cause: launch-blocking
# after: https://github.com/jishengpeng/WavTokenizer/issues/17
# slow with: CUDA_LAUNCH_BLOCKING=1
def blocking_left_on(cured: bool) -> None:
    values = features(3072, dtype=torch.float32)
    count = values.numel()
    for _ in range(180):
        for _ in range(100):
            gate[(count // 1024,)](values, values, count, BLOCK=1024)  # blame
        values[0, 0].item()


# case: compiled_once
# cause: none
def compiled_once(cured: bool) -> None:
    values = features(65_536, dtype=torch.float32)
    for step in range(50):
        count = (60_000 + 64 * step) * 4096
        for _ in range(24):
            gate[(triton.cdiv(count, 1024),)](values, values, count, BLOCK=1024)
        values[0, 0].item()


# case: tiled_product
# cause: none
@triton.jit
def multiply(left, right, product, SIZE: tl.constexpr, TILE: tl.constexpr, DEPTH: tl.constexpr):
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    columns = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    total = tl.zeros((TILE, TILE), dtype=tl.float32)
    for start in range(0, SIZE, DEPTH):
        inner = start + tl.arange(0, DEPTH)
        across = tl.load(left + rows * SIZE + inner[None, :])
        down = tl.load(right + inner[:, None] * SIZE + columns)
        total += tl.dot(across, down)
    tl.store(product + rows * SIZE + columns, total.to(tl.bfloat16))


def tiled_product(cured: bool) -> None:
    left, right, product = (features(8192, 8192) for _ in range(3))
    for _ in range(40):
        for _ in range(6):
            multiply[(64, 64)](left, right, product, SIZE=8192, TILE=128, DEPTH=64, num_warps=8)
        product[0, 0].item()
