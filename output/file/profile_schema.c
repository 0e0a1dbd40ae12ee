#include "output/file/profile_schema.h"

#define FIELD(key, Owner, member, ...)                                                             \
    {                                                                                              \
        key, offsetof(Owner, member), sizeof(((Owner *)0)->member), .type = __VA_ARGS__            \
    }
#define SAME(Owner, member, ...) FIELD(#member, Owner, member, __VA_ARGS__)
#define NUMBER(Owner, member) SAME(Owner, member, FIELD_NUMBER)
#define PER_METRIC(suffix, Owner, member, ...)                                                     \
    FIELD("mapped" suffix, Owner, member[METRIC_MAPPED], __VA_ARGS__),                             \
        FIELD("committed" suffix, Owner, member[METRIC_COMMITTED], __VA_ARGS__),                   \
        FIELD("resident" suffix, Owner, member[METRIC_RESIDENT], __VA_ARGS__),                     \
        FIELD("anon" suffix, Owner, member[METRIC_ANON], __VA_ARGS__),                             \
        FIELD("heap" suffix, Owner, member[METRIC_HEAP], __VA_ARGS__)

static const Field frame_fields[] = {
    SAME(Frame, function, FIELD_TEXT),
    SAME(Frame, file, FIELD_TEXT),
    SAME(Frame, module, FIELD_TEXT),
    NUMBER(Frame, offset),
    NUMBER(Frame, line),
    SAME(Frame, inlined, FIELD_FLAG),
    {0},
};

static const Field stack_fields[] = {
    SAME(StackNode, caller, FIELD_CALLER),
    SAME(StackNode, frame, FIELD_FRAME),
    {0},
};

static const Field kind_fields[] = {
    SAME(Kind, class, FIELD_CHOICE, .choices = kind_class_names),
    SAME(Kind, name, FIELD_TEXT),
    {0},
};

const Field profile_table_fields[] = {
    SAME(Profile, frames, FIELD_TABLE, .fields = frame_fields),
    SAME(Profile, stacks, FIELD_TABLE, .fields = stack_fields, .first_row = 1),
    SAME(Profile, kinds, FIELD_LIST, .fields = kind_fields, .first_row = 1),
    {0},
};

const Field share_fields[] = {
    SAME(Share, stack, FIELD_STACK),
    SAME(Share, kind, FIELD_KIND),
    NUMBER(Share, bytes),
    NUMBER(Share, blocks),
    {0},
};

static const Field snapshot_fields[] = {
    FIELD("time_us", Snapshot, totals.time_us, FIELD_NUMBER),
    FIELD("time", Snapshot, totals.time, FIELD_NUMBER),
    PER_METRIC("", Snapshot, totals.bytes, FIELD_NUMBER),
    FIELD("heap_extra_bytes", Snapshot, totals.heap_extra_bytes, FIELD_NUMBER),
    FIELD("heap_blocks", Snapshot, totals.heap_blocks, FIELD_NUMBER),
    FIELD("stack_bytes", Snapshot, totals.stack_bytes, FIELD_NUMBER),
    FIELD("swap_bytes", Snapshot, totals.swap_bytes, FIELD_NUMBER),
    FIELD("hugetlb_bytes", Snapshot, totals.hugetlb_bytes, FIELD_NUMBER),
    PER_METRIC("_tree", Snapshot, trees, FIELD_TREE),
    SAME(Snapshot, label, FIELD_TEXT),
    NUMBER(Snapshot, peaks),
    SAME(Snapshot, is_exit, FIELD_FLAG),
    {0},
};

static const Field flow_fields[] = {
    NUMBER(Flow, acquisitions),
    NUMBER(Flow, acquired_bytes),
    NUMBER(Flow, releases),
    NUMBER(Flow, released_bytes),
    {0},
};

static const Field stack_activity_fields[] = {
    SAME(StackActivity, stack, FIELD_STACK),
    FIELD("acquisitions", StackActivity, flow.acquisitions, FIELD_NUMBER),
    FIELD("acquired_bytes", StackActivity, flow.acquired_bytes, FIELD_NUMBER),
    FIELD("releases", StackActivity, flow.releases, FIELD_NUMBER),
    FIELD("released_bytes", StackActivity, flow.released_bytes, FIELD_NUMBER),
    FIELD("small", StackActivity, acquisitions_by_class[SIZE_SMALL], FIELD_NUMBER),
    FIELD("medium", StackActivity, acquisitions_by_class[SIZE_MEDIUM], FIELD_NUMBER),
    FIELD("large", StackActivity, acquisitions_by_class[SIZE_LARGE], FIELD_NUMBER),
    FIELD("very_large", StackActivity, acquisitions_by_class[SIZE_VERY_LARGE], FIELD_NUMBER),
    {0},
};

static const Field activity_fields[] = {
    SAME(Activity, stacks, FIELD_TABLE, .fields = stack_activity_fields),
    SAME(Activity, sizes, FIELD_SIZES, .fields = flow_fields),
    {0},
};

static const Field history_fields[] = {
    SAME(History, snapshots, FIELD_TABLE, .fields = snapshot_fields),
    PER_METRIC("_activity", History, activity, FIELD_ACTIVITY, .fields = activity_fields),
    {0},
};

