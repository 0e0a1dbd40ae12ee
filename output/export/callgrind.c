/* The format has no stacks, only each function's own cost and the cost of each of its calls.
 * Readers add up the calls *to* a function for its inclusive cost. For that to be right, every
 * stack starts at one root, and recursion gets a function for each level (f, f'2, f'3), as it does
 * in Callgrind. */
#include "output/export/formats.h"

#include "base/pair_table.h"
#include "output/common/text.h"
#include "output/export/export_samples.h"

#include <string.h>

#define ROOT_NAME "[all]"
#define UNKNOWN "???"

/* The format's own compression: "(1) text" the first time, then "(1)". */
typedef struct {
    GHashTable *ids;  /* safe text -> its id, from 1 */
    GPtrArray *texts; /* by id - 1; NULL once written */
} Names;

typedef struct {
    uint32_t object, file, name;
    uint32_t level;   /* how often it is in the stack being added */
    uint32_t again;   /* the function for its next level of recursion; 0 until needed */
    uint32_t costs;   /* the first of its list; 0 ends one */
    uint32_t current; /* the function for that level */
} Function;

/* What a line of a function costs by itself (callee 0), or by calling another. */
typedef struct {
    uint32_t line, callee, next;
    uint64_t bytes[METRIC_COUNT];
} Cost;

typedef struct {
    uint32_t function;
    uint32_t site; /* at the first level of recursion */
} Place;

typedef struct {
    const Selection *selection;
    Names objects, files, names;
    PairTable function_ids;    /* (file, name); readers do not tell objects apart */
    PairTable sites;           /* (function, line) */
    PairTable cost_ids;        /* (site, callee) */
    GArray *functions, *costs; /* by id */
    Place *places;             /* by frame; zero until needed */
    Place root;
} Graph;

static void names_init(Names *names)
{
    names->ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    names->texts = g_ptr_array_new();
}

static void names_deinit(Names *names)
{
    g_hash_table_unref(names->ids);
    g_ptr_array_unref(names->texts);
}

static uint32_t names_add(Names *names, const char *text)
{
    g_autofree char *safe = text_safe(text && *text ? text : UNKNOWN);
    uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(names->ids, safe));
    if (id)
        return id;
    g_ptr_array_add(names->texts, safe);
    g_hash_table_insert(names->ids, g_steal_pointer(&safe), GUINT_TO_POINTER(names->texts->len));
    return names->texts->len;
}

static Function *function_at(const Graph *graph, uint32_t id)
{
    return &g_array_index(graph->functions, Function, id);
}

static uint32_t add_function(Graph *graph, uint32_t object, uint32_t file, const char *name)
{
    Function function = {.object = object, .file = file, .name = names_add(&graph->names, name)};
    uint32_t id = pair_table_intern(&graph->function_ids, file, function.name);
    if (id == graph->functions->len)
        g_array_append_val(graph->functions, function);
    return id;
}

static Place add_place(Graph *graph, const Frame *frame)
{
    g_autofree char *name = frame_name(frame);
    uint32_t function = add_function(graph, names_add(&graph->objects, frame->module),
                                     names_add(&graph->files, frame->file), name);
    return (Place){function, pair_table_intern(&graph->sites, function, frame->line)};
}

/* Counts one more level of the frame's function, and gives the place at that level. */
static Place enter_frame(Graph *graph, uint32_t frame_id)
{
    const Frame *frame = shown_frame(graph->selection->profile, frame_id);
    if (!graph->places[frame_id].function)
        graph->places[frame_id] = add_place(graph, frame);
    Place place = graph->places[frame_id];
    Function *first = function_at(graph, place.function);
    if (++first->level == 1) {
        first->current = place.function;
        return place;
    }
    uint32_t outer = first->current, inner = function_at(graph, outer)->again;
    if (!inner) {
        g_autofree char *name = g_strdup_printf(
            "%s'%u", (char *)graph->names.texts->pdata[first->name - 1], first->level);
        inner = add_function(graph, first->object, first->file, name);
        function_at(graph, outer)->again = inner;
    }
    function_at(graph, place.function)->current = inner;
    return (Place){inner, pair_table_intern(&graph->sites, inner, frame->line)};
}

static void add_cost(Graph *graph, Place place, uint32_t callee, const ExportSample *sample)
{
    uint32_t id = pair_table_intern(&graph->cost_ids, place.site, callee);
    if (id == graph->costs->len) {
        Function *function = function_at(graph, place.function);
        Cost cost = {
            pair_table_get(&graph->sites, place.site).second, callee, function->costs, {0}};
        g_array_append_val(graph->costs, cost);
        function->costs = id;
    }
    for (unsigned column = 0; column < METRIC_COUNT; column++)
        g_array_index(graph->costs, Cost, id).bytes[column] += sample->bytes[column];
}

static void add_sample(Graph *graph, const ExportSample *sample)
{
    ShownStack shown;
    trimmer_show(graph->selection->trimmer, sample->stack, &shown);
    Place caller = graph->root;
    for (unsigned i = shown.count; i-- > 0;) {
        Place callee = enter_frame(graph, shown.frames[i]);
        add_cost(graph, caller, callee.function, sample);
        caller = callee;
    }
    add_cost(graph, caller, 0, sample);
    for (unsigned i = 0; i < shown.count; i++)
        function_at(graph, graph->places[shown.frames[i]].function)->level = 0;
}

