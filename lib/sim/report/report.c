// Prints the report as text, for a person to read.
#include "sim/report/report.h"

#include "base/number.h"
#include "base/printable.h"
#include "base/ranked.h"
#include "sim/report/efficiency.h"
#include "sim/report/writes.h"

#include <math.h>

enum { LAYERS_SHOWN = 10 };

// Four digits and an SI prefix.
static const char *scaled(Arena *arena, double value, const char *unit) {
    static const char *const prefixes[] = {"p", "n", "u", "m", "", "k", "M", "G"};
    enum { PLAIN = 4 };
    int step = value > 0 ? (int)floor(log10(value * 1.00005) / 3) : 0;
    step = MAX(MIN(step, LENGTH(prefixes) - 1 - PLAIN), -PLAIN);
    return arena_printf(arena, "%.4g %s%s", value / pow(1000, step), prefixes[PLAIN + step], unit);
}

static const char *time_text(Arena *arena, double picoseconds) {
    return scaled(arena, picoseconds * 1e-12, "s");
}

static const char *energy_text(Arena *arena, double pj) {
    return scaled(arena, pj * 1e-12, "J");
}

Bottleneck find_bottleneck(Arena *arena, const Program *program, const Timing *timing) {
    int core = 0, link = 0;
    for (int id = 0; id < program->cores.count; id++) {
        core = usage_working(&timing->cores[id]) > usage_working(&timing->cores[core]) ? id : core;
        link = timing->link_busy[id] > timing->link_busy[link] ? id : link;
    }
    const Usage *usage = &timing->cores[core];
    Activity most = ACTIVITY_MATRIX;
    for (Activity activity = 0; activity < ACTIVITY_WAITING; activity++)
        most = usage->time[activity] > usage->time[most] ? activity : most;
    double latency = (double)timing->latency, core_share = percent((double)usage_working(usage), latency);
    double port_share = percent((double)timing->global_port_busy, latency);
    double link_share = percent((double)timing->link_busy[link], latency);
    if (!timing->latency)
        return (Bottleneck){"none", "nothing: the program is empty"};
    if (MAX(core_share, MAX(port_share, link_share)) < 50)
        return (Bottleneck){
            "dependencies",
            arena_printf(arena,
                         "cores waiting for each other: the busiest, core %d, works %.0f%% of the time", core,
                         core_share)};
    if (port_share >= MAX(core_share, link_share))
        return (Bottleneck){
            "global_memory",
            arena_printf(arena, "the global memory port, which is busy %.0f%% of the time", port_share)};
    if (link_share > core_share)
        return (Bottleneck){
            "link",
            arena_printf(arena, "the link of core %d, which is busy %.0f%% of the time", link, link_share)};
    return (Bottleneck){activity_names[most],
                        arena_printf(arena, "core %d, which works %.0f%% of the time, %.0f%% in its %s unit",
                                     core, core_share, percent((double)usage->time[most], latency),
                                     activity_names[most])};
}

static int working_cores(const Program *program) {
    int count = 0;
    EACH (core, program->cores)
        count += core->length > 0;
    return count;
}

static void print_accuracy(const Findings *findings, bool has_device, FILE *file) {
    const Accuracy *mean = &findings->mean, *deviation = &findings->deviation;
    fprintf(file, "accuracy    top-1 %.2f%%, top-5 %.2f%%, on %d labels\n", 100 * mean->top1,
            100 * mean->top5, findings->labels);
    if (findings->trials.count > 1)
        fprintf(file, "  spread    top-1 %.2f, top-5 %.2f points (standard deviation over %d chips)\n",
                100 * deviation->top1, 100 * deviation->top5, findings->trials.count);
    if (has_device)
        fprintf(file, "  if ideal  top-1 %.2f%%, top-5 %.2f%%\n", 100 * findings->ideal.top1,
                100 * findings->ideal.top5);
}

static double clipped_percent(ClipCount count) {
    return percent((double)count.clipped, (double)count.all);
}