static const char *const end_kind_names[] = {"running", "exited", "signaled", "detached", NULL};

static const Field ending_fields[] = {
    SAME(Ending, kind, FIELD_CHOICE, .choices = end_kind_names),
    SAME(Ending, value, FIELD_INT),
    {0},
};

static const Field thread_fields[] = {
    SAME(Thread, tid, FIELD_INT),
    SAME(Thread, name, FIELD_TEXT),
    SAME(Thread, is_main, FIELD_FLAG),
    NUMBER(Thread, count),
    SAME(Thread, start, FIELD_STACK),
    SAME(Thread, created_by, FIELD_STACK),
    NUMBER(Thread, stack_size),
    NUMBER(Thread, stack_used),
    SAME(Thread, used_is_bound, FIELD_FLAG),
    SAME(Thread, unavailable, FIELD_TEXT),
    NUMBER(Thread, altstack_size),
    NUMBER(Thread, altstack_used),
    SAME(Thread, overflow, FIELD_STACK),
    {0},
};

static const Field process_fields[] = {
    SAME(Process, pid, FIELD_INT),
    SAME(Process, parent_pid, FIELD_INT),
    SAME(Process, command, FIELD_PACKED_WORDS),
    SAME(Process, ending, FIELD_RECORD, .fields = ending_fields),
    NUMBER(Process, start_us),
    NUMBER(Process, end_us),
    NUMBER(Process, count),
    PER_METRIC("_peak", Process, peak, FIELD_NUMBER),
    SAME(Process, threads, FIELD_LIST, .fields = thread_fields),
    SAME(Process, history, FIELD_HISTORY, .fields = history_fields),
    {0},
};

static const Field span_fields[] = {
    SAME(Span, name, FIELD_TEXT),
    SAME(Span, is_scope, FIELD_FLAG),
    NUMBER(Span, entries),
    NUMBER(Span, start_us),
    NUMBER(Span, duration_us),
    PER_METRIC("_flow", Span, flow, FIELD_RECORD, .fields = flow_fields),
    PER_METRIC("_peak", Span, peak, FIELD_NUMBER),
    {0},
};

static const Field machine_fields[] = {
    NUMBER(Machine, cpus),
    NUMBER(Machine, ram_bytes),
    NUMBER(Machine, page_bytes),
    NUMBER(Machine, stack_limit_bytes),
    SAME(Machine, thp, FIELD_TEXT),
    SAME(Machine, kernel, FIELD_TEXT),
    SAME(Machine, architecture, FIELD_TEXT),
    {0},
};

static const Field settings_fields[] = {
    SAME(Settings, time_unit, FIELD_CHOICE, .choices = time_unit_names),
    NUMBER(Settings, depth),
    SAME(Settings, threshold_percent, FIELD_PERCENT),
    SAME(Settings, alloc_fns, FIELD_WORDS),
    SAME(Settings, ignore_fns, FIELD_WORDS),
    SAME(Settings, stacks, FIELD_FLAG),
    SAME(Settings, without_children, FIELD_FLAG),
    SAME(Settings, touch, FIELD_FLAG),
    NUMBER(Settings, heap_sample_bytes),
    {0},
};

const Field profile_fields[] = {
    SAME(Profile, command, FIELD_WORDS),
    SAME(Profile, description, FIELD_TEXT),
    SAME(Profile, from_massif, FIELD_FLAG),
    SAME(Profile, settings, FIELD_RECORD, .fields = settings_fields),
    SAME(Profile, machine, FIELD_RECORD, .fields = machine_fields),
    SAME(Profile, ending, FIELD_RECORD, .fields = ending_fields),
    NUMBER(Profile, duration_us),
    SAME(Profile, concurrent, FIELD_FLAG),
    SAME(Profile, heap_partial, FIELD_TEXT),
    PER_METRIC("_unavailable", Profile, unavailable, FIELD_TEXT),
    PER_METRIC("_ignored_bytes", Profile, ignored_bytes, FIELD_NUMBER),
    NUMBER(Profile, touch_samples),
    NUMBER(Profile, touch_samples_lost),
    SAME(Profile, notes, FIELD_NOTES),
    SAME(Profile, spans, FIELD_LIST, .fields = span_fields),
    SAME(Profile, history, FIELD_HISTORY, .fields = history_fields),
    SAME(Profile, processes, FIELD_PROCESSES, .fields = process_fields),
    {0},
};

uint64_t field_get(const Field *field, const void *owner)
{
    const void *at = (const char *)owner + field->offset;
    if (field->size == sizeof(bool))
        return *(const bool *)at;
    return field->size == sizeof(uint32_t) ? *(const uint32_t *)at : *(const uint64_t *)at;
}

void field_set(const Field *field, void *owner, uint64_t value)
{
    void *at = (char *)owner + field->offset;
    if (field->size == sizeof(bool))
        *(bool *)at = value;
    else if (field->size == sizeof(uint32_t))
        *(uint32_t *)at = value;
    else
        *(uint64_t *)at = value;
}
