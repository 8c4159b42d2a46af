groups += {'record': groups['record'] + files(
  'allocation_log.cpp',
  'ledger.cpp',
)}
