groups += {'collect': files(
  'budget_tracker.cpp',
  'graph_shares.cpp',
  'paging_tracker.cpp',
  'wait_tracker.cpp',
)}
