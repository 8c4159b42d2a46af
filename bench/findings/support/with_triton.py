"""What the Triton cases share. Their tensors are PyTorch's."""

from triton.runtime.cache import triton_key
from with_torch import finish, warm_up

__all__ = ["finish", "warm_up"]

# Triton hashes its own files once in a process, which forked children then need not do.
triton_key()
