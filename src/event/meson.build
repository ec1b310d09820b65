engine_sources += files(
  'call_value.c',
  'catalog.c',
  'clock.c',
  'event.c',
  'goroutine.c',
  'labels.c',
  'loss_totals.c',
  'packed.c',
  'readings.c',
  'request.c',
  'syscall_sum.c',
  'wait_cause.c',
)
