// A region keeps each sample as it would lie in global memory.
#include "sim/values/host.h"

#include "base/intern.h"
#include "base/number.h"
#include "base/search.h"

#include <assert.h>

static Shape shape_of(const View *view) {
    Shape shape = {.rank = view->rank};
    memcpy(shape.size, view->size, sizeof shape.size);
    return shape;
}

Samples host_read_inputs(Arena *arena, const Program *program, Strings arguments) {
    InputSpec *specs = NEW(arena, InputSpec, program->inputs.count);
    for (int i = 0; i < program->inputs.count; i++)
        specs[i] = (InputSpec){program->inputs.at[i].name, shape_of(&program->inputs.at[i].view)};
    return samples_read(arena, arguments, specs, program->inputs.count);
}

void host_read_states(Arena *arena, Program *program, Strings arguments) {
    if (!arguments.count)
        return;
    Interner names = {.arena = arena};
    InputSpec *specs = NEW(arena, InputSpec, program->states.count);
    EACH (home, program->states) {
        int known = names.count, state = intern(&names, home->part.name, strlen(home->part.name));
        if (state == known)
            specs[state] = (InputSpec){home->part.name, home->part.shape};
        REQUIRE(VOLUME(specs[state].shape) == VOLUME(home->part.shape),
                "%s: the parts of state '%s' differ in its shape", program->source, home->part.name);
    }
    float **values = states_read(arena, arguments, specs, names.count);
    EACH (home, program->states)
        home->first = values[intern_find(&names, home->part.name, strlen(home->part.name))];
}

static int64_t first_element(const Host *host, const HostTensor *tensor) {
    return tensor->address / element_width(host->program->bits);
}

static void add_regions(Arena *arena, Host *host, const HostTensors *tensors) {
    EACH (tensor, *tensors) {
        int64_t least, greatest;
        View view = program_image_view(host->program, tensor);
        view_span(&view, &least, &greatest);
        PUSH(arena, host->regions, (HostRegion){first_element(host, tensor), greatest + 1, NULL});
    }
}

static int by_first(const void *a, const void *b) {
    return COMPARE(((const HostRegion *)a)->first, ((const HostRegion *)b)->first);
}

static void merge_regions(Host *host) {
    SORT(host->regions, by_first);
    int kept = 0;
    EACH (region, host->regions) {
        HostRegion *last = &host->regions.at[MAX(kept - 1, 0)];
        if (kept && region->first <= last->first + last->count)
            last->count = MAX(last->count, region->first + region->count - last->first);
        else
            host->regions.at[kept++] = *region;
    }
    host->regions.count = kept;
}

int host_region_after(const Host *host, int64_t element) {
    const HostRegion *regions = host->regions.at;
    int index;
    FIND_FIRST(index, host->regions.count, regions[index].first + regions[index].count > element);
    return index;
}

static float *place_of(const Host *host, const HostTensor *tensor, int sample) {
    int64_t first = first_element(host, tensor);
    assert(host->regions.at);
    const HostRegion *region = &host->regions.at[host_region_after(host, first)];
    return region->samples + sample * region->count + (first - region->first);
}

Host host_new(Arena *arena, const Program *program, const Samples *inputs, int count) {
    Host host = {.program = program, .samples = count, .kept_weights = kept_weights(arena, program)};
    add_regions(arena, &host, &program->inputs);
    add_regions(arena, &host, &program->outputs);
    merge_regions(&host);
    EACH (region, host.regions) {
        region->samples = NEW(arena, float, (size_t)(count * region->count));
        int64_t preset = MIN(region->count, program->image_elements - region->first);
        for (int sample = 0; preset > 0 && sample < count; sample++)
            memcpy(region->samples + sample * region->count, program->image + region->first,
                   preset * sizeof(float));
    }
    for (int i = 0; i < program->inputs.count; i++) {
        const HostTensor *input = &program->inputs.at[i];
        for (int sample = 0; sample < count; sample++)
            view_copy(place_of(&host, input, sample), program_image_view(program, input),
                      sample_of(inputs, i, sample), view_dense(input->view.rank, input->view.size));
    }
    return host;
}

static inline void exchange(const Host *host, float *memory, int64_t first, int64_t count, int sample,
                            int lanes, bool stores) {
    for (int index = host_region_after(host, first); index < host->regions.count; index++) {
        const HostRegion *region = &host->regions.at[index];
        int64_t start = MAX(first, region->first), end = MIN(first + count, region->first + region->count);
        if (start >= end)
            return;
        for (int lane = 0; lane < (stores ? MIN(lanes, host->samples - sample) : lanes); lane++) {
            float *kept = region->samples + MIN(sample + lane, host->samples - 1) * region->count +
                          (start - region->first);
            float *slot = memory + (start - first) * lanes + lane;
            for (int64_t i = 0; i < end - start; i++)
                if (stores)
                    kept[i] = slot[i * lanes];
                else
                    slot[i * lanes] = kept[i];
        }
    }
}

void host_load(const Host *host, float *memory, int64_t first, int64_t count, int sample, int lanes) {
    exchange(host, memory, first, count, sample, lanes, false);
}

void host_store(const Host *host, const float *memory, int64_t first, int64_t count, int sample, int lanes) {
    exchange(host, (float *)memory, first, count, sample, lanes, true);
}

Dense *host_outputs(Arena *arena, const Host *host, bool stacked) {
    const HostTensors *tensors = &host->program->outputs;
    Dense *outputs = NEW(arena, Dense, tensors->count);
    for (int i = 0; i < tensors->count; i++) {
        const HostTensor *output = &tensors->at[i];
        Shape shape = shape_of(&output->view);
        outputs[i] = dense_new(arena, &shape, stacked, host->samples);
        for (int first = stacked ? 0 : host->samples - 1, sample = first; sample < host->samples; sample++)
            view_copy(outputs[i].at + (size_t)(sample - first) * VOLUME(shape),
                      view_dense(shape.rank, shape.size), place_of(host, output, sample),
                      program_image_view(host->program, output));
    }
    return outputs;
}
