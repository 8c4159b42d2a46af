"""JAX programs that run experiments on a simulation."""

import functools
import json
import socket
import threading
import time

import jax
import jax.numpy as jnp
from with_jax import diffuse


def cool(field: jax.Array, rate: float) -> tuple[jax.Array, jax.Array]:
    field = diffuse(field - rate * field**4, 8)
    return field, field[0, 0]


# case: jit_for_each_trial
# cause: recompiling
# after: https://github.com/jax-ml/jax/issues/2251
def jit_for_each_trial(cured: bool) -> None:
    shared = jax.jit(cool)
    start = jnp.ones((8192, 8192))
    for trial in range(6):
        rate = 0.01 * (trial + 1)
        if cured:
            step = functools.partial(shared, rate=rate)
        else:
            step = jax.jit(functools.partial(cool, rate=rate))  # blame
        field = start
        for _ in range(20):
            field, temperature = step(field)  # blame
        float(temperature)


# case: nan_checks_left_on
# cause: debug-setting
# after: https://github.com/jax-ml/jax/issues/13789
def nan_checks_left_on(cured: bool) -> None:
    jax.config.update("jax_debug_nans", not cured)  # blame
    step = jax.jit(lambda field: diffuse(field + 0.1 * field * (1 - field), 60))
    population = jnp.full((2048, 2048), 0.01, jnp.float32)
    for _ in range(150):
        population = step(population)  # blame
    population.block_until_ready()


# case: remote_metrics
# cause: host-blocked
# after: https://github.com/mlflow/mlflow/issues/1550
def track(connection: socket.socket) -> None:
    """Stands for a tracking server that is 8 ms away."""
    with connection, connection.makefile("rb") as requests:
        for _ in requests:
            time.sleep(0.008)
            connection.sendall(b"1")


def log_metrics(server: socket.socket, metrics: list[float]) -> None:
    server.sendall(json.dumps(metrics).encode() + b"\n")
    server.recv(1)  # blame


def remote_metrics(cured: bool) -> None:
    server, far_end = socket.socketpair()
    threading.Thread(target=track, args=(far_end,), daemon=True).start()
    step, field = jax.jit(cool), jnp.ones((8192, 8192), jnp.float32)
    unsent: list[float] = []
    with server:
        for _ in range(90):
            field, temperature = step(field, 0.01)
            unsent.append(float(temperature))
            if len(unsent) == (30 if cured else 1):
                log_metrics(server, unsent)  # blame
                unsent.clear()


# case: option_prices
# cause: none
def option_prices(cured: bool) -> None:
    def price(seed: int, strike: float) -> jax.Array:
        shocks = jax.random.normal(jax.random.key(seed), (16_384, 16_384))
        return jnp.maximum(100 * jnp.exp(0.2 * shocks - 0.02) - strike, 0).mean()

    priced = jax.jit(price)
    for book in range(25):
        jax.device_get([priced(16 * book + i, 85.0 + 2 * i) for i in range(16)])
