groups += {'collect': files(
  'budget_tracker.cpp',
  'estimate_tracker.cpp',
  'graph_shares.cpp',
  'paging_tracker.cpp',
  'probing.cpp',
  'wait_tracker.cpp',
)}
