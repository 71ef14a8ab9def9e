// Writes the timeline and the value trace. Events are written as they come, so a trace of any length takes
// little memory.
#include "sim/report/trace.h"

#include "base/files.h"
#include "base/intern.h"
#include "base/json.h"

// Consecutive instructions of one layer, gathered into one slice.
typedef struct {
    int layer, count;
    Time start, end;
    Time time[ACTIVITY_COUNT];
} TraceSlice;

typedef struct {
    int64_t sent, received;
} MessageCounts;

struct TraceWriter {
    Arena *arena;
    const Program *program;
    OutputFile output;
    bool by_instruction;
    TraceSlice *slices; // by core
    Interner pairs;
    ARRAY(MessageCounts) channels; // by pair of cores
};

static double microseconds(Time time) {
    return ns_of(time) / 1000;
}

TraceWriter *trace_open(Arena *arena, const Program *program, const char *path, bool by_instruction) {
    TraceWriter *trace = NEW(arena, TraceWriter, 1);
    *trace = (TraceWriter){arena,
                           program,
                           output_open(arena, path),
                           by_instruction,
                           NEW(arena, TraceSlice, program->cores.count),
                           .pairs = {.arena = arena}};
    FILE *file = trace->output.file;
    fputs("{\"displayTimeUnit\":\"ns\",\"traceEvents\":[", file);
    for (int core = 0; core < program->cores.count; core++)
        fprintf(file,
                "%s\n{\"ph\":\"M\",\"pid\":%d,\"name\":\"process_name\",\"args\":{\"name\":\"core %d\"}}",
                core ? "," : "", core + 1, core);
    return trace;
}

// Leaves the slice's "args" open. Process 0 is special to viewers, so core N is process N + 1.
static void print_slice_start(const TraceWriter *trace, int core, const char *name, Time start, Time end) {
    FILE *file = trace->output.file;
    fprintf(file, ",\n{\"ph\":\"X\",\"pid\":%d,\"tid\":%d,\"ts\":%.6f,\"dur\":%.6f,\"name\":", core + 1,
            core + 1, microseconds(start), microseconds(end - start));
    json_print_text(file, name);
    fputs(",\"args\":{", file);
}

static void flush_slice(TraceWriter *trace, int core) {
    TraceSlice *slice = &trace->slices[core];
    if (!slice->count)
        return;
    print_slice_start(trace, core,
                      slice->layer == NO_LAYER ? "(no layer)" : trace->program->layers.at[slice->layer].name,
                      slice->start, slice->end);
    for (int activity = 0; activity < ACTIVITY_COUNT; activity++)
        fprintf(trace->output.file, "%s\"%s_ns\":%.3f", activity ? "," : "", activity_names[activity],
                ns_of(slice->time[activity]));
    fputs("}}", trace->output.file);
    *slice = (TraceSlice){0};
}

// The k-th send from one core to another pairs with the k-th receive.
static void add_flow(TraceWriter *trace, const TimedSpan *span, const Instruction *instruction) {
    bool sends = instruction->op == OP_SEND;
    int pair[] = {sends ? span->core : instruction->a, sends ? instruction->a : span->core};
    int number = intern(&trace->pairs, pair, sizeof pair);
    if (number == trace->channels.count)
        PUSH(trace->arena, trace->channels, (MessageCounts){0});
    MessageCounts *channel = &trace->channels.at[number];
    int64_t id = (int64_t)number << 28 | (sends ? channel->sent++ : channel->received++);
    // A send that overlaps older instructions has no time of its own until they retire, which can be long
    // after its message has arrived. Its arrow therefore starts at its issue.
    Time departure = span->ready > span->start ? span->ready : MIN(span->ready, span->issued);
    Time arrival = MAX(span->end - 1, span->ready);
    fprintf(trace->output.file,
            ",\n{\"ph\":\"%s\",\"pid\":%d,\"tid\":%d,\"ts\":%.6f,\"cat\":\"transfer\",\"name\":\"message\","
            "\"id\":%lld}",
            sends ? "s" : "f\",\"bp\":\"e", span->core + 1, span->core + 1,
            microseconds(sends ? departure : arrival), (long long)id);
}

void trace_add(void *context, const TimedSpan *span) {
    TraceWriter *trace = context;
    TraceSlice *slice = &trace->slices[span->core];
    const Instruction *instruction = &trace->program->cores.at[span->core].code[span->index];
    // A wait shows as a gap, unless it is short beside the work before it.
    enum { WORK_PER_WAIT = 4 };
    if (slice->layer != span->layer ||
        WORK_PER_WAIT * (span->ready - span->start) > slice->end - slice->start)
        flush_slice(trace, span->core);
    if (slice->count++) {
        slice->time[ACTIVITY_SCALAR] += span->start - slice->end;
        slice->time[ACTIVITY_WAITING] += span->ready - span->start;
    } else {
        *slice = (TraceSlice){.layer = span->layer, .count = 1, .start = span->ready};
    }
    slice->time[span->activity] += span->end - span->ready;
    slice->end = span->end;
    if (trace->by_instruction) {
        print_slice_start(trace, span->core, opcode_names[instruction->op], span->ready, span->end);
        fprintf(trace->output.file, "\"index\":%d,\"text\":\"%s\",\"issued_ns\":%.3f}}", span->index,
                instruction_text(instruction), ns_of(span->issued));
    }
    if (opcode_forms[instruction->op] == FORM_MESSAGE)
        add_flow(trace, span, instruction);
}

void trace_close(TraceWriter *trace) {
    for (int core = 0; core < trace->program->cores.count; core++)
        flush_slice(trace, core);
    fputs("\n]}\n", trace->output.file);
    output_commit(&trace->output);
}

static void print_result(void *chosen, const Execution *execution, float *result, size_t elements) {
    if (!((const bool *)chosen)[execution->core])
        return;
    printf("core %d\tround %d\t%d\t%s", execution->core,
           execution->machine->sample + execution->machine->sequencer.cores[execution->core].round,
           execution->index, instruction_text(execution->instruction));
    if (elements)
        printf("\t@%lld\t", (long long)execution->address);
    for (size_t i = 0; i < elements; i++)
        printf("%s%.9g", i ? " " : "", result[i]);
    putchar('\n');
}

Hooks value_trace(bool *chosen) {
    return (Hooks){.finish = print_result, .context = chosen};
}
