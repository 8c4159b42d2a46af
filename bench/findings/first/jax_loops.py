"""JAX programs. None multiplies matrices, since XLA takes seconds to tune a product."""

import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import jax.numpy as jnp
import numpy
from with_jax import diffuse


def advance(field: jax.Array, source: jax.Array) -> tuple[jax.Array, jax.Array]:
    field = diffuse(field + source, 12)
    return field, field[0, 0]


# case: growing_neighbours
# cause: recompiling
# after: https://github.com/jax-ml/jax/issues/15412
def growing_neighbours(cured: bool) -> None:
    energy = jax.jit(lambda field, gaps: (field[0, 0] * gaps * jnp.exp(-gaps)).sum())
    smooth = jax.jit(lambda field: diffuse(field, 8))
    field = jnp.ones((8192, 8192))
    for step in range(60):
        gaps = numpy.linspace(1, 4, 3000 + 16 * (step // 7), dtype=numpy.float32)
        if cured:
            gaps = numpy.pad(gaps, (0, 4096 - len(gaps)))
        field = smooth(field)
        float(energy(field, gaps))  # blame


# case: forcing_on_the_host
# cause: host-work
# after: https://github.com/vlfeat/matconvnet/issues/726
def forcing_on_the_host(cured: bool) -> None:
    def forcing(numbers: Any, now: float) -> Any:
        places = numbers.arange(8192, dtype="float32")
        modes = numbers.arange(1, 257, dtype="float32")[:, None]
        return (numbers.sin(modes * places / 8192 + now) / modes).sum(0)  # blame

    step_with = jax.jit(advance)
    step_at = jax.jit(lambda field, now: advance(field, forcing(jnp, now)))
    field = jnp.ones((8192, 8192))
    for step in range(90):
        now = step / 100
        field, probe = step_at(field, now) if cured else step_with(field, forcing(numpy, now))
        float(probe)


# case: read_then_step
# cause: host-blocked
# after: https://github.com/autonomousvision/transfuser/issues/154
def read_record(index: int) -> Any:
    time.sleep(0.008)  # blame: it stands for a network file system.
    return numpy.full(8192, index, numpy.float32)


def read_then_step(cured: bool) -> None:
    step_with = jax.jit(advance)
    field = jnp.ones((8192, 8192))
    with ThreadPoolExecutor(4) as readers:
        records = readers.map(read_record, range(70)) if cured else map(read_record, range(70))
        for record in records:
            field, probe = step_with(field, record)
            float(probe)


# case: probe_for_the_progress_bar
# cause: readback-stall
# after: https://github.com/poets-ai/elegy/issues/141
def next_source(step: int) -> Any:
    return numpy.sort(numpy.random.default_rng(step).random(300_000, numpy.float32))[:8192]


def probe_for_the_progress_bar(cured: bool) -> None:
    step_with = jax.jit(advance)
    field, probes = jnp.ones((8192, 8192)), []
    for step in range(200):
        field, probe = step_with(field, next_source(step))
        probes.append(probe if cured else float(probe))  # blame
    jax.device_get(probes)


# case: waiting_for_each_step
# cause: needless-sync
# after: https://github.com/AI-Hypercomputer/maxtext/pull/1956
def waiting_for_each_step(cured: bool) -> None:
    step_with = jax.jit(advance)
    field = jnp.ones((8192, 8192))
    for step in range(200):
        field, _ = step_with(field, next_source(step))
        if not cured:
            field.block_until_ready()  # blame


# case: one_operation_at_a_time
# cause: launch-bound
# after: https://github.com/jax-ml/jax/issues/20326
def relax(values: jax.Array) -> jax.Array:
    for _ in range(50):
        values = values * values  # blame
    return values


def one_operation_at_a_time(cured: bool) -> None:
    step, values = jax.jit(relax) if cured else relax, jnp.ones(4096)
    for _ in range(400):
        values = step(values)


# case: every_result_checked
# cause: debug-setting
# after: https://github.com/jax-ml/jax/issues/13789
def every_result_checked(cured: bool) -> None:
    jax.config.update("jax_debug_nans", not cured)  # blame
    smooth = jax.jit(lambda field: diffuse(field, 40))
    field = jnp.ones((2048, 2048))
    for _ in range(150):
        field = smooth(field)  # blame


# case: scanned_diffusion
# cause: none
def scanned_diffusion(cured: bool) -> None:
    smooth = jax.jit(lambda field: diffuse(field, 60))
    field = jnp.ones((8192, 8192))
    for _ in range(40):
        field = smooth(field).block_until_ready()
