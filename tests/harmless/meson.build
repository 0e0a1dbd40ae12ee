foreach name : ['generated_reads', 'partial_waits', 'without_getfd']
  executable(name, name + '.c', c_args: fixture_args, include_directories: root,
    dependencies: dependency('threads'), override_options: ['b_sanitize=none'])
endforeach

system_tests += [['harmless', files('../tracer/expect.c', 'test_wakeups.c'), []]]
