// The ideal run covers only as many samples as something needs from it.
#include "sim/analog/experiment.h"

#include "sim/analog/analog.h"

#include <math.h>

enum { MAX_RANGES_BYTES = 256 << 20 };

typedef struct {
    Hooks first, second;
} Chain;

static void chained_multiply(void *context, const Execution *site, float *out, const float *in) {
    const Chain *chain = context;
    chain->first.multiply(chain->first.context, site, out, in);
    if (chain->second.multiply)
        chain->second.multiply(chain->second.context, site, out, in);
}

static void chained_finish(void *context, const Execution *site, float *result, size_t elements) {
    const Chain *chain = context;
    chain->first.finish(chain->first.context, site, result, elements);
    chain->second.finish(chain->second.context, site, result, elements);
}

// `first` has both hooks or none. Then `second` looks at each result.
static Hooks chained(Arena *arena, Hooks first, Hooks second) {
    if (!first.finish || !second.finish)
        return first.finish ? first : second;
    return (Hooks){chained_multiply, chained_finish,
                   arena_copy(arena, &(Chain){first, second}, sizeof(Chain))};
}

// Returns the ideal outputs of at least the probed samples.
static Dense *calibrate(Arena *arena, Evaluator *evaluator, const Experiment *experiment, Analog *analog,
                        Probe *probe) {
    if (experiment->ranges) {
        Bytes bytes = bytes_load(arena, experiment->ranges, MAX_RANGES_BYTES);
        ranges_parse(&analog->ranges, evaluator->program, bytes.name, (const char *)bytes.at, bytes.size);
        bytes_release(&bytes);
    }
    int samples = (int)MIN(round_up(experiment->device->calibration_samples, LANES), evaluator->rounds);
    int needed = experiment->labels   ? evaluator->rounds
                 : experiment->ranges ? MIN(PROBED_SAMPLES, samples)
                                      : samples;
    Hooks observer = experiment->ranges ? (Hooks){0} : analog_observe(analog);
    Dense *ideal = evaluator_run(arena, evaluator, needed, chained(arena, observer, probe_record(probe)),
                                 (DumpRanges){0})
                       .outputs;
    analog_gather(analog);
    if (experiment->device->exact_adc && !analog->ranges.has_partials) {
        Arena *scratch = arena_new(arena);
        evaluator_run(scratch, evaluator, samples, analog_observe_partials(scratch, analog), (DumpRanges){0});
        analog_gather(analog);
        arena_free(scratch);
    }
    if (experiment->save_ranges)
        ranges_save(arena, &analog->ranges, evaluator->program, experiment->save_ranges);
    return ideal;
}

Findings experiment_run(Arena *arena, Evaluator *evaluator, const Experiment *experiment) {
    const Program *program = evaluator->program;
    const Dense *labels = experiment->labels;
    Findings findings = {.labels = labels ? VOLUME(*labels) : 0};
    if (!experiment->device) {
        findings.values =
            evaluator_run(arena, evaluator, evaluator->rounds, experiment->watcher, experiment->dumps);
        if (labels)
            findings.mean = findings.ideal = accuracy_of(findings.values.outputs, labels);
        return findings;
    }

    Analog *analog = analog_new(evaluator->arena, program, experiment->device, evaluator->threads);
    Probe *probe = probe_new(evaluator->arena, program, evaluator->threads);
    const Dense *ideal = calibrate(evaluator->arena, evaluator, experiment, analog, probe);
    double signal = 0, noise = 0;
    for (int trial = 0; trial < experiment->trials; trial++) {
        Arena *chip = arena_new(arena);
        Hooks hooks = chained(chip, analog_manufacture(chip, analog, subkey(experiment->seed, trial)),
                              probe_compare(probe));
        RunOutputs values = trial
                                ? evaluator_run(chip, evaluator, evaluator->rounds, hooks, (DumpRanges){0})
                                : evaluator_run(arena, evaluator, evaluator->rounds,
                                                chained(chip, hooks, experiment->watcher), experiment->dumps);
        findings.values = trial ? findings.values : values;
        if (labels)
            PUSH(arena, findings.trials, accuracy_of(values.outputs, labels));
        for (int output = 0; output < program->outputs.count; output++) {
            for (int i = 0, count = VOLUME(ideal[output]); i < count; i++) {
                signal += pow(ideal[output].at[i], 2);
                noise += pow((double)values.outputs[output].at[i] - ideal[output].at[i], 2);
            }
        }
        arena_free(chip);
    }
    if (labels) {
        findings.ideal = accuracy_of(ideal, labels);
        accuracy_spread(findings.trials.at, findings.trials.count, &findings.mean, &findings.deviation);
    }
    findings.output_snr = snr_of(signal, noise);
    findings.layer_snr = NEW(arena, LayerSnr, program->layers.count);
    for (int layer = 0; layer < program->layers.count; layer++)
        findings.layer_snr[layer] = probe_snr(probe, layer);
    return findings;
}
