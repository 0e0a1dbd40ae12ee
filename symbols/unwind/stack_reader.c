#include "symbols/unwind/stack_reader.h"

#include <glib.h>

/* Most stacks fit in this much, and each page read costs time. */
#define FIRST_READ_BYTES 4096
/* A frame's saved registers lie just below its return address, which is asked for first. */
#define LOOK_BACK_BYTES 256

void stack_reader_init(StackReader *reader, ReadMemory *read, void *context, unsigned word_bytes)
{
    reader->read = read;
    reader->context = context;
    reader->word_bytes = word_bytes;
    reader->floor = reader->start = reader->size = 0;
}

static bool holds(const StackReader *reader, uint64_t address)
{
    return reader->size >= reader->word_bytes &&
           address - reader->start <= reader->size - reader->word_bytes;
}

static bool fill(StackReader *reader, uint64_t address, uint64_t look_back)
{
    size_t size = reader->start ? sizeof reader->window : FIRST_READ_BYTES;
    reader->start = address - look_back;
    reader->size = reader->read(reader->context, reader->start, reader->window, size);
    return holds(reader, address);
}

bool stack_reader_word(StackReader *reader, uint64_t address, uint64_t *value)
{
    if (!holds(reader, address)) {
        uint64_t look_back =
            address > reader->floor ? MIN(address - reader->floor, LOOK_BACK_BYTES) : 0;
        if (!fill(reader, address, look_back) && !(look_back && fill(reader, address, 0)))
            return false;
    }
    const uint8_t *word = reader->window + (address - reader->start);
    Bytes bytes = {word, sizeof *value};
    *value = reader->word_bytes == 8 ? bytes_integer(bytes, 0, 8) : bytes_integer(bytes, 0, 4);
    return true;
}
