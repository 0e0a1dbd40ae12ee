# The library names no libc and no symbol versions, so it loads under whichever the program has.
# It is not installed: pagetrace carries it.
heap_library = shared_module('pagetrace-heap',
  'lookup.c', 'malloc.c', 'operators.c', 'block_events.c', 'sampler.c', 'sender.c', 'sites.c',
  include_directories: root,
  gnu_symbol_visibility: 'hidden',
  c_args: strict + ['-U_FORTIFY_SOURCE', '-fno-builtin', '-fno-stack-protector', '-g0',
    '-fasynchronous-unwind-tables', '-ftls-model=initial-exec']
    + cc.get_supported_arguments('-mno-outline-atomics'),
  link_args: ['-nostdlib', '-Wl,-z,now,-z,initfirst,-z,nodelete,-Bsymbolic-functions'],
  override_options: ['b_sanitize=none', 'b_coverage=false', 'b_lto=false', 'optimization=2'])

heap_library_object = custom_target('heap_library_object',
  input: 'embed.S', output: 'embed.o', depends: heap_library,
  command: cc.cmd_array() + ['-c', '@INPUT@', '-o', '@OUTPUT@',
    '-DLIBRARY="@0@"'.format(heap_library.full_path())])
