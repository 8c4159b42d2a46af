"""Each call is seen once, however the program reaches CUDA."""

import itertools

from harness import (
    MODES,
    MS,
    ON_GPU,
    OTHER,
    PROGRAMS,
    RUNTIMES,
    SPIN,
    TracingTest,
    doubles_only,
    program,
    virtual_time,
)


class Calls(TracingTest):
    def test_every_kind_of_launch_counts_once(self):
        for mode, runtime, stream in itertools.product(MODES, RUNTIMES, ("", "_ptsz")):
            with self.subTest(mode=mode, runtime=runtime + stream):
                process = self.scenario("launches", mode=mode, runtime=runtime + stream).process
                self.assert_counts(
                    process,
                    cudaLaunchKernel=8,
                    cudaLaunchKernelExC=4,
                    cudaLaunchCooperativeKernel=5,
                    cudaGraphLaunch=6,
                    cudaStreamSynchronize=2,
                    cudaMallocManaged=1,
                    cudaFree=1,
                )
                self.assertEqual(
                    (process["mode"], process["state"], process["dropped"]), (mode, "exited", 0)
                )
                self.assertEqual([call["name"] for call in process["calls"] if call["errors"]], [])
                by_driver = (mode, runtime) == ("light", "static")
                self.assertEqual(
                    process.call("cudaFree")["name"], "cuMemFree" if by_driver else "cudaFree"
                )
                self.assertEqual(
                    process.call("cudaLaunchKernel")["seen_as"],
                    {"cuLaunchKernel" if by_driver else "cudaLaunchKernel": 8},
                )
                self.assertEqual(process.kernels(), {SPIN: 12, OTHER: 2} if mode == "full" else {})

    def test_a_graph_is_timed_whole_and_its_kernels_are_named(self):
        (graph,) = self.scenario("launches").process["graphs"]
        self.assertEqual(graph["count"], 6)
        self.assertEqual(
            graph["kernels"], [{"name": SPIN, "nodes": 2}, {"name": OTHER, "nodes": 1}]
        )

    def test_copies_and_memsets_are_recorded(self):
        process = self.scenario("transfers").process
        self.assertEqual(
            {t["name"]: (t["count"], t["bytes"]) for t in process["transfers"]},
            {
                "memset": (1, 4096),
                "copy host to device": (1, 1024),
                "copy device to host": (2, 8192),
            },
        )
        light = self.scenario("transfers", mode="light").process
        self.assert_counts(light, cudaMemcpy=3, cudaMemset=1)
        self.assertEqual(
            light.call("cudaMemcpy")["seen_as"], {"cuMemcpyDtoH": 2, "cuMemcpyHtoD": 1}
        )
        self.assertIsNone(light.call("cudaMemcpy")["wait_ns"])

    @virtual_time
    def test_the_first_call_holds_the_start_up(self):
        for mode, runtime in (("full", "static"), ("full", "shared"), ("light", "shared")):
            with self.subTest(mode=mode, runtime=runtime):
                run = self.scenario("first_call", mode=mode, runtime=runtime)
                counts = run.process.counts()
                if ON_GPU:
                    counts.pop("cuInit", None)  # a pause in the start-up gives it a row of its own
                self.assertEqual(counts, {"cudaMallocManaged": 1, "cudaFree": 1})
                call = run.process.call("cudaMallocManaged")
                self.assertLessEqual(call["startup_ns"], call["total_ns"])
                self.assertLessEqual(call["total_ns"], int(run.stdout))
                self.assert_lasts(call["total_ns"], int(run.stdout))
                self.assert_lasts(call["startup_ns"], call["total_ns"], on_gpu_at_least=MS)
                self.assertRegex(run.stderr, "inside cu" if ON_GPU else "inside cudaMallocManaged")

    @virtual_time
    def test_light_shows_a_static_runtimes_start_up_as_driver_calls(self):
        process = self.scenario("first_call", mode="light").process
        start_up = {call["name"]: call["startup_ns"] for call in process["calls"]}
        self.assert_lasts(start_up.pop("cuInit"), 20 * MS, on_gpu_at_least=MS)
        self.assert_lasts(start_up.pop("cuDevicePrimaryCtxRetain"), 30 * MS, on_gpu_at_least=MS)
        self.assert_lasts(sum(start_up.values()), 0, on_gpu_at_least=0)
        self.assert_counts(process, cudaMallocManaged=1)

    def test_start_up_in_a_getter_is_not_given_to_the_next_call(self):
        run = self.scenario("getter_first")
        self.assertEqual(
            run.process.counts(),
            {"cuInit": 1, "cudaMallocManaged": 1, "cudaFree": 1, "cudaGetDeviceProperties": 1},
        )
        self.assertLessEqual(run.process.call("cudaMallocManaged")["total_ns"], int(run.stdout))

    @doubles_only
    @virtual_time
    def test_a_pause_in_the_runtimes_start_up_adds_none_of_its_queries(self):
        for step in "123":
            process = self.scenario("first_call", env={"DOUBLE_START_PAUSE_AT": step}).process
            self.assertEqual(process.counts(), {"cuInit": 1, "cudaMallocManaged": 1, "cudaFree": 1})

    def test_errors_are_counted_by_name(self):
        for mode, invalid in (
            ("full", "cudaErrorInvalidValue"),
            ("light", "CUDA_ERROR_INVALID_VALUE"),
        ):
            process = self.scenario("errors", mode=mode).process
            free = process.call("cudaFree")
            self.assertEqual(
                (free["count"], free["errors"], free["errors_by_name"]), (4, 2, {invalid: 2})
            )
            self.assertEqual(process.call("cudaMalloc")["errors"], 1)
            self.assertEqual(process.call("cudaStreamQuery")["errors"], 0)

    @virtual_time
    def test_a_driver_api_program(self):
        for mode in MODES:
            process = self.trace(PROGRAMS / "driver_program", "slow_free", mode=mode).process
            self.assert_counts(
                process,
                cuInit=1,
                cudaMallocManaged=3,
                cudaLaunchKernel=3,
                cudaFree=4,
                cudaStreamSynchronize=3,
            )
            self.assertEqual(process.call("cudaFree")["name"], "cuMemFree")
            self.assertEqual(
                [(f["call"], f["culprit"]) for f in process.findings() if f["id"] != "first-use"],
                [("cuMemFree", "spin")],
            )

    def test_threads_add_up(self):
        for mode in MODES:
            process = self.scenario("busy_threads", 4, 50, mode=mode, runtime="shared").process
            self.assert_counts(
                process,
                cudaLaunchKernel=2 + 4 * (3 + 50 * 99),
                cudaGraphLaunch=200,
                cudaStreamSynchronize=200,
            )
            self.assertEqual(process["dropped"], 0)
            for call in process["calls"]:
                self.assertEqual(
                    sum(bucket["count"] for bucket in call["histogram"]), call["count"]
                )
                figures = [
                    call[f"{key}_ns"] for key in ("min", "p50", "p90", "p99", "max", "total")
                ]
                self.assertEqual(figures, sorted(figures))

    def test_one_threads_frequent_launches_pass_to_the_hooks_and_stay_exact(self):
        for (threads, names), virtual in itertools.product(((1, 2), (4, 1)), (False, True)):
            process = self.scenario("launch_from_threads", threads, virtual=virtual).process
            launches = process.call("cudaLaunchKernel")
            self.assertEqual(
                (launches["name"], launches["count"], len(launches["seen_as"])),
                ("cudaLaunchKernel", 3000 * threads, names),
            )
            self.assertEqual((process.kernels(), process["dropped"]), ({SPIN: 3000 * threads}, 0))
            if virtual:
                longest = process.call("cudaStreamSynchronize")["slowest"][:threads]
                self.assertEqual(len(longest), threads)
                self.assert_lasts(sum(sync["wait_ns"] for sync in longest), 30 * MS * threads)

    def test_off_leaves_no_trace(self):
        run = self.trace(program("shared"), "launches", mode=" OFF ")
        self.assertEqual((run.captures(), run.stderr), ([], ""))

    @doubles_only
    def test_a_cuda_11_4_driver_is_traced_in_light(self):
        run = self.scenario("launches", env={"DOUBLE_DRIVER_VERSION": "11040"})
        self.assert_counts(run.process, cudaLaunchKernel=8, cudaGraphLaunch=6, cudaFree=1)
        self.assertEqual(run.process["mode"], "light")
        self.assertIn("the driver is for CUDA 11", run.process["mode_reason"])
