profile_sources = files(
  'compare/compare.c', 'compare/names.c', 'compare/runs.c', 'compare/setup.c', 'compare/stacks.c',
  'data/profile.c',
  'query/function_name.c', 'query/known_functions.c', 'query/origin.c', 'query/selection.c',
  'query/trim.c',
  'record/block_table.c', 'record/blocks.c', 'record/census.c', 'record/labels.c',
  'record/ledger.c', 'record/memory_map.c', 'record/peak_tracker.c', 'record/process_log.c',
  'record/recorder.c', 'record/restack.c', 'record/spans.c', 'record/timeline.c',
)
profile_dep = declare_dependency(
  link_with: static_library('profile', profile_sources,
    c_args: strict, dependencies: base_dep),
  dependencies: base_dep)
