"""The ledger of live allocations."""

import itertools

from harness import LIBRARY, MODES, PROGRAMS, RUNTIMES, SPIN, TracingTest

ALL = ("allocations", "live", "peak", "live_bytes", "peak_bytes")
LIVE = ("live", "live_bytes")
MIB = 1 << 20


class Ledger(TracingTest):
    def in_every_way(self, scenario):
        for mode, runtime in itertools.product(MODES, RUNTIMES):
            yield self.scenario(scenario, mode=mode, runtime=runtime).process

    def test_failed_null_and_double_frees_change_nothing(self):
        for process in self.in_every_way("ledger"):
            self.assertEqual(process.memory("managed", *ALL), (3, 2, 3, 3000, 7000))
            self.assertEqual(process.memory("device", *ALL), (2, 1, 2, 5000, 11000))
            self.assertEqual(process.memory("pinned", *ALL), (3, 2, 2, 15192, 15192))

    def test_a_pitched_allocation_counts_its_padding(self):
        run = self.scenario("ledger_pitch")
        self.assertEqual(run.process.memory("device", *LIVE), (1, int(run.stdout)))

    def test_threads_that_reuse_addresses(self):
        for process in self.in_every_way("ledger_threads"):
            self.assertEqual(process.memory("managed", *ALL), (2004, 4, 4, 4096, 4096))

    def test_a_reset_frees_all_but_pool_memory(self):
        for process in self.in_every_way("ledger_reset"):
            self.assertEqual(process.memory("managed", *ALL), (3, 1, 2, 500, 2000))
            self.assertEqual(process.memory("device", *LIVE), (1, 4000))
            self.assertEqual(process.memory("pinned", *LIVE), (0, 0))
            self.assertEqual(process.kernels(), {SPIN: 2} if process["mode"] == "full" else {})

    def test_pool_memory_has_its_pools_kind_and_a_captured_allocation_is_none(self):
        for process in self.in_every_way("ledger_pools"):
            self.assertEqual(process.memory("device", *ALL), (2, 1, 2, 2000, 3000))
            self.assertEqual(process.memory("pinned", *LIVE), (1, 3000))
            has_managed_pool = process.counts()["cudaMemPoolCreate"] == 2
            self.assertEqual(
                process.memory("managed", *LIVE), (1, 4000) if has_managed_pool else (0, 0)
            )
            self.assert_counts(process, cudaMallocAsync=3)

    def test_destroying_a_context_frees_its_own(self):
        for mode in MODES:
            process = self.trace(PROGRAMS / "driver_program", "two_contexts", mode=mode).process
            self.assertEqual(process.memory("device", *ALL), (2, 1, 2, 1000, 3000))
            self.assertEqual(process.memory("managed", *ALL), (1, 0, 1, 0, 3000))

    def test_mapped_memory_outlives_its_handle(self):
        for mode in MODES:
            process = self.trace(PROGRAMS / "driver_program", "virtual_memory", mode=mode).process
            self.assertEqual(process.memory("device", *ALL), (3, 1, 3, 2 * MIB, 6 * MIB))

    def test_cupti_alone_keeps_the_ledger_where_no_hook_is_reached(self):
        env = {"CUDA_INJECTION64_PATH": str(LIBRARY)}
        process = self.scenario("ledger", mode=None, env=env).process
        self.assertEqual(process.memory("managed", *ALL), (3, 2, 3, 3000, 7000))
        self.assertEqual(process.memory("pinned", *LIVE), (2, 15192))
        process = self.scenario("launches", mode=None, env=env).process
        self.assertEqual((process["dropped"], len(process["graphs"][0]["kernels"])), (0, 2))
