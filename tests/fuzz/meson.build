fuzz_targets = {'elf': symbols_dep, 'perf_map': symbols_dep, 'proc': tracer_dep, 'profile': output_dep,
  'records': tracer_dep}
foreach name, needs : fuzz_targets
  if get_option('tests')
    unit_tests += [['fuzz-' + name, files(name + '.c', 'replay.c'),
      [needs, declare_dependency(compile_args: '-DTARGET="@0@"'.format(name))]]]
  else
    executable(name, name + '.c', dependencies: needs, link_args: '-fsanitize=fuzzer')
  endif
endforeach
