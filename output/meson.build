output_sources = files(
  'atomic_file.c',
  'benchmark_json.c',
  'callgrind.c',
  'export_samples.c',
  'pprof.c',
  'call_tree.c',
  'column.c',
  'fifo.c',
  'figures.c',
  'folded.c',
  'json_value.c',
  'massif_write.c',
  'profile_load.c',
  'profile_read.c',
  'profile_schema.c',
  'profile_write.c',
  'places.c',
  'stack_rows.c',
  'stack_summary.c',
  'summary.c',
  'text.c',
  'timeline.c',
  'massif_read.c',
)
subdir('gate')
subdir('html')
subdir('views')
output_dep = declare_dependency(
  link_with: static_library('output', output_sources,
    c_args: strict, dependencies: [profile_dep, jansson, zlib]),
  dependencies: [profile_dep, jansson, zlib])
