groups += {'collect': files(
  'paging_tracker.cpp',
  'wait_tracker.cpp',
)}
