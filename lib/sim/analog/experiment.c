// The ideal run covers only as many samples as something needs from it.
#include "sim/analog/experiment.h"

#include "sim/analog/calibrate.h"
#include "sim/analog/calibration_set.h"

#include <math.h>

enum { MAX_RANGES_BYTES = 256 << 20, MIN_TAPED_SAMPLES = 8 * PROBED_SAMPLES };

typedef struct {
    Hooks first, second;
} HookChain;

static void chained_multiply(void *context, const Execution *execution, float *out, const float *in) {
    const HookChain *chain = context;
    chain->first.multiply(chain->first.context, execution, out, in);
    if (chain->second.multiply)
        chain->second.multiply(chain->second.context, execution, out, in);
}

static void chained_finish(void *context, const Execution *execution, float *result, size_t elements) {
    const HookChain *chain = context;
    chain->first.finish(chain->first.context, execution, result, elements);
    chain->second.finish(chain->second.context, execution, result, elements);
}

// `first` has both hooks or none. Then `second` looks at each result.
static Hooks chained(Arena *arena, Hooks first, Hooks second) {
    if (!first.finish || !second.finish)
        return first.finish ? first : second;
    return (Hooks){chained_multiply, chained_finish,
                   arena_copy(arena, &(HookChain){first, second}, sizeof(HookChain))};
}

static void load_ranges(Arena *arena, Ranges *ranges, const char *path) {
    Bytes bytes = bytes_load(arena, path, MAX_RANGES_BYTES);
    ranges_parse(arena, ranges, bytes.name, (const char *)bytes.at, bytes.size);
    if (!ranges->has_adc_limits && !ranges->codings->device->adc_limit)
        notice("%s has no limits for this kind of ADC and cell, so they are calibrated anew", bytes.name);
    bytes_release(&bytes);
}

// Calibration numbers the samples that it has chosen afresh. So the whole set is run, to name the first at
// fault.
static void die_of_calibration(Evaluator *evaluator, const Experiment *experiment, const Samples *inputs,
                               const char *fault) {
    const Samples *whole = experiment->calibration ? experiment->calibration : inputs;
    if (evaluator->inputs != whole) {
        evaluator->inputs = whole;
        const char *first =
            evaluator_try(evaluator->arena, evaluator, whole->count, (Hooks){0}, (DumpRanges){0}).fault;
        fault = first ? first : fault;
    }
    die("%s%s", experiment->calibration ? "the calibration inputs: " : "", fault);
}

// Completes the ranges, and returns the ideal outputs of at least the probed samples. One run does both if
// calibration takes all the inputs.
static const Dense *run_ideally(Evaluator *evaluator, const Experiment *experiment, Ranges *ranges,
                                Probe *probe) {
    const Device *device = experiment->device;
    const Samples *inputs = evaluator->inputs;
    Arena *scratch = arena_new(evaluator->arena);
    int rounds = experiment->labels ? evaluator->rounds : MIN(evaluator->rounds, PROBED_SAMPLES);
    const Dense *ideal = NULL;
    if (!ranges->has_ranges || !(ranges->has_adc_limits || device->adc_limit)) {
        int wanted = (int)MIN(round_up(device->calibration_samples, LANES), INT_MAX);
        const Samples *set = experiment->calibration ? experiment->calibration : inputs;
        // A state depends on all the samples before it, so a sequence is taken whole.
        if (set->stacked && !evaluator->program->states.count)
            set = calibration_set(scratch, set, evaluator, wanted);
        int calibrated = set->stacked ? set->count : MIN(evaluator->rounds, wanted);
        bool sees_all = set == inputs && calibrated >= evaluator->rounds;
        bool is_shared = set == inputs && calibrated >= rounds;
        RangeFinder *finder = range_finder_new(scratch, ranges, calibrated, sees_all, evaluator->threads);
        Hooks hooks =
            chained(scratch, range_finder_hooks(finder), is_shared ? probe_record(probe) : (Hooks){0});
        evaluator->inputs = set;
        RunOutputs run = evaluator_try(is_shared ? evaluator->arena : scratch, evaluator, calibrated, hooks,
                                       (DumpRanges){0});
        if (run.fault)
            die_of_calibration(evaluator, experiment, inputs, run.fault);
        evaluator->inputs = inputs;
        range_finder_finish(finder);
        ideal = is_shared ? run.outputs : NULL;
    }
    arena_free(scratch);
    if (ideal)
        return ideal;
    Hooks hooks = probe_record(probe);
    int threads = evaluator->threads; // a tape may need fewer, but the trials do not use it
    // The probe sees only the first samples, so it pays to run those twice if the rest can have a tape.
    if (rounds >= MIN_TAPED_SAMPLES && evaluator_record(evaluator)) {
        evaluator_run(evaluator->arena, evaluator, PROBED_SAMPLES, hooks, (DumpRanges){0});
        hooks = (Hooks){0};
    }
    ideal = evaluator_run(evaluator->arena, evaluator, rounds, hooks, (DumpRanges){0}).outputs;
    evaluator->tape = NULL;
    evaluator->threads = threads;
    return ideal;
}

