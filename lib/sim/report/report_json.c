// The report for scripts. pimsim(1) lists its keys.
#include "base/json.h"
#include "sim/report/efficiency.h"
#include "sim/report/report.h"
#include "sim/report/writes.h"

static void print_usage(FILE *file, const char *before, const Usage *usage) {
    json_print_real_member(file, before, "instructions", (double)usage->instructions);
    json_print_real_member(file, before, "energy_pj", usage_pj(usage));
    fprintf(file, "%s\"time_ns\": ", before);
    for (int activity = 0; activity < ACTIVITY_COUNT; activity++)
        json_print_real_member(file, activity ? ", " : "{", activity_names[activity],
                               ns_of(usage->time[activity]));
    fprintf(file, "}%s\"components_pj\": ", before);
    for (int account = 0; account < ENERGY_COUNT; account++)
        json_print_real_member(file, account ? ", " : "{", account_names[account], usage->pj[account]);
    fputc('}', file);
}

static void print_cores(const Report *report, FILE *file) {
    fputs(",\n  \"cores\": [", file);
    for (int id = 0; id < report->program->cores.count; id++) {
        json_print_real_member(file, id ? ",\n    {" : "\n    {", "core", id);
        json_print_real_member(file, ", ", "finish_ns", ns_of(report->timing->cores[id].finish));
        json_print_real_member(file, ", ", "link_busy_ns", ns_of(report->timing->link_busy[id]));
        print_usage(file, ", ", &report->timing->cores[id]);
        fputc('}', file);
    }
    fputs("\n  ]", file);
}

static void print_clips(FILE *file, const char *separator, const ClipCounts *counts) {
    static const char *const names[CLIP_KINDS] = {"dac", "adc", "results"};
    fprintf(file, "%s\"clipped\": ", separator);
    for (int kind = 0; kind < CLIP_KINDS; kind++)
        json_print_real_member(file, kind ? ", " : "{", names[kind],
                               (double)counts->of[kind].clipped / (double)MAX(counts->of[kind].all, 1));
    fputc('}', file);
}

static void print_layers(const Report *report, FILE *file) {
    fputs(",\n  \"layers\": [", file);
    for (int i = 0; i < report->program->layers.count; i++) {
        const Usage *usage = &report->timing->layers[i];
        json_print_text_member(file, i ? ",\n    {" : "\n    {", "name", report->program->layers.at[i].name);
        json_print_text_member(file, ", ", "operator", report->program->layers.at[i].operation);
        json_print_real_member(file, ", ", "start_ns", ns_of(usage->start));
        json_print_real_member(file, ", ", "finish_ns", ns_of(usage->finish));
        json_print_real_member(file, ", ", "work_ns", ns_of(usage_working(usage)));
        if (report->findings.layer_snr) {
            json_print_real_member(file, ", ", "snr_db", report->findings.layer_snr[i].total);
            json_print_real_member(file, ", ", "own_snr_db", report->findings.layer_snr[i].own);
            print_clips(file, ", ", &report->findings.layer_clips[i]);
        }
        print_usage(file, ", ", usage);
        fputc('}', file);
    }
    fputs("\n  ]", file);
}

static void print_accuracy(const Findings *findings, FILE *file) {
    json_print_real_member(file, ",\n  \"accuracy\": {", "labels", findings->labels);
    json_print_real_member(file, ", ", "top1", findings->mean.top1);
    json_print_real_member(file, ", ", "top5", findings->mean.top5);
    json_print_real_member(file, ", ", "top1_sd", findings->deviation.top1);
    json_print_real_member(file, ", ", "top5_sd", findings->deviation.top5);
    json_print_real_member(file, ", ", "ideal_top1", findings->ideal.top1);
    json_print_real_member(file, ", ", "ideal_top5", findings->ideal.top5);
    fputs(", \"trials\": [", file);
    EACH (trial, findings->trials) {
        json_print_real_member(file, trial > findings->trials.at ? ", {" : "{", "top1", trial->top1);
        json_print_real_member(file, ", ", "top5", trial->top5);
        fputc('}', file);
    }
    fputs("]}", file);
}

