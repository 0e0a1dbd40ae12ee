foreach name : ['family', 'forks_meanwhile', 'grown_stack', 'hot_spike', 'in_the_way',
                'interfaces', 'seeded', 'service']
  executable(name, 'fixtures' / name + '.c', c_args: fixture_args + ['-fno-builtin'],
    link_args: '-Wl,-z,now', include_directories: root, dependencies: dependency('threads'),
    override_options: ['b_sanitize=none'])
endforeach

system_tests += [['agent', files('../tracer/expect.c', 'test_agent.c'), []]]
