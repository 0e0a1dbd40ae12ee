/* For the static build alone. The archives of elfutils 0.192, which Debian 13 has, call these
 * functions but were shipped without them. Each is a <search.h> call on a structure that begins
 * with the tree's root. They take no lock: pagetrace uses a file from one thread at a time. */
#include <search.h>
#include <stddef.h>

void eu_search_tree_init(void **root)
{
    *root = NULL;
}

void *eu_tsearch(const void *key, void **root, int (*order)(const void *, const void *))
{
    return tsearch(key, root, order);
}

void *eu_tfind(const void *key, void **root, int (*order)(const void *, const void *))
{
    return tfind(key, root, order);
}

void *eu_tdelete(const void *key, void **root, int (*order)(const void *, const void *))
{
    return tdelete(key, root, order);
}

void eu_tdestroy(void **root, void (*release)(void *))
{
    tdestroy(*root, release);
    *root = NULL;
}

void eu_search_tree_fini(void **root, void (*release)(void *))
{
    eu_tdestroy(root, release);
}
