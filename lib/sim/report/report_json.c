// The report for scripts. pimsim(1) lists its keys.
#include "base/json.h"
#include "sim/report/report.h"

static void print_real(FILE *file, const char *before, const char *key, double value) {
    fprintf(file, "%s\"%s\": ", before, key);
    json_print_real(file, value);
}

static void print_text(FILE *file, const char *before, const char *key, const char *text) {
    fprintf(file, "%s\"%s\": ", before, key);
    json_print_text(file, text);
}

static void print_usage(FILE *file, const char *before, const Usage *usage) {
    print_real(file, before, "instructions", (double)usage->instructions);
    print_real(file, before, "energy_pj", usage_pj(usage));
    fprintf(file, "%s\"time_ns\": ", before);
    for (int activity = 0; activity < ACTIVITY_COUNT; activity++)
        print_real(file, activity ? ", " : "{", activity_names[activity], ns_of(usage->time[activity]));
    fprintf(file, "}%s\"components_pj\": ", before);
    for (int component = 0; component < ENERGY_COUNT; component++)
        print_real(file, component ? ", " : "{", component_names[component], usage->pj[component]);
    fputc('}', file);
}

static void print_cores(const Report *report, FILE *file) {
    fputs(",\n  \"cores\": [", file);
    for (int id = 0; id < report->program->cores.count; id++) {
        print_real(file, id ? ",\n    {" : "\n    {", "core", id);
        print_real(file, ", ", "finish_ns", ns_of(report->timing->cores[id].finish));
        print_real(file, ", ", "link_busy_ns", ns_of(report->timing->link_busy[id]));
        print_usage(file, ", ", &report->timing->cores[id]);
        fputc('}', file);
    }
    fputs("\n  ]", file);
}

static void print_clips(FILE *file, const char *separator, const ClipCounts *counts) {
    static const char *const names[CLIP_KINDS] = {"dac", "adc", "results"};
    fprintf(file, "%s\"clipped\": ", separator);
    for (int kind = 0; kind < CLIP_KINDS; kind++)
        print_real(file, kind ? ", " : "{", names[kind],
                   (double)counts->of[kind].clipped / (double)MAX(counts->of[kind].all, 1));
    fputc('}', file);
}

static void print_layers(const Report *report, FILE *file) {
    fputs(",\n  \"layers\": [", file);
    for (int i = 0; i < report->program->layers.count; i++) {
        const Usage *usage = &report->timing->layers[i];
        print_text(file, i ? ",\n    {" : "\n    {", "name", report->program->layers.at[i].name);
        print_text(file, ", ", "operator", report->program->layers.at[i].operation);
        print_real(file, ", ", "start_ns", ns_of(usage->start));
        print_real(file, ", ", "finish_ns", ns_of(usage->finish));
        print_real(file, ", ", "work_ns", ns_of(usage_working(usage)));
        if (report->findings.layer_snr) {
            print_real(file, ", ", "snr_db", report->findings.layer_snr[i].total);
            print_real(file, ", ", "own_snr_db", report->findings.layer_snr[i].own);
            print_clips(file, ", ", &report->findings.layer_clips[i]);
        }
        print_usage(file, ", ", usage);
        fputc('}', file);
    }
    fputs("\n  ]", file);
}

static void print_accuracy(const Findings *findings, FILE *file) {
    print_real(file, ",\n  \"accuracy\": {", "labels", findings->labels);
    print_real(file, ", ", "top1", findings->mean.top1);
    print_real(file, ", ", "top5", findings->mean.top5);
    print_real(file, ", ", "top1_sd", findings->deviation.top1);
    print_real(file, ", ", "top5_sd", findings->deviation.top5);
    print_real(file, ", ", "ideal_top1", findings->ideal.top1);
    print_real(file, ", ", "ideal_top5", findings->ideal.top5);
    fputs(", \"trials\": [", file);
    EACH (trial, findings->trials) {
        print_real(file, trial > findings->trials.at ? ", {" : "{", "top1", trial->top1);
        print_real(file, ", ", "top5", trial->top5);
        fputc('}', file);
    }
    fputs("]}", file);
}

void report_print_json(Arena *arena, const Report *report, FILE *file) {
    const Timing *timing = report->timing;
    const char *next = ",\n  ";
    double ns = ns_of(timing->latency);
    print_real(file, "{\n  ", "latency_ns", ns);
    print_real(file, next, "sample_latency_ns", report->sample.latency / 1000);
    print_real(file, next, "interval_ns", report->sample.interval / 1000);
    print_real(file, next, "rounds", (double)timing->rounds);
    print_real(file, next, "throughput_per_s", ns > 0 ? (double)timing->rounds / ns * 1e9 : 0);
    print_real(file, next, "power_mw", ns > 0 ? usage_pj(&timing->total) / ns : 0);
    print_usage(file, next, &timing->total);
    print_real(file, next, "global_port_busy_ns", ns_of(timing->global_port_busy));
    print_text(file, next, "limited_by", find_bottleneck(arena, report->program, timing).resource);
    print_text(file, next, "chip", report->program->chip->name);
    print_real(file, next, "crossbars", (double)program_crossbars(report->program));
    print_text(file, next, "arithmetic",
               report->why_no_values ? "none"
               : report->device      ? "device"
                                     : "ideal");
    if (report->device && !report->why_no_values) {
        print_text(file, next, "device", report->device->name);
        print_real(file, next, "output_snr_db", report->findings.output_snr);
        print_clips(file, next, &report->findings.clips);
        print_real(file, next, "zero_weights", report->findings.zero_share);
    }
    if (report->findings.labels)
        print_accuracy(&report->findings, file);
    print_cores(report, file);
    print_layers(report, file);
    fputs("\n}\n", file);
}
