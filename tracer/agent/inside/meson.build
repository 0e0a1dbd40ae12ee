# The agent is not installed: pagetrace carries it. It is built apart from the user's flags, which
# could add calls, relocations or vector registers.
agent_sources = files('entry_@0@.S'.format(host_machine.cpu_family()),
  'blocks.c', 'calls.c', 'enter.c', 'release.c', 'ring.c', 'sampler.c', 'walk.c')
agent_flags = ['-O2', '-ffreestanding', '-fPIE', '-fvisibility=hidden', '-fno-strict-aliasing',
  '-fno-stack-protector', '-fno-jump-tables', '-fasynchronous-unwind-tables', '-mgeneral-regs-only',
  '-U_FORTIFY_SOURCE', '-Wall', '-Wextra'] + strict + cc.get_supported_arguments(
  '-mno-outline-atomics', '-mbranch-protection=none', '-fcf-protection=none',
  '-fno-tree-loop-distribute-patterns')
agent_image = custom_target('agent', input: agent_sources, output: 'agent.elf',
  depend_files: files('agent.ld', 'inside.h', 'protocol.h'),
  command: cc.cmd_array() + agent_flags + ['-I' + meson.project_source_root(), '@INPUT@',
    '-nostdlib', '-static', '-no-pie', '-s', '-Wl,--build-id=none,-z,max-page-size=4096',
    '-T', meson.current_source_dir() / 'agent.ld', '-o', '@OUTPUT@'])

agent_object = custom_target('agent_object',
  input: 'embed.S', output: 'embed.o', depends: agent_image,
  command: cc.cmd_array() + ['-c', '@INPUT@', '-o', '@OUTPUT@',
    '-DIMAGE="@0@"'.format(agent_image.full_path())])
