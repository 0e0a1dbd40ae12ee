output_sources = files(
  'common/call_tree.c', 'common/figures.c', 'common/json_value.c', 'common/stack_rows.c',
  'common/table.c', 'common/text.c',
  'export/benchmark_json.c', 'export/callgrind.c', 'export/export_samples.c', 'export/folded.c',
  'export/massif_write.c', 'export/pprof.c',
  'file/atomic_file.c', 'file/column.c', 'file/fifo.c', 'file/massif_read.c', 'file/profile_load.c',
  'file/profile_read.c', 'file/profile_schema.c', 'file/profile_write.c',
  'gate/json.c', 'gate/markdown.c', 'gate/text.c', 'gate/wording.c',
  'html/data.c', 'html/html.c', 'html/packer.c',
  'summary/places.c', 'summary/summary.c', 'summary/thread_summary.c', 'summary/timeline.c',
  'views/callers.c', 'views/graph.c', 'views/json_report.c', 'views/kinds.c', 'views/leaks.c',
  'views/phases.c', 'views/processes.c', 'views/report.c', 'views/site_table.c', 'views/sites.c',
  'views/sizes.c', 'views/table.c', 'views/text_report.c', 'views/threads.c', 'views/tree.c',
)
subdir('html')
output_dep = declare_dependency(
  link_with: static_library('output', output_sources,
    c_args: strict, dependencies: [profile_dep, jansson, deflate]),
  dependencies: [profile_dep, jansson, deflate])