static void print_efficiency(const Report *report, FILE *file) {
    const char *next = ",\n  ";
    Efficiency efficiency = efficiency_of(report->program, report->timing);
    json_print_real_member(file, next, "area_mm2", efficiency.area.mm2);
    json_print_real_member(file, next, "estimated_area_mm2", efficiency.area.estimated_mm2);
    json_print_real_member(file, next, "macs", efficiency.macs);
    json_print_text_member(file, next, "macs_of", efficiency.of_network ? "network" : "program");
    json_print_real_member(file, next, "tops", efficiency.tops);
    json_print_real_member(file, next, "tops_per_w", efficiency.tops_per_w);
    json_print_real_member(file, next, "tops_per_mm2", efficiency.tops_per_mm2);
    json_print_real_member(file, next, "fill_pct", efficiency.fill_pct);
    fprintf(file, "%s\"origins\": ", next);
    for (Account account = 0; account < ENERGY_COUNT; account++)
        json_print_text_member(file, account ? ", " : "{", account_names[account],
                               origin_names[account_origin(report->program->chip, account)]);
    fputc('}', file);
}

static void print_writes(const Report *report, FILE *file) {
    CrossbarWrites writes = crossbar_writes(report->program, report->timing);
    if (!writes.rounds_to_wear_out)
        return;
    json_print_real_member(file, ",\n  \"rewriting\": {", "weights", writes.weights);
    json_print_real_member(file, ", ", "computed_weights", writes.computed_weights);
    json_print_real_member(file, ", ", "time_share", writes.time_share);
    json_print_real_member(file, ", ", "energy_share", writes.energy_share);
    json_print_real_member(file, ", ", "rounds_to_wear_out", writes.rounds_to_wear_out);
    fputc('}', file);
}

void report_print_json(Arena *arena, const Report *report, FILE *file) {
    const Timing *timing = report->timing;
    const char *next = ",\n  ";
    double ns = ns_of(timing->latency);
    json_print_real_member(file, "{\n  ", "latency_ns", ns);
    json_print_real_member(file, next, "sample_latency_ns", report->sample.latency / 1000);
    json_print_real_member(file, next, "interval_ns", report->sample.interval / 1000);
    json_print_real_member(file, next, "rounds", (double)timing->rounds);
    json_print_real_member(file, next, "delay", report->program->delay);
    double batch = program_batch(report->program);
    json_print_real_member(file, next, "batch", batch);
    json_print_real_member(file, next, "throughput_per_s",
                           ns > 0 ? batch * (double)timing->rounds / ns * 1e9 : 0);
    json_print_real_member(file, next, "power_mw", ns > 0 ? usage_pj(&timing->total) / ns : 0);
    print_usage(file, next, &timing->total);
    print_efficiency(report, file);
    print_writes(report, file);
    json_print_real_member(file, next, "global_port_busy_ns", ns_of(timing->global_port_busy));
    json_print_text_member(file, next, "limited_by",
                           find_bottleneck(arena, report->program, timing).resource);
    json_print_text_member(file, next, "chip", report->program->chip->name);
    json_print_real_member(file, next, "crossbars", (double)program_crossbars(report->program));
    json_print_text_member(file, next, "arithmetic",
                           report->why_no_values ? "none"
                           : report->device      ? "device"
                                                 : "ideal");
    if (report->device && !report->why_no_values) {
        json_print_text_member(file, next, "device", report->device->name);
        json_print_real_member(file, next, "output_snr_db", report->findings.output_snr);
        print_clips(file, next, &report->findings.clips);
        json_print_real_member(file, next, "zero_weights", report->findings.zero_share);
        json_print_real_member(file, next, "digital_macs", digital_share(report->program));
    }
    if (!report->why_no_values)
        json_print_real_member(file, next, "lanes", report->findings.values.lanes);
    if (report->findings.labels)
        print_accuracy(&report->findings, file);
    print_cores(report, file);
    print_layers(report, file);
    fputs("\n}\n", file);
}
