/* A signal that the program ignores, or our attaching, neither fails a call nor cuts it short. */
#include "tests/tracer/expect.h"

#define GENERATED_READS fixture("../harmless/generated_reads")
#define PARTIAL_WAITS fixture("../harmless/partial_waits")

Test(wakeups, reads_of_generated_data_and_copies_are_whole)
{
    assert_contains(output_of(record(GENERATED_READS)), "file_to_file");
}

Test(wakeups, calls_that_wait_for_the_rest_are_whole)
{
    assert_contains(output_of(record(PARTIAL_WAITS)), "timeouts");
}

Test(wakeups, also_where_every_call_stops)
{
    output_of(run(fixture("launcher"), "no-seccomp", RECORD, PARTIAL_WAITS));
}

Test(wakeups, also_where_descriptors_cannot_be_copied)
{
    const char *cases[] = {"waitall_message", "peek", "datagram_batch", "sends"};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        output_of(
            run(fixture("../harmless/refusing"), "pidfd_getfd", RECORD, PARTIAL_WAITS, cases[i]));
}

Test(wakeups, attaching_cuts_no_generated_read_short)
{
    Child reader = child_start(GENERATED_READS, "on");
    child_line(reader.out);
    Result attached = record("--pid", text_of("%d", reader.pid), "--duration", "100ms");
    output_of(attached);
    output_of(child_finish(&reader));
}
