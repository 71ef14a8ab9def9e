// Events are written as they come, so a trace of any length takes little memory.
#include "sim/report/trace.h"

#include "base/files.h"
#include "base/intern.h"
#include "base/json.h"

// Consecutive instructions of one layer, gathered into one slice.
typedef struct {
    int layer, count;
    Time start, end;
    Time time[ACTIVITY_COUNT];
} Stretch;

typedef struct {
    int64_t sent, received;
} Channel;

struct Timeline {
    Arena *arena;
    const Program *program;
    OutputFile output;
    bool by_instruction;
    Stretch *stretches; // by core
    Interner pairs;
    ARRAY(Channel) channels; // by pair of cores
};

static double microseconds(Time time) {
    return ns_of(time) / 1000;
}

Timeline *timeline_open(Arena *arena, const Program *program, const char *path, bool by_instruction) {
    Timeline *timeline = NEW(arena, Timeline, 1);
    *timeline = (Timeline){arena,
                           program,
                           output_open(arena, path),
                           by_instruction,
                           NEW(arena, Stretch, program->cores.count),
                           .pairs = {.arena = arena}};
    FILE *file = timeline->output.file;
    fputs("{\"displayTimeUnit\":\"ns\",\"traceEvents\":[", file);
    for (int core = 0; core < program->cores.count; core++)
        fprintf(file,
                "%s\n{\"ph\":\"M\",\"pid\":%d,\"name\":\"process_name\",\"args\":{\"name\":\"core %d\"}}",
                core ? "," : "", core + 1, core);
    return timeline;
}

// Leaves the slice's "args" open. Process 0 is special to viewers, so core N is process N + 1.
static void begin_slice(const Timeline *timeline, int core, const char *name, Time start, Time end) {
    FILE *file = timeline->output.file;
    fprintf(file, ",\n{\"ph\":\"X\",\"pid\":%d,\"tid\":%d,\"ts\":%.6f,\"dur\":%.6f,\"name\":", core + 1,
            core + 1, microseconds(start), microseconds(end - start));
    json_print_text(file, name);
    fputs(",\"args\":{", file);
}

static void end_stretch(Timeline *timeline, int core) {
    Stretch *stretch = &timeline->stretches[core];
    if (!stretch->count)
        return;
    begin_slice(timeline, core,
                stretch->layer == NO_LAYER ? "(no layer)" : timeline->program->layers.at[stretch->layer].name,
                stretch->start, stretch->end);
    for (int activity = 0; activity < ACTIVITY_COUNT; activity++)
        fprintf(timeline->output.file, "%s\"%s_ns\":%.3f", activity ? "," : "", activity_names[activity],
                ns_of(stretch->time[activity]));
    fputs("}}", timeline->output.file);
    *stretch = (Stretch){0};
}

// The k-th send from one core to another pairs with the k-th receive.
static void add_flow(Timeline *timeline, const TimedSpan *span, const Instruction *instruction) {
    bool sends = instruction->op == OP_SEND;
    int pair[] = {sends ? span->core : instruction->a, sends ? instruction->a : span->core};
    int number = intern(&timeline->pairs, pair, sizeof pair);
    if (number == timeline->channels.count)
        PUSH(timeline->arena, timeline->channels, (Channel){0});
    Channel *channel = &timeline->channels.at[number];
    int64_t id = (int64_t)number << 28 | (sends ? channel->sent++ : channel->received++);
    fprintf(timeline->output.file,
            ",\n{\"ph\":\"%s\",\"pid\":%d,\"tid\":%d,\"ts\":%.6f,\"cat\":\"transfer\",\"name\":\"message\","
            "\"id\":%lld}",
            sends ? "s" : "f\",\"bp\":\"e", span->core + 1, span->core + 1,
            microseconds(sends ? span->ready : MAX(span->end - 1, span->ready)), (long long)id);
}

void timeline_add(void *context, const TimedSpan *span) {
    Timeline *timeline = context;
    Stretch *stretch = &timeline->stretches[span->core];
    const Instruction *instruction = &timeline->program->cores.at[span->core].code[span->index];
    // A wait shows as a gap, unless it is short beside the work before it.
    enum { WORK_PER_WAIT = 4 };
    if (stretch->layer != span->layer ||
        WORK_PER_WAIT * (span->ready - span->start) > stretch->end - stretch->start)
        end_stretch(timeline, span->core);
    if (stretch->count++) {
        stretch->time[ACTIVITY_SCALAR] += span->start - stretch->end;
        stretch->time[ACTIVITY_WAITING] += span->ready - span->start;
    } else {
        *stretch = (Stretch){.layer = span->layer, .count = 1, .start = span->ready};
    }
    stretch->time[span->activity] += span->end - span->ready;
    stretch->end = span->end;
    if (timeline->by_instruction) {
        begin_slice(timeline, span->core, opcode_names[instruction->op], span->ready, span->end);
        fprintf(timeline->output.file, "\"index\":%d,\"text\":\"%s\",\"issued_ns\":%.3f}}", span->index,
                instruction_text(instruction), ns_of(span->issued));
    }
    if (opcode_forms[instruction->op] == FORM_MESSAGE)
        add_flow(timeline, span, instruction);
}

void timeline_close(Timeline *timeline) {
    for (int core = 0; core < timeline->program->cores.count; core++)
        end_stretch(timeline, core);
    fputs("\n]}\n", timeline->output.file);
    output_commit(&timeline->output);
}

static void print_result(void *chosen, const Site *site, float *result, size_t elements) {
    if (!((const bool *)chosen)[site->core])
        return;
    printf("core %d\tround %d\t%d\t%s", site->core, site->sample, site->index,
           instruction_text(site->instruction));
    if (elements)
        printf("\t@%td\t", (result - site->machine->cores[site->core].local.slots) * site->machine->width);
    for (size_t i = 0; i < elements; i++)
        printf("%s%.9g", i ? " " : "", result[i]);
    putchar('\n');
}

Hooks value_trace(bool *chosen) {
    return (Hooks){.finish = print_result, .context = chosen};
}
