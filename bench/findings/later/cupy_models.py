"""Numerical models in CuPy."""

import os

import cupy
import numpy

# case: noise_from_numpy
# cause: host-work
# after: https://github.com/cupy/cupy/pull/3026
DRIFT = """
extern "C" __global__ void drift(float* places, const float* kicks, int substeps) {
  const unsigned particle = blockIdx.x * blockDim.x + threadIdx.x;
  float place = places[particle] + 0.1f * kicks[particle];
  for (int i = 0; i < substeps; ++i) place += 1e-5f * (place - place * place * place);
  places[particle] = place;
}
"""


def noise_from_numpy(cured: bool) -> None:
    count = 1 << 20
    drift, places = cupy.RawKernel(DRIFT, "drift"), cupy.zeros(count, "float32")
    random = numpy.random.default_rng(1)
    for _ in range(100):
        if cured:
            kicks = cupy.random.standard_normal(count, dtype=cupy.float32)
        else:
            kicks = cupy.asarray(random.standard_normal(count, dtype=numpy.float32))  # blame
        drift((count // 256,), (256,), (places, kicks, numpy.int32(12_000)))
    places.get()


# case: predators_and_prey
# cause: launch-bound
# after: https://github.com/cupy/cupy/issues/1072
def predators_and_prey(cured: bool) -> None:
    fused = cupy.ElementwiseKernel(
        "float32 birth, float32 loss, float32 gain, float32 death",
        "float32 prey, float32 hunters",
        """const float meetings = prey * hunters;
        prey = prey + birth * prey - loss * meetings;
        hunters = hunters + gain * meetings - death * hunters;""",
        "season",
    )
    drawn = numpy.random.default_rng(1).uniform(0.5, 1.5, (6, 4096)).astype(numpy.float32)
    birth, loss, gain, death = (cupy.asarray(row / 1000) for row in drawn[:4])
    prey, hunters = (cupy.asarray(row) for row in drawn[4:])
    for _ in range(10_000):
        if cured:
            fused(birth, loss, gain, death, prey, hunters)
        else:
            meetings = prey * hunters  # blame
            prey = prey + birth * prey - loss * meetings  # blame
            hunters = hunters + gain * meetings - death * hunters  # blame
    prey.get()


# case: propagated_labels
# cause: no-tensor-cores
# after: https://github.com/cupy/cupy/issues/3602
def propagated_labels(cured: bool) -> None:
    # CuPy reads this at its first product.
    os.environ["CUPY_TF32"] = "1" if cured else "0"
    links = numpy.random.default_rng(1).random((4096, 4096), dtype=numpy.float32)
    links /= links.sum(1, keepdims=True)
    transition = cupy.asarray(links)
    for _ in range(40):
        scores = transition
        for _ in range(8):
            scores = transition.dot(scores)  # blame
        scores[0].get()


# case: sorted_keys
# cause: none
def sorted_keys(cured: bool) -> None:
    hashed = cupy.ElementwiseKernel(
        "uint32 salt",
        "uint32 key",
        "const unsigned mixed = (i + salt) * 2654435761u; key = mixed ^ (mixed >> 15);",
        "hashed",
    )
    keys = cupy.empty(1 << 27, "uint32")
    for segment in range(160):
        hashed(numpy.uint32(segment), keys)
        keys.sort()
        keys[:1024].get()
