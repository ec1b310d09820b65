cli_sources += files(
  'command_table.c',
  'completions.c',
  'dispatch.c',
  'help.c',
  'mistakes.c',
  'pager.c',
)
subdir('commands')
subdir('options')
subdir('profilers')

# Each gets a man page.
command_names = [
  'blktrace', 'breakpoint', 'hrtimer', 'irq-off', 'kvm-exit', 'nested-trace', 'oncpu', 'page-faults',
  'percpu-stat', 'rundelay', 'sched-migrate', 'syscalls', 'task-state',
  'collect', 'control', 'doctor', 'dump', 'graph', 'info', 'kmemleak', 'list', 'live', 'merge',
  'multi-trace', 'num-dist', 'profile', 'record', 'recv', 'replay', 'report', 'script', 'sql', 'stat',
  'top', 'trace', 'tui', 'view', 'why',
]
