// Builds the matrices in the order in which their last weights arrive, and gives back the start of a constant
// once no later matrix reads it.
#include "emit/weights.h"

#include "base/ranked.h"

typedef struct {
    Arena *arena;
    const Pim *pim;
    Artifact *artifact;
    Blobs constants;
    Ints *users; // per matrix: its groups
    int *files;
} WeightWriter;

// The bytes of its constant from `first` up to `end` hold all that a piece reads.
typedef struct {
    int64_t first, end;
} ByteSpan;

static ByteSpan span_of(const MatrixPiece *piece) {
    int64_t least, greatest;
    view_span(&piece->from.view, &least, &greatest);
    return (ByteSpan){least * (int64_t)sizeof(float), (greatest + 1) * (int64_t)sizeof(float)};
}

static Blobs expect_constants(Arena *arena, const Pim *pim, Reader *reader) {
    int count = 0;
    EACH (constant, pim->constants)
        count = MAX(count, constant->tensor + 1);
    int64_t *sizes = NEW(arena, int64_t, count);
    EACH (constant, pim->constants)
        sizes[constant->tensor] = constant->size * (int64_t)sizeof(float);
    return blobs_expect(reader, count, sizes);
}

// The tools write the constants by number. Any other order only takes more memory.
static Ranking order_of_arrival(const WeightWriter *self) {
    Ranking order = {0};
    for (int matrix = 0; matrix < self->pim->matrices.count; matrix++) {
        double last = 0;
        EACH (piece, self->pim->matrices.at[matrix].pieces)
            last = MAX(last, piece->from.tensor + (double)span_of(piece).end /
                                                      (double)self->constants.sizes[piece->from.tensor]);
        if (self->users[matrix].count)
            PUSH(self->arena, order, (Ranked){last, matrix});
    }
    sort_ranking(order);
    return order;
}

// For each piece of each matrix, last to first: where the bytes of its constant start that are needed after
// it.
static int64_t *still_needed(const WeightWriter *self, Ranking order, int *count) {
    ARRAY(int64_t) starts = {0};
    int64_t *needed = arena_copy(self->arena, self->constants.sizes, self->constants.count * sizeof *needed);
    EACH (global, self->pim->globals)
        if (global->kind == GLOBAL_CONSTANT)
            needed[global->contents.tensor] = 0;
    for (int i = order.count - 1; i >= 0; i--) {
        const Matrix *matrix = &self->pim->matrices.at[order.at[i].item];
        for (int at = matrix->pieces.count - 1; at >= 0; at--) {
            int64_t *start = &needed[matrix->pieces.at[at].from.tensor];
            PUSH(self->arena, starts, *start);
            *start = MIN(*start, span_of(&matrix->pieces.at[at]).first);
        }
    }
    *count = starts.count;
    return starts.at;
}

static void write_groups(const WeightWriter *self, int number, const float *values) {
    const Matrix *matrix = &self->pim->matrices.at[number];
    Interner slices = {.arena = arena_new(self->arena)};
    Ints files = {0};
    EACH (user, self->users[number]) {
        const Group *group = &self->pim->groups.at[*user];
        int slice = intern(&slices, (int[]){group->first_row, group->rows, group->type}, 3 * sizeof(int));
        if (slice == files.count)
            PUSH(slices.arena, files,
                 artifact_add_matrix(self->artifact, group->rows, matrix->columns,
                                     values + (size_t)group->first_row * matrix->columns,
                                     2 * group->type + matrix->is_computed));
        self->files[*user] = ITEM(files, slice);
    }
    arena_free(slices.arena);
}

float **write_weights(Arena *arena, const Pim *pim, Reader *reader, Artifact *artifact, int *files) {
    WeightWriter self = {
        arena, pim, artifact, expect_constants(arena, pim, reader), NEW(arena, Ints, pim->matrices.count),
        files};
    for (int group = 0; group < pim->groups.count; group++) {
        files[group] = NO_WEIGHTS;
        PUSH(arena, self.users[pim->groups.at[group].matrix], group);
    }
    if (!blobs_begin(&self.constants))
        return NULL;
    Ranking order = order_of_arrival(&self);
    int pieces;
    const int64_t *needed = still_needed(&self, order, &pieces);
    EACH (next, order) {
        const Matrix *matrix = &pim->matrices.at[next->item];
        float *values = NEW(arena, float, (size_t)matrix->rows * matrix->columns);
        EACH (piece, matrix->pieces) {
            int tensor = piece->from.tensor;
            view_copy(values, piece->to, blobs_await(&self.constants, tensor, span_of(piece).end),
                      piece->from.view);
            blobs_discard(&self.constants, tensor, needed[--pieces]);
        }
        write_groups(&self, next->item, values);
        arena_release(values);
    }
    return (float **)blobs_end(&self.constants);
}
