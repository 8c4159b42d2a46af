groups += {'card': files(
  'card_log.cpp',
  'card_reader.cpp',
  'card_watch.cpp',
  'cards.cpp',
  'nvml.cpp',
)}
