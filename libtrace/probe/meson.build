lone_sources += files(
  'context_events.cpp',
  'stream_probe.cpp',
)
