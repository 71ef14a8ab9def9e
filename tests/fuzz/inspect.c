// Fuzzes pimcat, pimdis, pimstat and pimplot with streams of every stage, and the chart with anything else.
#include "harness.h"
#include "inspect/jsonl.h"
#include "inspect/listing.h"
#include "inspect/plot.h"
#include "inspect/tables.h"

static void chart(Arena *arena, const uint8_t *bytes, size_t size) {
    static FILE *text; // kept here, since a refusal jumps away
    if (text)
        fclose(text);
    text = fmemopen((void *)bytes, size, "r");
    Sheet sheet = sheet_read(arena, text, "input");
    const char *last = LAST(sheet.columns);
    ChartOptions options = {sheet.columns.at[0], last, last, .lines = size & 1, .log_x = size & 2,
                            .log_y = size & 4};
    sheet_print(&sheet, size % (FORMAT_LATEX + 1), stdout);
    (size & 8 ? plot_bars : plot_chart)(arena, &sheet, &options, stdout);
}

static void inspect(Arena *arena, Subject *subject) {
    const PlotOptions options = {.core = FULLEST_CORE};
    list_subject(arena, subject, stdout);
    subject_require(arena, subject, STAGE_SPAT, STAGE_PROGRAM, "all");
    tabulate_summary(arena, subject);
    Sheet layers = tabulate_layers(arena, subject);
    sheet_print(&layers, FORMAT_TEXT, stdout);
    if (subject->graph) {
        tabulate_edges(arena, subject);
        plot_graph(arena, subject, &options, stdout);
    }
    if (subject->chip) {
        tabulate_cores(arena, subject);
        tabulate_crossbars(arena, subject);
        tabulate_mix(arena, subject);
        tabulate_links(arena, subject);
        plot_floorplan(arena, subject, &options, stdout);
        plot_timeline(arena, subject, &options, stdout);
    }
    if (subject->pim && !subject->mapping) {
        tabulate_memory(arena, subject);
        tabulate_shared_slots(arena, subject);
        tabulate_buffers(arena, subject);
        plot_memory(arena, subject, &options, stdout);
    }
}

static void fuzz(Arena *arena, const uint8_t *bytes, size_t size) {
    if (size && bytes[0] >> 4 != 8) {
        chart(arena, bytes, size);
        return;
    }
    jsonl_print(arena, reader_from_memory(arena, "input", bytes, size), true, stdout);
    Subject subject = subject_of_stream(arena, reader_from_memory(arena, "input", bytes, size), NULL);
    inspect(arena, &subject);
}
