cupti_locate = static_library('locate', 'locate.cpp', kwargs: library_options,
                              cpp_args: sections + '-DCUTRACE_TOOLKIT="@0@"'.format(cuda_root))

cupti_sources = static_library('sources', 'activity.cpp', 'api.cpp', 'callbacks.cpp',
                               'context_sampler.cpp', 'counter_calls.cpp', 'counters.cpp',
                               'debug_code.cpp', 'finalizer.cpp', 'kernel_lines.cpp', 'line_totals.cpp',
                               'range_profiler.cpp', 'record_decoder.cpp', 'tracing.cpp',
                               override_options: as_one_file,
                               cpp_args: sections, dependencies: cuda_headers,
                               kwargs: library_options)
