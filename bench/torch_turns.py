"""The PyTorch cases. Each builds its model, and returns a turn, which gives a step's nanoseconds.

Weights and data are random, so nothing is downloaded.
"""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

import torch

Turn = Callable[[], float]


def training(
    model: Any, optimizer: Any, loss: Callable[[], Any], steps: int, runs_ahead: bool = False
) -> Turn:
    device = torch.get_device_module(next(model.parameters()).device)

    def step() -> None:
        optimizer.zero_grad()
        loss().backward()
        optimizer.step()
        if not runs_ahead:
            device.synchronize()

    def turn() -> float:
        # The first step finds the caches and the GPU as another process left them.
        step()
        device.synchronize()
        began = time.perf_counter_ns()
        for _ in range(steps):
            step()
        device.synchronize()
        return (time.perf_counter_ns() - began) / steps

    return turn


def launch_bound(device: str) -> Turn:
    layer = torch.nn.TransformerEncoderLayer(256, 4, 1024, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, 4).to(device)
    batch = torch.randn(8, 64, 256, device=device)
    optimizer = torch.optim.Adam(model.parameters())
    return training(model, optimizer, lambda: model(batch).square().mean(), steps=4)


def resnet(device: str, batch: int = 96) -> Turn:
    """Bound by the GPU. With 64 images and a wait after each step, an H200 waits for launches."""
    import torchvision

    with torch.device(device):
        model = torchvision.models.resnet50()
        images, labels = torch.rand(batch, 3, 224, 224), torch.randint(1000, (batch,))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.001, momentum=0.9)
    criterion = torch.nn.CrossEntropyLoss()
    return training(model, optimizer, lambda: criterion(model(images), labels), 3, runs_ahead=True)


def generation(device: str, tokens: int = 10) -> Turn:
    import transformers

    config = transformers.LlamaConfig(
        num_hidden_layers=8,
        hidden_size=1024,
        intermediate_size=2816,
        num_attention_heads=16,
        eos_token_id=None,
    )
    with torch.device(device):
        model = transformers.LlamaForCausalLM(config).eval()
        prompt, go_on = torch.arange(3, 35)[None], torch.zeros(1, dtype=torch.bool)

    def turn() -> float:
        moments = []

        def note_token(*_: Any, **__: Any) -> Any:
            moments.append(time.perf_counter_ns())
            return go_on

        # The first two tokens bear the prompt and the change of process.
        model.generate(prompt, max_new_tokens=2 + tokens, stopping_criteria=[note_token])
        return (moments[1 + tokens] - moments[1]) / tokens

    return turn


class Builder(NamedTuple):
    """`module` takes longest to import. A tracer learns a program in its first steps, at a cost
    that a long run does not notice. So each process first takes `warm_up` turns."""

    build: Callable[[str], Turn]
    module: str
    warm_up: int


BUILDERS = {
    "torch": Builder(launch_bound, "torch._dynamo", 20),
    "generation": Builder(generation, "transformers.models.llama.modeling_llama", 8),
    "resnet": Builder(resnet, "torchvision", 4),
}
