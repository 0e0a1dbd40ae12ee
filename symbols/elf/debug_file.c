#include "symbols/elf/debug_file.h"

#include <libdeflate.h>
#include <lzma.h>

#define DEBUG_FOLDER "/usr/lib/debug"
#define EMBEDDED_MAX_BYTES (256 << 20)

typedef struct {
    const char *root;
    FileBudget *budget;
    const char *build_id; /* when NULL, the checksum decides */
    uint32_t checksum;
} Wanted;

static ElfFile *open_if_wanted(const char *path, const Wanted *wanted)
{
    g_autoptr(ElfFile) file = elf_file_create(file_image_open(path, wanted->budget, false));
    if (!file || (!elf_file_section(file, ".symtab") && !elf_file_section(file, ".debug_info") &&
                  !elf_file_section(file, ".debug_str")))
        return NULL;
    Bytes bytes = file_image_bytes(file->image);
    bool matches = wanted->build_id
                       ? !g_strcmp0(wanted->build_id, file->build_id)
                       : libdeflate_crc32(0, bytes.data, bytes.size) == wanted->checksum;
    return matches ? g_steal_pointer(&file) : NULL;
}

static ElfFile *open_first(GPtrArray *paths, const Wanted *wanted, char **found_path)
{
    for (unsigned i = 0; i < paths->len; i++) {
        const char *path = paths->pdata[i];
        g_autofree char *rooted = wanted->root ? g_build_filename(wanted->root, path, NULL) : NULL;
        ElfFile *file = rooted ? open_if_wanted(rooted, wanted) : NULL;
        file = file ?: open_if_wanted(path, wanted);
        if (file && found_path)
            *found_path = g_strdup(path);
        if (file)
            return file;
    }
    return NULL;
}

static GPtrArray *paths_by_build_id(const char *id)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    if (id)
        g_ptr_array_add(paths,
                        g_strdup_printf(DEBUG_FOLDER "/.build-id/%.2s/%s.debug", id, id + 2));
    return paths;
}

ElfFile *debug_file_find(const ElfFile *file, const char *path, const char *root,
                         FileBudget *budget, char **found_path)
{
    Wanted wanted = {.root = root, .budget = budget, .build_id = file->build_id};
    g_autoptr(GPtrArray) paths = paths_by_build_id(file->build_id);
    Bytes link = elf_file_section_bytes(file, ".gnu_debuglink");
    const char *name = bytes_string(link, 0);
    if (name) {
        wanted.checksum = bytes_integer(link, link.size - 4, 4);
        g_autofree char *folder = g_path_get_dirname(path);
        g_ptr_array_add(paths, g_build_filename(folder, name, NULL));
        g_ptr_array_add(paths, g_build_filename(folder, ".debug", name, NULL));
        g_ptr_array_add(paths, g_build_filename(DEBUG_FOLDER, folder, name, NULL));
    }
    return open_first(paths, &wanted, found_path);
}

ElfFile *debug_file_find_shared(const ElfFile *file, const char *path, const char *root,
                                FileBudget *budget)
{
    Bytes link = elf_file_section_bytes(file, ".gnu_debugaltlink");
    const char *name = bytes_string(link, 0);
    g_autofree char *id = name ? build_id_to_hex(bytes_from(link, strlen(name) + 1)) : NULL;
    if (!id)
        return NULL;
    g_autoptr(GPtrArray) paths = paths_by_build_id(id);
    g_autofree char *folder = g_path_get_dirname(path);
    g_ptr_array_add(paths, g_build_filename(g_path_is_absolute(name) ? "/" : folder, name, NULL));
    return open_first(paths, &(Wanted){.root = root, .budget = budget, .build_id = id}, NULL);
}

ElfFile *debug_file_unpack_embedded(const ElfFile *file)
{
    Bytes packed = elf_file_section_bytes(file, ".gnu_debugdata");
    /* Only the pages that get written take memory. */
    g_autofree uint8_t *unpacked = packed.size ? g_try_malloc(EMBEDDED_MAX_BYTES) : NULL;
    uint64_t memory_limit = EMBEDDED_MAX_BYTES;
    size_t read = 0, written = 0;
    if (!unpacked ||
        lzma_stream_buffer_decode(&memory_limit, 0, NULL, packed.data, &read, packed.size, unpacked,
                                  &written, EMBEDDED_MAX_BYTES) != LZMA_OK)
        return NULL;
    return elf_file_create(file_image_copy((Bytes){unpacked, written}));
}
