gtest = dependency('gtest', main: true, required: get_option('tests'), include_type: 'system')
unit_options = {'include_directories': includes, 'link_with': [cupti_sources, cupti_locate, core],
                'override_options': as_one_file + 'optimization=0',
                'cpp_args': '-DCUTRACE_CAPTURES="@0@"'.format(meson.project_source_root() / 'tests/captures')}

if gtest.found()
  unit_tests = executable('unit_tests', 'account_test.cpp', 'budget_test.cpp', 'steps_test.cpp',
                          'answer_test.cpp', 'card_test.cpp', 'debug_code_test.cpp',
                          'format_test.cpp', 'pace_test.cpp', 'replay_test.cpp',
                          'event_ring_test.cpp', 'collector_test.cpp', 'helpers_test.cpp', 'holdings_test.cpp', 'kernel_test.cpp',
                          'ledger_test.cpp', 'lines_test.cpp', 'recorder_test.cpp', 'stack_test.cpp',
                          'range_times_test.cpp', 'short_names_test.cpp', 'verdict_test.cpp',
                          'wait_attribution_test.cpp', dependencies: [gtest, cuda_headers, system],
                          kwargs: unit_options)
  test('unit_tests', unit_tests, suite: 'unit', protocol: 'gtest', timeout: 300)

  if has_command
    test('estimate_tests',
         executable('estimate_tests', 'estimate_test.cpp', 'as_light.cpp', 'probe_test.cpp', 'stream_queue_test.cpp',
                    dependencies: [gtest, system],
                    kwargs: unit_options + {'link_with': [command, cupti_locate, core]}),
         suite: 'unit', protocol: 'gtest', timeout: 300)
    test('served_processes',
         executable('served_processes_test', 'served_processes_test.cpp',
                    include_directories: includes, link_with: [command, cupti_locate, core],
                    override_options: ['optimization=0'], dependencies: [gtest, system]),
         suite: 'unit', protocol: 'gtest')
  endif

  rapidcheck = cpp.find_library('rapidcheck', has_headers: 'rapidcheck.h',
                                required: get_option('rapidcheck'))
  if rapidcheck.found()
    test('histogram_properties',
         executable('histogram_properties', 'histogram_properties.cpp',
                    dependencies: [gtest, rapidcheck, system], kwargs: unit_options),
         suite: 'unit', protocol: 'gtest', env: {'RC_PARAMS': 'seed=1 max_success=500'},
         timeout: 300)
  endif
endif

if get_option('fuzzer')
  executable('fuzz_reader', 'fuzz_reader.cpp', include_directories: includes,
             link_with: [command, cupti_locate, core], link_args: '-fsanitize=fuzzer',
             dependencies: [json, system])
endif
