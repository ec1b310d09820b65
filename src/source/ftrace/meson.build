engine_sources += files(
  'frames.c',
  'kernel_graph.c',
  'pages.c',
)
