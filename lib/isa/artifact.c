// Pieces go to files in a draft directory as they come. For a stream they go to a temporary file,
// because the records that describe them must be written first.
#include "isa/artifact.h"

#include "base/files.h"
#include "base/hash.h"
#include "base/intern.h"
#include "base/number.h"
#include "chip/network.h"
#include "isa/forms.h"
#include "stream/stream.h"

enum { MAX_CORES_WITH_TABLE = 256 };

typedef struct {
    bool is_core;
    int number;
    size_t size;
} Spooled;

struct Artifact {
    Arena *arena;
    ArtifactOptions options;
    Program program;
    Interner hashes;
    unsigned variants;
    const char *draft;
    Writer *writer;
    FILE *spool;
    ARRAY(Spooled) spooled;
};

Artifact *artifact_open(Arena *arena, ArtifactOptions options) {
    Artifact *artifact = NEW(arena, Artifact, 1);
    *artifact = (Artifact){.arena = arena, .options = options, .hashes = {.arena = arena}};
    if (options.directory) {
        artifact->draft = replacement_begin(arena, options.directory);
        return artifact;
    }
    artifact->writer = writer_open(arena);
    if (!(artifact->spool = tmpfile()))
        die_errno("a temporary file");
    return artifact;
}

static FILE *create(const Artifact *artifact, const char *name) {
    return create_file(arena_printf(artifact->arena, "%s/%s", artifact->draft, name));
}

static void finish(const Artifact *artifact, FILE *file) {
    close_written(file, artifact->options.directory);
}

static void put(FILE *file, const void *bytes, size_t size) {
    if (size)
        fwrite(bytes, 1, size, file);
}

static void save(const Artifact *artifact, const char *name, const void *bytes, size_t size) {
    FILE *file = create(artifact, name);
    setbuf(file, NULL);
    put(file, bytes, size);
    finish(artifact, file);
}

static void spool(Artifact *artifact, Spooled piece, const void *bytes) {
    put(artifact->spool, bytes, piece.size);
    if (ferror(artifact->spool))
        die_errno("a temporary file");
    PUSH(artifact->arena, artifact->spooled, piece);
}

int artifact_add_matrix(Artifact *artifact, int rows, int columns, const float *values, int variety) {
    WeightMatrix matrix = {.rows = rows, .columns = columns};
    XXH128_hash_t hash = XXH3_128bits(values, matrix_bytes(&matrix));
    uint64_t key[] = {hash.low64, hash.high64, rows, columns, variety};
    int number = intern(&artifact->hashes, key, sizeof key);
    if (number < artifact->program.matrices.count)
        return number;
    matrix.file = arena_printf(artifact->arena, "weights/crossbar_%d.bin", number);
    if (artifact->spool) {
        spool(artifact, (Spooled){false, number, matrix_bytes(&matrix)}, values);
    } else {
        if (!number)
            make_folder(arena_printf(artifact->arena, "%s/weights", artifact->draft));
        save(artifact, matrix.file, values, matrix_bytes(&matrix));
    }
    return PUSH(artifact->arena, artifact->program.matrices, matrix);
}

void artifact_add_core(Artifact *artifact, const CoreProgram *core) {
    Arena *arena = artifact->arena;
    CoreProgram kept = {.length = core->length, .absent = core->absent};
    EACH (group, core->groups)
        PUSH(arena, kept.groups, *group);
    for (int i = 0; i < core->spans.count;) {
        LayerSpan span = core->spans.at[i];
        while (++i < core->spans.count && core->spans.at[i].layer == span.layer &&
               core->spans.at[i].lag == span.lag && core->spans.at[i].first == span.first + span.count)
            span.count += core->spans.at[i].count;
        if (span.count && span.layer != NO_LAYER)
            PUSH(arena, kept.spans, span);
    }
    for (int i = 0; i < core->length; i++)
        artifact->variants |= 1U << instruction_variant(&core->code[i]);
    int id = PUSH(arena, artifact->program.cores, kept);

    size_t size = core->length * sizeof(Instruction);
    if (artifact->spool) {
        spool(artifact, (Spooled){true, id, size}, core->code);
        return;
    }
    FILE *file = create(artifact, arena_printf(arena, "core_%d.pim", id));
    put(file, &PIM_HEADER(core->length), sizeof(PimHeader));
    put(file, core->code, size);
    finish(artifact, file);
    if (artifact->options.json) {
        json_code_print(core, file = create(artifact, arena_printf(arena, "core_%d.json", id)));
        finish(artifact, file);
    }
}

