groups += {'collect': files(
  'budget_tracker.cpp',
  'paging_tracker.cpp',
  'wait_tracker.cpp',
)}
