groups += {'record': files(
  'backward_caller.cpp',
  'memory_reader.cpp',
  'python_codes.cpp',
  'python_frames.cpp',
  'python_observer.cpp',
  'python_threads.cpp',
  'python_walker.cpp',
  'stack_table.cpp',
  'stack_walker.cpp',
  'unwind_rule.cpp',
)}
