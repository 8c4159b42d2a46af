"""What the CuPy cases share."""

import cupy

EVOLVE = """
extern "C" __global__ void evolve(const float* from, float* to, int rounds) {
  const unsigned cell = blockIdx.x * blockDim.x + threadIdx.x;
  float value = from[cell] * 0.5f + 0.25f;
  for (int round = 0; round < rounds; ++round) value = 3.7f * (value - value * value);
  to[cell] = value;
}
"""


def warm_up() -> None:
    cupy.RawKernel('extern "C" __global__ void nothing() {}', "nothing")((1,), (1,), ())
    finish()


def finish() -> None:
    cupy.cuda.runtime.deviceSynchronize()


def evolve_kernel() -> cupy.RawKernel:
    """Needs a thread for each cell. On 4 Mi cells, 3,600 rounds take about 1 ms on an H100."""
    return cupy.RawKernel(EVOLVE, "evolve")
