project('pagetrace', 'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>=0.61',
  default_options: ['c_std=gnu11', 'buildtype=debugoptimized', 'warning_level=2'])

cc = meson.get_compiler('c')
add_project_arguments('-D_GNU_SOURCE', '-DPAGETRACE_VERSION="@0@"'.format(meson.project_version()),
  language: 'c')
strict = ['-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wformat=2', '-Wvla']
if get_option('fatal_warnings')
  strict += '-Werror'
endif

root = include_directories('.')
glib = dependency('glib-2.0', version: '>=2.68', include_type: 'system')
jansson = dependency('jansson')
deflate = cc.find_library('deflate')
libm = cc.find_library('m')

install_headers('include/pagetrace.h')
subdir('base')
subdir('profile')
subdir('symbols')
if get_option('static') and dependency('libelf').version() == '0.192'
  symbols_dep = declare_dependency(dependencies: symbols_dep,
    link_with: static_library('elfutils_0_192', 'packaging/elfutils_0_192.c'))
endif
subdir('output')
subdir('tracer')
subdir('cli')
subdir('packaging')
if get_option('tests')
  subdir('tests')
elif get_option('fuzzers')
  subdir('tests/fuzz')
endif
