/* Threads map and unmap at once, so the order of their stops is not that of their calls. */
#include "tests/fixtures/fixture.h"

enum { THREADS = 4 };

static pthread_barrier_t start;

OWN_FRAME void *race(void *unused)
{
    pthread_barrier_wait(&start);
    for (int i = 0; i < 3; i++)
        munmap(map_with(NULL, 1024 * MIB, PROT_NONE, ANONYMOUS), 1024 * MIB);
    return unused;
}

int main(void)
{
    pthread_t threads[THREADS];
    pthread_barrier_init(&start, NULL, THREADS);
    for (int i = 0; i < THREADS; i++)
        require(pthread_create(&threads[i], NULL, race, NULL) == 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    expect("mapped peak", "", kernel_figure("status", "VmPeak:"));
    expect("mapped peak", "[unobserved]", 0);
    return 0;
}