static double zero_share(const Dataflow *dataflow, const Codings *codings) {
    double zeros = 0, weights = 0;
    EACH (use, dataflow->uses) {
        const WholeMatrix *matrix =
            &use_coding(codings, (int)(use - dataflow->uses.at))->matrices[use->matrix];
        zeros += use->has_computed_weights ? 0 : (double)use->products * (double)matrix->zeros;
        weights += (double)use->products * matrix->rows * matrix->columns;
    }
    return weights ? zeros / weights : 0;
}

// Runs all the inputs on one chip after another.
static void run_trials(Arena *arena, Evaluator *evaluator, const Experiment *experiment, const Ranges *ranges,
                       Probe *probe, const Dense *ideal, Findings *findings) {
    const Program *program = evaluator->program;
    double signal = 0, noise = 0;
    for (int trial = 0; trial < experiment->trials; trial++) {
        Arena *scratch = arena_new(arena);
        AnalogChip *chip =
            analog_manufacture(scratch, ranges, subkey(experiment->seed, trial), evaluator->threads);
        Hooks hooks = chained(scratch, analog_hooks(chip), probe_compare(probe));
        RunOutputs run = trial
                             ? evaluator_run(scratch, evaluator, evaluator->rounds, hooks, (DumpRanges){0})
                             : evaluator_run(arena, evaluator, evaluator->rounds,
                                             chained(scratch, hooks, experiment->watcher), experiment->dumps);
        findings->values = trial ? findings->values : run;
        if (experiment->labels)
            PUSH(arena, findings->trials, accuracy_of(run.outputs, experiment->labels));
        for (int output = 0; output < program->outputs.count; output++) {
            for (int i = 0, count = VOLUME(ideal[output]); i < count; i++) {
                if (!isfinite(ideal[output].at[i]))
                    continue;
                signal += pow(ideal[output].at[i], 2);
                noise += pow((double)run.outputs[output].at[i] - ideal[output].at[i], 2);
            }
        }
        for (int layer = NO_LAYER; layer < program->layers.count; layer++) {
            analog_add_clips(chip, layer, &findings->clips);
            if (layer != NO_LAYER)
                analog_add_clips(chip, layer, &findings->layer_clips[layer]);
        }
        arena_free(scratch);
    }
    if (!isfinite(noise))
        notice(
            "the device gives infinite or NaN outputs where ideal arithmetic does not; wider sums may help");
    findings->output_snr = snr_of(signal, noise);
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

    // Each sample meets cells that were written for it alone, and the lanes of a batch would share them.
    evaluator->batches &= !program_writes_crossbars(program);
    Arena *scratch = evaluator->arena;
    Dataflow dataflow = dataflow_trace(scratch, evaluator);
    Codings codings = codings_new(scratch, program, experiment->device, &dataflow, evaluator->threads);
    Ranges ranges = ranges_new(scratch, &dataflow, &codings);
    if (experiment->ranges)
        load_ranges(scratch, &ranges, experiment->ranges);
    Probe *probe = probe_new(scratch, program, evaluator->threads);
    const Dense *ideal = run_ideally(evaluator, experiment, &ranges, probe);
    if (experiment->save_ranges)
        ranges_save(scratch, &ranges, experiment->save_ranges);

    findings.zero_share = zero_share(&dataflow, &codings);
    findings.layer_clips = NEW(arena, ClipCounts, program->layers.count);
    run_trials(arena, evaluator, experiment, &ranges, probe, ideal, &findings);
    if (labels) {
        findings.ideal = accuracy_of(ideal, labels);
        accuracy_spread(findings.trials.at, findings.trials.count, &findings.mean, &findings.deviation);
    }
    findings.layer_snr = NEW(arena, LayerSnr, program->layers.count);
    for (int layer = 0; layer < program->layers.count; layer++)
        findings.layer_snr[layer] = probe_snr(probe, layer);
    return findings;
}
