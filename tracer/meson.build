subdir('agent/inside')

tracer_sources = files(
  'agent/heap.c', 'agent/heap_events.c', 'agent/heap_preload.c', 'agent/heap_rules.c',
  'code/call_stacks.c', 'code/library.c', 'code/naming.c', 'code/process_code.c',
  'control/attach.c', 'control/calls.c', 'control/clone.c', 'control/early_end.c',
  'control/error_stream.c', 'control/launch.c', 'control/mark_socket.c', 'control/prediction.c',
  'control/recording.c', 'control/session.c', 'control/supervisor.c', 'control/tick.c',
  'kernel/filter.c', 'kernel/guard.c', 'kernel/maps.c', 'kernel/mounts.c', 'kernel/pages.c',
  'kernel/proc.c', 'kernel/program.c', 'kernel/wait.c',
  'model/address_space.c', 'model/backing.c', 'model/counters.c', 'model/estimate.c',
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
  link_with: static_library('tracer', tracer_sources, heap_library_object,
    c_args: strict, dependencies: tracer_needs),
  dependencies: tracer_needs)
