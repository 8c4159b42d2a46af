"""Find out where a CUDA program's time goes, from inside Python.

    with cutrace.profile() as run:
        train()
    print(run)

All recording is done by libcutrace.so, and all analysis by the cutrace command.
"""

from cutrace._command import Error
from cutrace._marks import range, step
from cutrace._profile import profile
from cutrace._run import Run, load

__all__ = ["Error", "Run", "load", "profile", "range", "step"]
