// Runs the cores' exchanges on the sequencer. Each recv and ld learns which value it stands for, and then the
// values that follow it on its core can be linked: they get their true sources and their pass.
#include "sim/values/recording.h"

enum { OPEN_DEPTHS = 8 };   // at which one matrix can gather products at the same time
enum { BYTES_AHEAD = 384 }; // see prefetch_code

typedef struct {
    Recording *recording;
    int *unlinked;                   // by core: the first of its values that is not linked yet
    int store_pass;                  // of the last st, so that two of one element keep their order
    int (*open_passes)[OPEN_DEPTHS]; // by matrix, and depth modulo OPEN_DEPTHS: the latest, or 0
    Segments global;
    AddressRange loaded, stored; // around the bytes of global memory that the host gave, and that st wrote
} Linker;

// An alias's own source is never an alias.
static inline Elements resolved(const Recording *self, Elements elements) {
    const TapeValue *value = &self->values.at[elements.value];
    int is_alias = -(value->action.op == VALUE_ALIAS); // a mask, since a branch would often be mispredicted
    return (Elements){elements.value ^ ((elements.value ^ value->sources[0].value) & is_alias),
                      elements.offset + (value->sources[0].offset & is_alias)};
}

// Returns the rank of the source's pass, or `rank` if that is greater.
static inline int64_t link_source(Recording *self, Elements *source, int64_t rank) {
    *source = resolved(self, *source);
    TapeValue *value = &self->values.at[source->value];
    value->readers++;
    return MAX(ITEM(self->passes, value->pass).rank, rank);
}

// Products of one depth do not depend on each other, so they can share a pass.
static inline int pass_with_room(Linker *self, int matrix, int64_t depth) {
    Recording *recording = self->recording;
    int *open = &self->open_passes[matrix][depth % OPEN_DEPTHS];
    const MatrixPass *pass = &ITEM(recording->passes, *open);
    if (pass->rank >> 32 != depth || pass->products.count == MOST_TOGETHER) {
        MatrixPass fresh = {.rank = depth << 32 | recording->passes.count};
        *open = PUSH(recording->arena, recording->passes, fresh);
    }
    return *open;
}

// Any other value than a product follows the last pass that it needs, whose results are then in the cache.
static inline void link_value(Linker *self, int number, int64_t least_rank) {
    Recording *recording = self->recording;
    TapeValue *value = &recording->values.at[number];
    prefetch_ahead(value, BYTES_AHEAD);
    if (value->action.op == VALUE_ALIAS)
        return;
    int64_t rank = link_source(recording, &value->sources[0], least_rank);
    rank = link_source(recording, &value->sources[1], rank);
    if (value->action.op == OP_MVMUL) {
        value->pass = pass_with_room(self, argument_of(value), (rank >> 32) + 1);
        PUSH(recording->arena, recording->passes.at[value->pass].products, number);
        return;
    }
    if (value->action.op == VALUE_JOINED) {
        Piece *piece = &ITEM(recording->pieces, argument_of(value));
        prefetch_ahead(piece, BYTES_AHEAD);
        for (int left = value->action.length; left; left -= piece++->length)
            rank = link_source(recording, &piece->from, rank);
    }
    value->pass = (int)(rank & INT32_MAX);
    Ints *followers = &recording->passes.at[value->pass].followers;
    PUSH(recording->arena, *followers, number);
}

static inline void link_before(Linker *self, int core, int end) {
    int number = self->unlinked[core];
    for (; number < end; number++)
        link_value(self, number, 0);
    self->unlinked[core] = number;
}

// What the core's send or st reads.
static inline Elements outgoing(Linker *self, const CoreCursor *core) {
    const Instruction *exchange = next_instruction(core);
    link_before(self, core->id, exchange->b + 1);
    return resolved(self->recording, (Elements){exchange->b, exchange->c});
}

static __attribute__((flatten)) void on_message(void *context, CoreCursor *sender, CoreCursor *receiver) {
    Linker *self = context;
    Recording *recording = self->recording;
    const Instruction *send = next_instruction(sender), *recv = next_instruction(receiver);
    recording->has_failed |=
        send->d != recv->d || (recording->program->types.count && send->flags != recv->flags);
    if (!recording->has_failed)
        recording->values.at[recv->b].sources[0] = outgoing(self, sender);
}

// An ld or st of the host's part of global memory.
static TapeValue host_transfer(const Program *program, Opcode op, int type, Location global, Elements from) {
    return (TapeValue){{op, element_spacing(program, 1 << global.shift), type, count_at(global)},
                       .sources = {from, as_argument((int)global.start / element_width(program->bits))}};
}

static void load(Linker *self, int number, Location from) {
    Recording *recording = self->recording;
    AddressRange bytes = {from.start, from.end};
    if (!ranges_overlap(bytes, self->stored)) {
        widen_range(&self->loaded, bytes);
        TapeValue *value = &recording->values.at[number];
        *value = host_transfer(recording->program, OP_LD, value->action.type, from, (Elements){0});
        return;
    }
    int known = recording->values.count;
    segments_cover(recording->arena, &self->global, from.end);
    Elements source = read_at(recording, &self->global, from);
    if (source.value == known && !recording->has_failed) // it was joined
        link_value(self, known, 0);
    TapeValue *value = &recording->values.at[number];
    value->sources[0] = source;
    value->action.op = value->action.type ? OP_LMV : VALUE_ALIAS;
}

static void store(Linker *self, Location to, Elements from) {
    Recording *recording = self->recording;
    const Host *host = recording->host;
    AddressRange bytes = {to.start, to.end};
    recording->has_failed |= ranges_overlap(bytes, self->loaded);
    widen_range(&self->stored, bytes);
    segments_cover(recording->arena, &self->global, to.end);
    segments_assign(&self->global, to, from);
    TapeValue value = host_transfer(recording->program, OP_ST, 0, to, from);
    int64_t first = argument_of(&value), end = first + (int64_t)value.action.length * value.action.flags;
    int region = host_region_after(host, first);
    if (region == host->regions.count || host->regions.at[region].first >= end)
        return;
    int number = PUSH(recording->arena, recording->values, value);
    link_value(self, number, ITEM(recording->passes, self->store_pass).rank);
    self->store_pass = LAST(recording->values).pass;
}

static void on_move(void *context, CoreCursor *core, const Instruction *exchange) {
    Linker *self = context;
    Recording *recording = self->recording;
    AddressRange bytes = address_range(exchange->a, exchange->d);
    int width = moved_width(recording->program, exchange);
    recording->has_failed |= !is_location(bytes, width, recording->global_bytes);
    if (recording->has_failed)
        return;
    Location global = location_of(bytes, width);
    if (exchange->op == OP_LD)
        load(self, exchange->b, global);
    else
        store(self, global, outgoing(self, core));
}

void tape_link(Recording *self) {
    static const InstructionHandlers handlers = {.move = on_move, .message = on_message};
    int cores = self->program->cores.count;
    Linker linker = {self, .unlinked = arena_copy(self->arena, self->first_values, cores * sizeof(int))};
    linker.open_passes = arena_alloc(self->arena, self->program->matrices.count, sizeof *linker.open_passes);
    PUSH(self->arena, self->passes, (MatrixPass){0});
    Sequencer sequencer = sequencer_new(self->arena, &self->exchanges, &handlers, &linker);
    sequencer_start(&sequencer, 1);
    sequencer_run(&sequencer);
    for (int id = 0; id < cores; id++)
        self->has_failed |= sequencer.cores[id].blocked;
    for (int id = 0; id < cores && !self->has_failed; id++)
        link_before(&linker, id, self->first_values[id + 1]);
}
