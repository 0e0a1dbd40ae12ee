/* Where each part of a Profile goes in its file. The reader and the writer both walk these tables,
 * so a new field is one line. Names are part of the format: add, but never change or reuse. */
#pragma once

#include "profile/data/profile.h"

#include <stddef.h>

typedef enum {
    /* In a record or a column. */
    FIELD_NUMBER, /* unsigned */
    FIELD_FLAG,
    FIELD_TEXT,
    FIELD_STACK,
    /* In a column only. */
    FIELD_FRAME,
    FIELD_KIND,
    FIELD_CALLER, /* stored as the distance back from its row, which rules out cycles */
    FIELD_TREE,   /* stored as 0, or a place from 1 in the file's list of trees */
    /* In a record only. */
    FIELD_INT,
    FIELD_PERCENT,
    FIELD_CHOICE,
    FIELD_WORDS,        /* char **, as a list */
    FIELD_PACKED_WORDS, /* char **, as a column: a build repeats the same words without end */
    FIELD_NOTES,
    FIELD_RECORD,
    FIELD_LIST,  /* a GArray, as a list of records */
    FIELD_TABLE, /* a GArray, as columns */
    FIELD_SIZES, /* Flow[SIZE_BUCKET_COUNT], as columns */
    FIELD_ACTIVITY,
    FIELD_HISTORY,
    FIELD_PROCESSES,
} FieldType;

/* Lists of fields end with an empty one. */
typedef struct Field {
    const char *name;
    size_t offset, size;
    FieldType type;
    unsigned first_row;         /* of a list or table: rows before it are implied */
    const struct Field *fields; /* of what it holds */
    const char *const *choices;
} Field;

extern const Field profile_table_fields[]; /* what indexes point into, so it is read first */
extern const Field share_fields[];
extern const Field profile_fields[];

/* For an integer, enum or bool field of `owner`. */
uint64_t field_get(const Field *field, const void *owner);
void field_set(const Field *field, void *owner, uint64_t value);
