engine_sources += files(
  'admission.c',
  'code_writes.c',
  'debugger_view.c',
  'entry.c',
  'image.c',
  'locked_memory.c',
  'mailbox.c',
  'open_frames.c',
  'patch.c',
  'regions.c',
  'resident.c',
  'resume_points.c',
  'sharing.c',
  'unpatch.c',
  'visit.c',
)
subdir('x86_64')
