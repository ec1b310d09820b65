engine_sources += files(
  'config.c',
  'probes.c',
  'programs.c',
  'ptrace_copy.c',
  'ptrace_helper.c',
  'ptraced.c',
  'records.c',
  'request_event.c',
  'return_probes.c',
  'ring_losses.c',
  'tasks.c',
  'tracepoint_set.c',
)