static void print_values(Arena *arena, const Report *report, FILE *file) {
    const Device *device = report->device;
    if (report->why_no_values)
        fprintf(file, "values      not computed: %s\n", report->why_no_values);
    else if (device)
        fprintf(file, "values      arithmetic of device %s: %s, %s ADC of %d bits\n",
                printable(arena, device->name),
                report->program->types.count ? "the program's types"
                                             : arena_printf(arena, "%d-bit elements", report->program->bits),
                device->adc, report->program->chip->adc_bits);
    else
        fputs("values      ideal arithmetic: float32, without quantisation or device errors\n", file);
    fputc('\n', file);
    if (report->findings.labels)
        print_accuracy(&report->findings, device, file);
    if (!report->findings.layer_snr)
        return;
    const ClipCount *clips = report->findings.clips.of;
    fprintf(file, "output SNR  %.1f dB\n", report->findings.output_snr);
    fprintf(file, "clipped     %.2g%% of DAC inputs, %.2g%% of ADC conversions, %.2g%% of results\n",
            clipped_percent(clips[CLIP_DAC]), clipped_percent(clips[CLIP_ADC]),
            clipped_percent(clips[CLIP_RESULT]));
    fprintf(file,
            "zeros       %.0f%% of the weights that products read; their cells have errors like any other\n",
            100 * report->findings.zero_share);
    double digital = digital_share(report->program);
    if (digital > 0)
        fprintf(
            file,
            "digital     %.3g%% of the multiply-adds run on the vector unit, without the crossbars' errors\n",
            100 * digital);
}

static void print_times(Arena *arena, const Report *report, FILE *file) {
    const Timing *timing = report->timing;
    double whole = (double)timing->latency, rounds = (double)timing->rounds;
    bool is_single = !timing->windowed && timing->rounds == 1 && !report->program->delay;
    int batch = program_batch(report->program);
    if (batch > 1)
        fprintf(file,
                "batch       %d samples in each round; latency, interval and energy are those of a batch\n",
                batch);
    if (!isnan(report->sample.latency))
        fprintf(file, "latency     %s%s\n", time_text(arena, report->sample.latency),
                is_single   ? ""
                : batch > 1 ? " for one batch"
                            : " for one sample");
    if (!isnan(report->sample.interval))
        fprintf(file, "interval    %s between %s\n", time_text(arena, report->sample.interval),
                batch > 1 ? "batches" : "samples");
    if (report->program->delay)
        fprintf(file, "delay       %d rounds from a sample to its result; rates are those of full rounds\n",
                report->program->delay);
    if (!is_single)
        fprintf(file, "%-11s %s for %.0f rounds\n", timing->windowed ? "window" : "whole run",
                time_text(arena, whole), rounds);
    fprintf(file, "throughput  %.6g samples/s%s\n", whole > 0 ? batch * rounds / whole * 1e12 : 0,
            is_single && batch == 1 ? ", one at a time" : "");
}

static void print_efficiency(const Report *report, FILE *file) {
    Efficiency efficiency = efficiency_of(report->program, report->timing);
    fprintf(file, "area        %.4g mm2 for the whole chip, of which %.0f%% is estimated\n",
            efficiency.area.mm2, percent(efficiency.area.estimated_mm2, efficiency.area.mm2));
    if (!efficiency.macs)
        return;
    fprintf(file, "products    %.0f multiply-adds a round%s", efficiency.macs,
            efficiency.of_network ? "" : ", counted from the program");
    if (!isnan(efficiency.fill_pct))
        fprintf(file, "; weights fill %.1f%% of the crossbars in use", efficiency.fill_pct);
    fprintf(file, "\nefficiency  %.4g TOPS, %.4g TOPS/W, %.4g TOPS/mm2\n", efficiency.tops,
            efficiency.tops_per_w, efficiency.tops_per_mm2);
}

static void print_writes(const Report *report, FILE *file) {
    CrossbarWrites writes = crossbar_writes(report->program, report->timing);
    if (!writes.rounds_to_wear_out)
        return;
    fputs("rewriting   each round writes ", file);
    if (writes.weights)
        fprintf(file, "%.0f weights%s", writes.weights, writes.computed_weights ? " and " : "");
    if (writes.computed_weights)
        fprintf(file, "%.0f computed values", writes.computed_weights);
    fprintf(file,
            " into crossbars\n"
            "            that takes %.1f%% of the cores' time and %.1f%% of the energy\n"
            "            the first cells wear out after %.4g rounds\n",
            100 * writes.time_share, 100 * writes.energy_share, writes.rounds_to_wear_out);
}

