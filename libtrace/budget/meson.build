groups += {'budget': files(
  'budgeter.cpp',
  'budgeter_sweep.cpp',
  'idle_blame.cpp',
  'loop.cpp',
  'range_steps.cpp',
  'repetition.cpp',
  'step_finder.cpp',
  'thread_history.cpp',
)}
