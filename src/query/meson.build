engine_sources += files(
  'async_spans.c',
  'call_feed.c',
  'call_scan.c',
  'call_tree.c',
  'durations.c',
  'event_walk.c',
  'labels.c',
  'name_groups.c',
  'requests.c',
  'thread_waits.c',
  'time_model.c',
  'timeline.c',
  'track.c',
  'tree_estimates.c',
)
subdir('summary')
