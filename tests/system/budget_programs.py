"""Programs whose steps and causes are known: budget_programs.py NAME...

Each runs in a forked child, so that one import serves all, and prints its own figures as a line of
JSON. A line that a test looks for ends in a mark.
"""

import gc
import itertools
import json
import os
import statistics
import sys
import time

os.environ.update(PYTORCH_NVML_BASED_CUDA_CHECK="1", OMP_NUM_THREADS="1")


class Stopwatch:
    """Adds up the time inside `with`."""

    total_ns = 0

    def __enter__(self):
        self.total_ns -= time.perf_counter_ns()

    def __exit__(self, *_):
        self.total_ns += time.perf_counter_ns()


watch = Stopwatch()


def figures(moments):
    times = [later - earlier for earlier, later in itertools.pairwise(moments)]
    return {"steps": len(times), "median_ns": statistics.median(times), "line_ns": watch.total_ns}


def timed(step, steps):
    for _ in range(3):
        step()
    watch.total_ns = 0
    moments = [time.perf_counter_ns()]
    for _ in range(steps):
        step()
        moments.append(time.perf_counter_ns())
    return figures(moments)


def multiplier(times):
    """About 0.2 ms of GPU work for each time."""
    matrix = torch.ones(4096, 4096, device="cuda", dtype=torch.bfloat16)
    return lambda: [matrix @ matrix for _ in range(times)][-1][0, 0]


def sorting(hidden=False):
    multiply, words = (
        multiplier(60 if hidden else 2),
        [str(i * 7919 % 10007) for i in range(20_000)],
    )

    def step():
        result = multiply()
        if not hidden:
            result.item()
        with watch:
            sorted(words)  # sort words
        result.item()

    return timed(step, 100)


def hidden_sorting():
    return sorting(hidden=True)


def collecting():
    multiply, heap = multiplier(4), [[[]] for _ in range(400_000)]
    turns = itertools.cycle([False] * 24 + [True])

    def step():
        if next(turns):
            with watch:
                gc.collect()  # collect
        multiply().item()

    return timed(step, 200) | {"objects": len(heap)}


def lock_holder():
    import threading

    multiply, done = multiplier(2), threading.Event()

    def hog():
        while not done.is_set():
            sum(range(100_000))  # hold the lock

    threading.Thread(target=hog).start()
    result = timed(lambda: multiply().item(), 40)
    done.set()
    return result


def graph_replay():
    small, large = torch.ones(1024, 1024, device="cuda"), torch.ones(4096, 4096, device="cuda")

    def body():
        small.matmul(small)  # small product
        return large.matmul(large)[0, 0]  # large product

    body()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = body()
    return timed(lambda: (graph.replay(), result.item()), 100)


class Images:
    def __init__(self, passes):
        self.passes = passes

    def __len__(self):
        return 1 << 20

    def __getitem__(self, index):
        image = torch.full((3, 224, 224), index % 251, dtype=torch.uint8)
        for _ in range(self.passes):
            image = image.float().flip(2).sqrt().to(torch.uint8)  # augment
        return image, index % 1000


def resnet_step(passes, workers):
    import torchvision

    model = torchvision.models.resnet50().cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.001, momentum=0.9)
    batches = iter(
        torch.utils.data.DataLoader(Images(passes), 64, num_workers=workers, pin_memory=workers > 0)
    )

    def step():
        images, labels = next(batches)  # next batch
        output = model(images.cuda(non_blocking=True) / 255)  # forward
        loss = torch.nn.functional.cross_entropy(output, labels.cuda(non_blocking=True))
        optimizer.zero_grad()
        loss.backward()  # backward
        optimizer.step()
        loss.item()

    return step


def resnet_slow_loader():
    return timed(resnet_step(6, 0), 20)


def resnet_fast_loader():
    return timed(resnet_step(0, 4), 40)


def resnet_profiled():
    step = resnet_step(0, 4)
    timed(step, 2)
    with torch.profiler.profile() as profile:
        for _ in range(10):
            step()
    operators = [one for one in profile.key_averages() if one.key.startswith("aten::")]
    return {"step_ns": {one.key: one.self_device_time_total * 100 for one in operators}}


def generation():
    import transformers

    class Clock(transformers.StoppingCriteria):
        def __call__(self, tokens, scores):
            moments.append(time.perf_counter_ns())
            return torch.zeros(1, dtype=torch.bool, device="cuda")

    shape = {"hidden_size": 1024, "intermediate_size": 2816, "num_attention_heads": 16}
    config = transformers.LlamaConfig(num_hidden_layers=8, eos_token_id=None, **shape)
    with torch.device("cuda"):
        model = transformers.LlamaForCausalLM(config).eval()
    moments, prompt = [], torch.arange(3, 35, device="cuda")[None]
    model.generate(prompt, max_new_tokens=300, stopping_criteria=[Clock()])  # generate
    return figures(moments)


def jax_loop():
    import jax

    @jax.jit
    def update(weights, inputs):
        def loss_of(weights):
            return (jax.numpy.tanh(inputs @ weights[0]) @ weights[1]).var()

        loss, slopes = jax.value_and_grad(loss_of)(weights)
        return [one - 0.01 * slope for one, slope in zip(weights, slopes, strict=True)], loss

    weights = [jax.numpy.eye(2048), jax.numpy.eye(2048)]
    inputs = numpy.random.default_rng(1).random((512, 2048), "f4")
    update(weights, inputs)[1].block_until_ready()
    moments = [time.perf_counter_ns()]
    for _ in range(300):
        weights, loss = update(weights, numpy.sqrt(inputs))
        float(loss)
        moments.append(time.perf_counter_ns())
    return figures(moments)


if __name__ == "__main__":
    import numpy
    import torch

    if any(name.startswith("resnet") for name in sys.argv):
        import torchvision  # noqa: F401
    for name in sys.argv[1:]:
        if os.fork() == 0:
            print(json.dumps({"name": name, "pid": os.getpid()} | globals()[name]()), flush=True)
            break
        os.wait()