/* Most of the file is numbers, and printf would take most of the time. */
static void put_number(GString *out, uint64_t value)
{
    if (value >= 10)
        put_number(out, value / 10);
    g_string_append_c(out, '0' + value % 10);
}

static void put_name(GString *out, const char *key, Names *names, uint32_t id)
{
    const char *text = g_steal_pointer(&names->texts->pdata[id - 1]);
    g_string_append(out, key);
    g_string_append_c(out, '(');
    put_number(out, id);
    g_string_append_c(out, ')');
    if (text)
        g_string_append(g_string_append_c(out, ' '), text);
    g_string_append_c(out, '\n');
}

/* Readers sort by the first event, so the selected metric's column goes first. */
static unsigned column_at(const Graph *graph, const ExportSamples *table, unsigned position)
{
    unsigned selected = 0;
    while (table->metrics[selected] != graph->selection->metric)
        selected++;
    return position == 0 ? selected : position - (position <= selected);
}

static void put_bytes(GString *out, const Graph *graph, const ExportSamples *table,
                      const uint64_t *bytes)
{
    for (unsigned i = 0; i < table->metric_count; i++)
        put_number(g_string_append_c(out, ' '), bytes[column_at(graph, table, i)]);
    g_string_append_c(out, '\n');
}

static void put_function(GString *out, Graph *graph, const ExportSamples *table,
                         const Function *function)
{
    put_name(out, "\nob=", &graph->objects, function->object);
    put_name(out, "fl=", &graph->files, function->file);
    put_name(out, "fn=", &graph->names, function->name);
    for (uint32_t id = function->costs; id;) {
        const Cost *cost = &g_array_index(graph->costs, Cost, id);
        if (cost->callee) {
            const Function *callee = function_at(graph, cost->callee);
            /* callgrind_annotate shows only those lines of a source that have a cost of their own.
             */
            put_number(out, cost->line);
            g_string_append(out, " 0\n");
            if (callee->object != function->object)
                put_name(out, "cob=", &graph->objects, callee->object);
            if (callee->file != function->file)
                put_name(out, "cfi=", &graph->files, callee->file);
            put_name(out, "cfn=", &graph->names, callee->name);
            g_string_append(out, "calls=1 0\n");
        }
        put_number(out, cost->line);
        put_bytes(out, graph, table, cost->bytes);
        id = cost->next;
    }
}

static void put_header(GString *out, const Graph *graph, const ExportSamples *table)
{
    const Selection *selection = graph->selection;
    g_autofree char *command = command_text(selection->process ? selection->process->command
                                                               : selection->profile->command);
    g_string_append_printf(out, "# callgrind format\nversion: 1\ncreator: pagetrace %s\ncmd: %s\n",
                           PAGETRACE_VERSION, command);
    g_string_append(out, "desc: Unit: bytes\n");
    for (unsigned i = 0; i < table->remarks->len; i++)
        g_string_append_printf(out, "desc: Note: %s\n", (char *)table->remarks->pdata[i]);
    g_string_append(out, "positions: line\nevents:");
    for (unsigned i = 0; i < table->metric_count; i++)
        g_string_append_printf(out, " %s",
                               metric_names[table->metrics[column_at(graph, table, i)]]);
    put_bytes(g_string_append(out, "\nsummary:"), graph, table, table->totals);
}

static void graph_init(Graph *graph, const Selection *selection)
{
    *graph = (Graph){.selection = selection,
                     .functions = g_array_set_size(g_array_new(false, true, sizeof(Function)), 1),
                     .costs = g_array_set_size(g_array_new(false, true, sizeof(Cost)), 1),
                     .places = g_new0(Place, shown_frame_id(selection->profile, ADDED_COUNT))};
    names_init(&graph->objects);
    names_init(&graph->files);
    names_init(&graph->names);
    pair_table_init(&graph->function_ids);
    pair_table_init(&graph->sites);
    pair_table_init(&graph->cost_ids);
    graph->root = add_place(graph, &(Frame){.function = ROOT_NAME});
}

static void graph_deinit(Graph *graph)
{
    names_deinit(&graph->objects);
    names_deinit(&graph->files);
    names_deinit(&graph->names);
    pair_table_deinit(&graph->function_ids);
    pair_table_deinit(&graph->sites);
    pair_table_deinit(&graph->cost_ids);
    g_array_unref(graph->functions);
    g_array_unref(graph->costs);
    g_free(graph->places);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Graph, graph_deinit)

bool callgrind_write(FILE *out, const Selection *selection)
{
    g_auto(ExportSamples) table;
    export_samples_init(&table, selection);
    g_auto(Graph) graph;
    graph_init(&graph, selection);
    for (unsigned i = 0; i < table.samples->len; i++)
        add_sample(&graph, &g_array_index(table.samples, ExportSample, i));

    g_autoptr(GString) text = g_string_new(NULL);
    put_header(text, &graph, &table);
    for (uint32_t id = 1; id < graph.functions->len; id++) {
        put_function(text, &graph, &table, function_at(&graph, id));
        fwrite(text->str, 1, text->len, out);
        g_string_truncate(text, 0);
    }
    return !ferror(out);
}
