"""Layers of a language model, written in Triton."""

# Triton reads a kernel's annotations as its own types, so a kernel has only those.
# mypy: allow-untyped-defs, allow-incomplete-defs, allow-untyped-decorators

from typing import Any

import torch
import triton
import triton.language as tl
from with_torch import features


@triton.jit
def add_and_normalize(updates, residuals, results, WIDTH: tl.constexpr):
    places = tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)
    row = tl.load(updates + places).to(tl.float32) + tl.load(residuals + places).to(tl.float32)
    scale = 1 / tl.sqrt(tl.sum(row * row, 0) / WIDTH + 1e-6)
    tl.store(results + places, (row * scale).to(tl.bfloat16))


# case: long_context_decoding
# cause: underfilled-gpu
# after: https://github.com/sgl-project/sglang/issues/2271
@triton.jit
def attend(queries, keys, values, parts, log_sums, span, DIM: tl.constexpr, BLOCK: tl.constexpr):
    head = tl.program_id(0)
    part = head * tl.num_programs(1) + tl.program_id(1)
    dims = tl.arange(0, DIM)
    query = tl.load(queries + head * DIM + dims) * 0.088
    peak = -float("inf")
    total = 0.0
    mixed = tl.zeros((DIM,), dtype=tl.float32)
    for start in range(0, span, BLOCK):
        places = (part * span + start + tl.arange(0, BLOCK))[:, None] * DIM + dims[None, :]
        scores = tl.sum(tl.load(keys + places).to(tl.float32) * query[None, :], 1)
        new_peak = tl.maximum(tl.max(scores, 0), peak)
        fade = tl.exp(peak - new_peak)
        weights = tl.exp(scores - new_peak)
        mixed = mixed * fade + tl.sum(tl.load(values + places).to(tl.float32) * weights[:, None], 0)
        total = total * fade + tl.sum(weights, 0)
        peak = new_peak
    tl.store(parts + part * DIM + dims, mixed / total)
    tl.store(log_sums + part, peak + tl.log(total))


def long_context_decoding(cured: bool) -> None:
    heads, length, splits = 8, 32_768, 32 if cured else 1
    caches = [(features(heads * length, 128), features(heads * length, 128)) for _ in range(4)]
    query = features(heads, 128, torch.float32)
    parts = torch.empty(heads, splits, 128, device="cuda")
    log_sums = torch.empty(heads, splits, 1, device="cuda")
    for _ in range(220):
        for keys, values in caches:
            arguments = (query, keys, values, parts, log_sums, length // splits)
            attend[(heads, splits)](*arguments, DIM=128, BLOCK=64)  # blame
            query = (log_sums.softmax(1) * parts).sum(1)
        query[0, 0].item()


# case: tuner_for_each_job
# cause: autotuning
# after: https://github.com/triton-lang/triton/issues/1072
def tuned_normalizer() -> Any:
    configs = [triton.Config({}, num_warps=warps) for warps in (4, 8)]
    return triton.autotune(configs, key=["WIDTH"])(add_and_normalize)  # blame


def tuner_for_each_job(cured: bool) -> None:
    weight, hidden = features() / 64, features(8192)
    results = torch.empty_like(hidden)
    shared = tuned_normalizer()
    for _ in range(4):
        normalize = shared if cured else tuned_normalizer()  # blame
        for _ in range(25):
            for _ in range(6):
                normalize[(len(hidden),)](hidden @ weight, hidden, results, WIDTH=4096)  # blame
                hidden, results = results, hidden
            hidden[0, 0].item()


# case: fused_residual_blocks
# cause: none
def fused_residual_blocks(cured: bool) -> None:
    weights = [features() / 64 for _ in range(12)]
    prompts = features(16_384)
    for _ in range(80):
        hidden = prompts
        for weight in weights:
            update = hidden @ weight
            add_and_normalize[(len(hidden),)](update, hidden, update, WIDTH=4096, num_warps=8)
            hidden = update
        hidden[-1].cpu()