static void save_chip(const Artifact *artifact, const Chip *chip) {
    int used = artifact->program.cores.count;
    int covered =
        MAX(chip->link_rows.count, used <= MAX_CORES_WITH_TABLE || artifact->options.full_network ? used : 0);
    REQUIRE(covered <= MAX_TABLE_CORES, "a network table of %d cores is over the limit of %d", covered,
            MAX_TABLE_CORES);
    FILE *file = create(artifact, "chip.json");
    chip_print_compiled(chip, covered ? "network.json" : "", file);
    finish(artifact, file);
    if (covered) {
        network_print(chip, covered, file = create(artifact, "network.json"));
        finish(artifact, file);
    }
}

static void commit_directory(const Artifact *artifact) {
    const Program *program = &artifact->program;
    if (program->chip)
        save_chip(artifact, program->chip);
    if (program->has_data)
        save(artifact, "memory.bin", program->image, program->image_elements * sizeof(float));
    FILE *file = create(artifact, "config.json"); // last, so that a draft never looks complete
    config_print(program, artifact->variants, file);
    finish(artifact, file);
    replacement_commit(artifact->arena, artifact->draft, artifact->options.directory);
}

static void commit_stream(const Artifact *artifact) {
    const Program *program = &artifact->program;
    Writer *writer = artifact->writer;
    if (fseek(artifact->spool, 0, SEEK_SET))
        die_errno("a temporary file");
    write_header(writer, STAGE_PROGRAM);
    write_document(writer, &streamed_program_schema, &(StreamedProgram){*program->chip, *program});
    write_blob(writer, IMAGE_BLOB, program->image, program->image_elements * sizeof(float));
    char *bytes = NEW(artifact->arena, char, CHUNK_BYTES);
    EACH (piece, artifact->spooled) {
        Chunk chunk = {.blob = FIRST_CORE_BLOB + (piece->is_core ? 0 : program->cores.count) + piece->number,
                       .bytes = bytes};
        for (; (chunk.size = MIN(piece->size - chunk.offset, CHUNK_BYTES));
             chunk.offset += (int64_t)chunk.size) {
            if (fread(bytes, 1, chunk.size, artifact->spool) != chunk.size)
                die_errno("a temporary file");
            write_chunk(writer, &chunk);
        }
    }
    fclose(artifact->spool);
    write_end(writer);
}

void artifact_commit(Artifact *artifact, const Program *rest) {
    Program *program = &artifact->program, whole = *rest;
    if (!program->cores.count)
        artifact_add_core(artifact, &(CoreProgram){0});
    whole.cores = program->cores;
    whole.matrices = program->matrices;
    whole.image_elements = whole.has_data ? whole.image_elements : 0;
    whole.source = "the program";
    *program = whole;
    program_verify_structure(program);
    (artifact->spool ? commit_stream : commit_directory)(artifact);
}

void artifact_copy(Arena *arena, Program *program, ArtifactOptions options) {
    program_load_data(arena, program);
    Artifact *artifact = artifact_open(arena, options);
    int *numbers = NEW(arena, int, program->matrices.count);
    for (int i = 0; i < program->matrices.count; i++) {
        const WeightMatrix *matrix = &program->matrices.at[i];
        numbers[i] = program->has_data ? artifact_add_matrix(artifact, matrix->rows, matrix->columns,
                                                             matrix->values, program->types.count ? i : 0)
                                       : NO_WEIGHTS;
    }
    EACH (core, program->cores) {
        EACH (group, core->groups)
            group->matrix = group->matrix == NO_WEIGHTS ? NO_WEIGHTS : numbers[group->matrix];
        artifact_add_core(artifact, core);
    }
    artifact_commit(artifact, program);
}
