"""CuPy programs. They use few of its own kernels, each of which it would first compile."""

import cupy
import cupyx
import numpy
from with_cupy import evolve_kernel

CELLS = 1 << 22
GRID, BLOCK = (CELLS // 256,), (256,)


# case: rate_in_the_source
# cause: recompiling
# after: https://github.com/NVIDIA/cuml/issues/1513
DECAY = """
extern "C" __global__ void decay(float* field, float rate) {
  const unsigned cell = blockIdx.x * blockDim.x + threadIdx.x;
  field[cell] = field[cell] * expf(-RATE) + sinf(RATE * cell);
}
"""


def rate_in_the_source(cured: bool) -> None:
    evolve, field = evolve_kernel(), cupy.zeros(CELLS, "float32")
    for step in range(72):
        rate = (1 + step // 3) / 1000
        decay = cupy.RawKernel(DECAY.replace("RATE", "rate" if cured else f"{rate}f"), "decay")
        decay(GRID, BLOCK, (field, numpy.float32(rate)))  # blame
        evolve(GRID, BLOCK, (field, field, numpy.int32(7000)))
        field[:1].get()


# case: frames_to_numpy
# cause: pageable-copy
# after: https://github.com/inducer/pycuda/issues/217
def frames_to_numpy(cured: bool) -> None:
    evolve, field = evolve_kernel(), cupy.zeros(CELLS, "float32")
    frame = (cupyx.empty_pinned if cured else numpy.empty)(CELLS, "float32")
    for _ in range(380):
        evolve(GRID, BLOCK, (field, field, numpy.int32(1200)))
        field.get(out=frame)  # blame


# case: pool_emptied
# cause: alloc-churn
# after: https://github.com/QuentinFuxa/WhisperLiveKit/issues/359
def pool_emptied(cured: bool) -> None:
    evolve, field = evolve_kernel(), cupy.zeros(CELLS, "float32")
    for _ in range(1000):
        stages = [cupy.empty(CELLS, "float32") for _ in range(3)]  # blame
        for source, target in zip([field, *stages], [*stages, field], strict=True):
            evolve(GRID, BLOCK, (source, target, numpy.int32(200)))
        field[:1].get()
        del stages, source, target
        if not cured:
            cupy.get_default_memory_pool().free_all_blocks()  # blame


# case: spectral_filter
# cause: none
def spectral_filter(cured: bool) -> None:
    wave = cupy.zeros((8192, 8192), "complex64")
    for _ in range(50):
        for _ in range(6):
            wave = cupy.fft.ifft2(cupy.fft.fft2(wave))
        wave[0, :1].get()
