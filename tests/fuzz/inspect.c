// Fuzzes pimcat, pimdis, pimstat and pimplot with streams of every stage, and the chart with anything else.
#include "harness.h"
#include "inspect/breakdown.h"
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
    ChartOptions options = {sheet.columns.at[0],
                            last,
                            last,
                            .lines = size & 1,
                            .log_x = size & 2,
                            .log_y = size & 4,
                            .as_shares = size & 16,
                            .is_by_layer = size & 32};
    sheet_print(&sheet, size % (FORMAT_LATEX + 1), stdout);
    (size & 8 ? plot_bars : plot_chart)(arena, &sheet, &options, stdout);
}

static void inspect(Arena *arena, Inspected *inspected, size_t size) {
    const PlotOptions options = {.core = FULLEST_CORE, .is_compact = size & 1};
    list_inspected(arena, inspected, stdout);
    inspected_require(arena, inspected, STAGE_SPAT, STAGE_PROGRAM, "all");
    tabulate_summary(arena, inspected);
    Sheet layers = tabulate_layers(arena, inspected);
    sheet_print(&layers, FORMAT_TEXT, stdout);
    if (inspected->graph) {
        tabulate_edges(arena, inspected);
        plot_graph(arena, inspected, &options, stdout);
    }
    if (inspected->chip) {
        tabulate_cores(arena, inspected);
        tabulate_crossbars(arena, inspected);
        tabulate_mix(arena, inspected);
        tabulate_links(arena, inspected);
        Breakdown *const breakdowns[] = {break_down_energy, break_down_area, break_down_time};
        breakdowns[size % LENGTH(breakdowns)](arena, inspected, size & 2);
        plot_floorplan(arena, inspected, &options, stdout);
        plot_timeline(arena, inspected, &options, stdout);
    }
    if (inspected->pim && !inspected->mapping) {
        tabulate_memory(arena, inspected);
        tabulate_shared_slots(arena, inspected);
        tabulate_buffers(arena, inspected);
        plot_memory(arena, inspected, &options, stdout);
    }
}

static void fuzz(Arena *arena, const uint8_t *bytes, size_t size) {
    if (size && bytes[0] >> 4 != 8) {
        chart(arena, bytes, size);
        return;
    }
    jsonl_print(arena, reader_from_memory(arena, "input", bytes, size), true, stdout);
    Inspected inspected = inspected_of_stream(arena, reader_from_memory(arena, "input", bytes, size), NULL);
    inspect(arena, &inspected, size);
}