static void print_summary(Arena *arena, const Report *report, FILE *file) {
    const Program *program = report->program;
    const Chip *chip = program->chip;
    const Timing *timing = report->timing;
    fprintf(file, "program     %lld instructions on %d cores and %lld crossbars\n",
            (long long)program_length(program), working_cores(program),
            (long long)program_crossbars(program));
    fprintf(file, "chip        %s%s: %d cores, each with %d crossbars of %d x %d %d-bit cells\n",
            printable(arena, chip->name), chip->grows ? ", which grows to fit the model" : "", chip->cores,
            chip->crossbars, chip->crossbar_rows, chip->crossbar_cells, chip->cell_bits);
    print_writes(report, file);
    print_values(arena, report, file);

    double latency = (double)timing->latency, rounds = (double)timing->rounds, pj = usage_pj(&timing->total);
    print_times(arena, report, file);
    fprintf(file, "energy      %s", energy_text(arena, pj));
    if (rounds > 1)
        fprintf(file, ", %s a round", energy_text(arena, pj / rounds));
    fprintf(file, "\npower       %s\n", scaled(arena, latency > 0 ? pj / latency : 0, "W"));
    print_efficiency(report, file);
    fprintf(file, "limited by  %s\n", find_bottleneck(arena, program, timing).explanation);
}

static void print_shares(Arena *arena, const Report *report, FILE *file) {
    const Usage *total = &report->timing->total;
    fputs("\nenergy by component\n", file);
    for (int account = 0; account < ENERGY_COUNT; account++)
        if (total->pj[account] > 0)
            fprintf(file, "  %-14s %5.1f%% %10s  %s\n", account_names[account],
                    percent(total->pj[account], usage_pj(total)), energy_text(arena, total->pj[account]),
                    origin_names[account_origin(report->program->chip, account)]);

    double available = (double)report->timing->latency * working_cores(report->program), left = available;
    fputs("\ntime of the cores\n", file);
    for (int activity = 0; activity < ACTIVITY_COUNT; activity++) {
        fprintf(file, "  %-14s %5.1f%%\n", activity_names[activity],
                percent((double)total->time[activity], available));
        left -= (double)total->time[activity];
    }
    fprintf(file, "  %-14s %5.1f%%\n", report->timing->windowed ? "cut off" : "finished",
            percent(left, available));
}

static void print_layers(Arena *arena, const Report *report, FILE *file) {
    const Timing *timing = report->timing;
    Ranking ranked = {0};
    for (int layer = 0; layer < report->program->layers.count; layer++)
        if (timing->layers[layer].instructions)
            PUSH(arena, ranked, (Ranked){-(double)usage_working(&timing->layers[layer]), layer});
    if (!ranked.count)
        return;
    sort_ranking(ranked);
    fprintf(file, "\nslowest layers, by their work on all cores\n  %6s %10s %10s %10s %10s  %s\n", "share",
            "work", "from", "to", "energy", "layer");
    for (int i = 0; i < MIN(ranked.count, LAYERS_SHOWN); i++) {
        const Usage *usage = &timing->layers[ranked.at[i].item];
        const Layer *layer = &report->program->layers.at[ranked.at[i].item];
        double work = (double)usage_working(usage);
        fprintf(file, "  %5.1f%% %10s %10s %10s %10s  %s (%s)\n",
                percent(work, (double)usage_working(&timing->total)), time_text(arena, work),
                time_text(arena, (double)usage->start), time_text(arena, (double)usage->finish),
                energy_text(arena, usage_pj(usage)), printable(arena, layer->name),
                printable(arena, layer->operation));
    }
}

static void print_noise(Arena *arena, const Report *report, FILE *file) {
    const LayerSnr *snr = report->findings.layer_snr;
    for (int i = 0, printed = 0; snr && i < report->program->layers.count; i++) {
        if (isnan(snr[i].total))
            continue;
        if (!printed++)
            fprintf(file,
                    "\nsignal-to-noise ratio in dB: with all noise so far, and of the layer's crossbars "
                    "alone\n  %6s %6s %8s  layer\n",
                    "so far", "own", "clipped");
        double clipped = 0;
        for (int kind = 0; kind < CLIP_KINDS; kind++)
            clipped = MAX(clipped, clipped_percent(report->findings.layer_clips[i].of[kind]));
        const Layer *layer = &report->program->layers.at[i];
        fprintf(file, "  %6.1f %6s %7.3f%%  %s (%s)\n", snr[i].total,
                isnan(snr[i].own) ? "-" : arena_printf(arena, "%.1f", snr[i].own), clipped,
                printable(arena, layer->name), printable(arena, layer->operation));
    }
}

void report_print(Arena *arena, const Report *report, FILE *file) {
    print_summary(arena, report, file);
    print_shares(arena, report, file);
    print_layers(arena, report, file);
    print_noise(arena, report, file);
}
