foreach name : ['generated_reads', 'many_mappings', 'many_stacks', 'partial_waits', 'refusing']
  executable(name, name + '.c', c_args: fixture_args, include_directories: root,
    dependencies: dependency('threads'), override_options: ['b_sanitize=none'])
endforeach

system_tests += [['harmless', files(
  '../tracer/expect.c',
  'test_limits.c',
  'test_streams.c',
  'test_wakeups.c',
), []]]
