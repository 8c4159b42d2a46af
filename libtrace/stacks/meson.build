groups += {'record': files(
  'python_frames.cpp',
  'python_walker.cpp',
  'stack_table.cpp',
  'stack_walker.cpp',
  'unwind_rule.cpp',
)}
