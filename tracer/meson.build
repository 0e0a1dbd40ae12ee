subdir('agent/inside')

tracer_sources = files(
  'agent/agent.c', 'agent/allocators.c', 'agent/allowance.c', 'agent/hooks.c', 'agent/instance.c',
  'agent/main_stack.c', 'agent/place.c', 'agent/records.c', 'agent/rules.c', 'agent/sandbox.c', 'agent/withdraw.c',
  'agent/stub_@0@.c'.format(host_machine.cpu_family()),
  'code/call_stacks.c', 'code/library.c', 'code/naming.c', 'code/process_code.c',
  'control/attach.c', 'control/clone.c', 'control/early_end.c',
  'control/error_stream.c', 'control/launch.c', 'control/mark_socket.c',
  'control/recording.c', 'control/session.c', 'control/supervisor.c', 'control/tick.c',
  'kernel/filter.c', 'kernel/guard.c', 'kernel/maps.c', 'kernel/mounts.c', 'kernel/pages.c',
  'kernel/proc.c', 'kernel/program.c', 'kernel/remote.c', 'kernel/wait.c',
  'model/address_space.c', 'model/backing.c', 'model/calls.c', 'model/counters.c', 'model/estimate.c',
  'model/event.c', 'model/in_flight.c', 'model/lifecycle.c', 'model/marks.c', 'model/model.c',
  'model/page_scan.c', 'model/reconcile.c', 'model/residency.c', 'model/snapshots.c',
  'model/tracee.c', 'model/unwind.c',
  'self/rescue.c', 'self/rlimits.c', 'self/setup.c', 'self/timer.c', 'self/workers.c',
  'thread_stacks/overflow.c', 'thread_stacks/thread_stacks.c', 'thread_stacks/thread_start.c',
  'thread_stacks/watermark.c',
  'touch/fault_samples.c', 'touch/touch.c',
  'wakeups/deadline.c', 'wakeups/descriptor.c', 'wakeups/partial_io.c', 'wakeups/remainder.c',
  'wakeups/restart.c', 'wakeups/wakeup.c',
  'kernel/arch_@0@.c'.format(host_machine.cpu_family()),
)
tracer_needs = [profile_dep, symbols_dep, dependency('libelf'), dependency('threads')]
tracer_dep = declare_dependency(
  link_with: static_library('tracer', tracer_sources, agent_object,
    c_args: strict, dependencies: tracer_needs),
  dependencies: tracer_needs)
