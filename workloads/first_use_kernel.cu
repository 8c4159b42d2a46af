// Built twice for first_use, as KERNEL: to PTX alone, and to machine code.

// Unrolled, so that there is something to compile.
__global__ void KERNEL(unsigned* value) {
  unsigned state = *value;
#pragma unroll
  for (unsigned i = 0; i < 500; ++i) state = (state ^ state >> 7) * 31 + i;
  *value = state;
}
