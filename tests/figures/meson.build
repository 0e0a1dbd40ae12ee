foreach name : ['file_readers', 'large_free', 'racing_mappers', 'repeated_views', 'secret_break',
                'secret_family', 'swapped_files', 'truncations', 'twin_peaks', 'zero_pages']
  executable(name, name + '.c', c_args: fixture_args, include_directories: root,
    dependencies: dependency('threads'), override_options: ['b_sanitize=none'])
endforeach
shared_module('old_kernel', 'old_kernel.c', include_directories: root,
  override_options: ['b_sanitize=none'])
system_tests += [['figures', files('../tracer/expect.c', 'test_figures.c'), [output_dep]]]
