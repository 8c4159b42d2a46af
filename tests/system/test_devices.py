"""Waits and copies on two GPUs. Each scenario's comment in devices.cpp has its truth."""

from harness import MODES, MS, OTHER, SPIN, TracingTest, virtual_time

TOO_FEW_GPUS = 77


@virtual_time
class TwoGpus(TracingTest):
    def on_two(self, *words, mode="full", env=None, **options):
        env = {"DOUBLE_DEVICES": "2"} | (env or {})
        run = self.scenario(*words, mode=mode, env=env, status=None, **options)
        if run.status == TOO_FEW_GPUS:
            self.skipTest("fewer than two GPUs")
        self.assertEqual(run.status, 0, run.stderr)
        return run.process

    def assert_waits(self, process, call, **expected_ms):
        """Kernels that held it up for less than a millisecond are from the warm-up."""
        waits = {work["name"]: work["time_ns"] for work in process.call(call)["waited_for"]}
        expected = {{"spin": SPIN, "other": OTHER}[name]: ms for name, ms in expected_ms.items()}
        self.assertEqual({name for name, ns in waits.items() if ns > MS}, set(expected))
        for name, ms in expected.items():
            self.assert_lasts(waits[name] / 10, ms * MS / 10)

    def culprits(self, process):
        return [(one["call"], one["culprit"]) for one in process.findings() if one["culprit"]]

    def test_one_thread_drives_both(self):
        for runtime in ("static", "shared_ptsz"):
            process = self.on_two("one_thread_two_gpus", runtime=runtime)
            self.assert_waits(process, "cudaStreamSynchronize", spin=100)
            self.assert_waits(process, "cudaDeviceSynchronize", other=200)

    def test_a_thread_drives_each(self):
        self.assert_waits(self.on_two("thread_for_each_gpu"), "cudaFree", spin=100, other=250)

    def test_the_other_gpus_kernel_is_not_blamed_whenever_it_ends(self):
        for how, call in (("free", "cudaFree"), ("sync", "cudaDeviceSynchronize")):
            for ending in ((), ("ending",)):
                with self.subTest(call=call, ending=ending):
                    process = self.on_two("wait_beside_other_gpu", how, *ending)
                    self.assert_waits(process, call, spin=100)

    def test_a_free_waits_for_the_gpu_that_has_the_memory(self):
        self.assert_waits(self.on_two("free_of_other_gpu"), "cudaFree", other=100)

    def test_both_modes_name_the_kernel_on_the_freed_memorys_gpu(self):
        for mode in MODES:
            for words, kernel in (
                (("free_of_other_gpu",), OTHER),
                (("wait_beside_other_gpu", "free"), SPIN),
            ):
                with self.subTest(mode=mode, scenario=words[0]):
                    culprits = self.culprits(self.on_two(*words, mode=mode))
                    self.assertEqual([k for call, k in culprits if "Free" in call], [kernel])

    def test_a_wait_is_followed_through_an_event_of_the_other_gpu(self):
        process = self.on_two("sync_through_other_gpu")
        self.assert_waits(process, "cudaStreamSynchronize", other=100, spin=10)

    def test_the_other_gpus_stream_or_event_is_waited_for(self):
        for what, call in (("stream", "cudaStreamSynchronize"), ("event", "cudaEventSynchronize")):
            with self.subTest(call=call):
                process = self.on_two("sync_of_other_gpu", what)
                self.assert_waits(process, call, other=100)
                self.assert_waits(process, "cudaDeviceSynchronize", spin=200)

    def test_a_peer_copy_joins_its_two_gpus(self):
        process = self.on_two("peer_copies")
        (copies,) = process["transfers"]
        self.assertEqual(
            (copies["name"], copies["count"], copies["bytes"]),
            ("copy between devices", 2, 96 << 20),
        )
        waits = process.call("cudaDeviceSynchronize")["waited_for"]
        self.assertEqual([work["name"] for work in waits][:2], [OTHER, "copy between devices"])
