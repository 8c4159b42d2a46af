"""Small programs for test_frameworks.py. Each prints a result that tracing must not change."""

import sys


def training_steps(loader_workers=0):
    import torch

    torch.manual_seed(0)
    layers = [torch.nn.Linear(64, 64), torch.nn.ReLU(), torch.nn.Linear(64, 1)]
    model = torch.nn.Sequential(*layers).cuda()
    optimizer = torch.optim.Adam(model.parameters())
    batches = torch.utils.data.DataLoader(
        torch.randn(160, 64), batch_size=8, num_workers=loader_workers
    )
    for batch in batches:
        optimizer.zero_grad()
        loss = model(batch.cuda()).square().mean()
        loss.backward()
        optimizer.step()
    return loss.item()


def pytorch():
    print(training_steps(loader_workers=2))


def pytorch_profiler():
    import torch

    training_steps()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        result = training_steps()
    print(
        result,
        sum(event.device_type == torch.autograd.DeviceType.CUDA for event in profile.events()),
    )


def pytorch_stalls():
    import torch

    weights = torch.eye(2048, device="cuda")
    total = 0
    for _ in range(1000):
        with torch.cuda.nvtx.range("step"):
            output = (weights @ weights).relu()  # product
            total += output.sum().item()  # item
            del output
            torch.cuda.empty_cache()  # empty_cache
    print(total)


def triton_kernel():
    import torch
    import triton
    import triton.language

    globals()["tl"] = triton.language

    @triton.jit
    def double_values(values):
        places = values + tl.arange(0, 128)  # noqa: F821
        tl.store(places, tl.load(places) * 2)  # noqa: F821

    values = torch.arange(128.0, device="cuda")
    for _ in range(5):
        double_values[(1,)](values)
    print(values.sum().item())


def jax_function():
    import jax

    step = jax.jit(lambda values: jax.numpy.tanh(values) + 1)
    values = jax.numpy.arange(1024.0)
    for _ in range(5):
        values = step(values)
    # XLA picks a reduction by timing several, so a sum of floats differs from run to run.
    print(int((values * 65536).astype("int32").sum()), values.device.platform)


def cupy_arrays():
    import cupy

    values = cupy.arange(1024.0)
    for _ in range(5):
        values = values * 2 + 1
    print(float(values.sum()))


def pytorch_worker():
    """For torchrun. Rank 1 has more to do, and the others wait for it."""
    import torch

    torch.distributed.init_process_group("gloo")
    weights = torch.eye(2048, device="cuda")
    for _ in range(20):
        for _ in range(50 if torch.distributed.get_rank() == 1 else 2):
            output = weights @ weights
        torch.distributed.all_reduce(output.sum().cpu())
    torch.distributed.destroy_process_group()


def pytorch_service():
    """Trains until its input ends. Every step begins alike, so all must have one result."""
    import select

    import torch

    values = torch.arange(1024.0, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        total = (values * 2).sum()

    def result():
        total.zero_()
        graph.replay()
        return training_steps(), total.item()

    results = {result()}
    print("ready", flush=True)
    while not select.select([sys.stdin], [], [], 0)[0]:
        results.add(result())
    print(len(results))


def decoder_graph(layers):
    """A graph of kernels and copies, as a language model's step is, and its output."""
    import torch

    torch.manual_seed(0)
    weights, source = torch.randn(64, 64, device="cuda") / 8, torch.randn(8, 64, device="cuda")

    def step():
        values = source
        for _ in range(layers):
            values = (values @ weights).tanh().clone() + torch.zeros_like(values)
        return values.sum()

    step()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        output = step()
    return graph, output, (weights, source)


def pytorch_profiler_beside_graphs():
    import torch

    graph, output, _inputs = decoder_graph(4)
    for _ in range(2):
        graph.replay()
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
            graph.replay()
            output.item()
        graph.replay()
        on_gpu = [e for e in profile.events() if e.device_type == torch.autograd.DeviceType.CUDA]
        print(output.item(), len(on_gpu))


def pytorch_server():
    """ROUNDS LAYERS LAUNCHES: replays and launches, and prints the GPU memory that has gone."""
    import torch

    rounds, layers, launches = map(int, sys.argv[2:])
    graph, output, _inputs = decoder_graph(layers)
    counter, results, free = torch.zeros(1, device="cuda"), set(), []
    for done in range(rounds):
        graph.replay()
        for _ in range(launches):
            counter.add_(1)
        results.add(output.item())
        if done in (10, rounds - 1):
            free.append(torch.cuda.mem_get_info()[0])
    print(len(results), int(counter.item()), free[0] - free[1])


if __name__ == "__main__":
    globals()[sys.argv[1]]()
