both = ['attach', 'attach_access', 'attach_ending', 'budget', 'call_table', 'calls', 'card', 'collectives', 'cupti', 'devices',
        'failures', 'module', 'recipes', 'tensors', 'wheel',
        'harmless', 'hazards', 'hidden_wait', 'jobs', 'kernel_lines', 'ledger', 'live', 'mishaps', 'overtime', 'patterns', 'probe',
        'ranges', 'repeats', 'sampler', 'sampler_sandboxes', 'sites', 'survival', 'usdt']
suites = {
  'double': both + ['bench', 'budget_limits', 'causes', 'changes', 'command', 'compare', 'device_findings', 'evidence',
                    'exports', 'files', 'findings_bench', 'habits', 'install', 'kept_lines', 'kernels', 'layers', 'library',
                    'live_memory', 'managed_count', 'manual', 'names', 'narrowing', 'answer', 'page', 'page_budget', 'page_evidence',
                    'page_state', 'python', 'python_launches', 'python_observer',
                    'recordings', 'roster', 'viewers', 'runner', 'serve', 'dashboard', 'stacks',
                    'tables', 'bench_driver', 'bench_statistics', 'bench_torch'],
  'gpu': both + ['bottlenecks', 'budget_programs', 'findings', 'frameworks', 'nvidia_tools', 'soak', 'workloads'],
}

# These find every traced process, so nothing runs beside them. On a GPU, all time what they run.
alone = ['attach', 'attach_access', 'attach_ending', 'live', 'live_memory', 'roster', 'serve',
         'dashboard']

foreach backend, modules : suites
  foreach module : modules
    test(module, python, args: ['-B', files('run_tap.py'), 'test_' + module], suite: backend,
         protocol: 'tap', timeout: 900, is_parallel: backend == 'double' and module not in alone,
         env: {'CUTRACE_TEST_BUILD': meson.project_build_root(), 'CUTRACE_TEST_BACKEND': backend})
  endforeach
endforeach
