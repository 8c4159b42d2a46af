"""What the JAX cases share."""

import jax
import jax.numpy as jnp


def warm_up() -> None:
    jax.jit(lambda values: (values * 2).sum())(jnp.ones(1024)).block_until_ready()


def finish() -> None:
    jax.block_until_ready(jax.live_arrays())


def diffuse(field: jax.Array, sweeps: int) -> jax.Array:
    """On 8,192 by 8,192 cells, a sweep takes about 0.3 ms on an H100."""

    def sweep(cells: jax.Array, _: None) -> tuple[jax.Array, None]:
        return 0.5 * cells + 0.25 * (jnp.roll(cells, 1, 0) + jnp.roll(cells, -1, 0)), None

    return jax.lax.scan(sweep, field, length=sweeps)[0]
