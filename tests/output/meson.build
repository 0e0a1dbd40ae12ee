unit_tests += [['output',
  files('sample.c', 'test_atomic_file.c', 'test_profile_file.c', 'test_summary.c', 'test_trim.c',
    'test_views.c'),
  output_dep]]
executable('known_figures', 'known_figures.c', c_args: fixture_args,
  override_options: ['b_sanitize=none'])
executable('failing_sync', 'failing_sync.c', include_directories: root,
  override_options: ['b_sanitize=none'])
system_tests += [['report', files('test_command.c', 'test_recorded.c', 'test_saving.c'), []]]
