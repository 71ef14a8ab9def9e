// Tells a program's form by its content, and reads the stream form.
#include "base/number.h"
#include "base/search.h"
#include "isa/forms.h"
#include "stream/stream.h"
#include "tensor/bytes.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static const Schema group_schema = SCHEMA(
    ArrayGroup, FIELD(ArrayGroup, rows, "rows", FIELD_INT), FIELD(ArrayGroup, columns, "columns", FIELD_INT),
    FIELD(ArrayGroup, crossbars, "crossbars", FIELD_INT), FIELD(ArrayGroup, matrix, "matrix", FIELD_INT),
    FIELD(ArrayGroup, zeros, "zeros", FIELD_INT, .optional = true),
    FIELD(ArrayGroup, type, "type", FIELD_INT, .optional = true),
    FIELD(ArrayGroup, ring.size, "ring", FIELD_INT, .optional = true),
    FIELD(ArrayGroup, ring.first, "first_crossbar", FIELD_INT, .optional = true),
    FIELD(ArrayGroup, address, "address", FIELD_INT, .optional = true),
    FIELD(ArrayGroup, is_computed, "computed", FIELD_BOOL, .optional = true));

static const Schema span_schema = SCHEMA(
    LayerSpan, FIELD(LayerSpan, layer, "layer", FIELD_INT), FIELD(LayerSpan, first, "first", FIELD_INT),
    FIELD(LayerSpan, count, "count", FIELD_INT), FIELD(LayerSpan, lag, "lag", FIELD_INT, .optional = true));

static const Schema core_schema =
    SCHEMA(CoreProgram, FIELD(CoreProgram, length, "instructions", FIELD_INT),
           FIELD(CoreProgram, groups, "groups", FIELD_LIST, .schema = &group_schema),
           FIELD(CoreProgram, spans, "spans", FIELD_LIST, .schema = &span_schema));

static const Schema layer_schema =
    SCHEMA(Layer, FIELD(Layer, name, "name", FIELD_TEXT), FIELD(Layer, operation, "operator", FIELD_TEXT),
           FIELD(Layer, macs, "macs", FIELD_REAL, .optional = true));

static const Schema tensor_schema = SCHEMA(HostTensor, FIELD(HostTensor, name, "name", FIELD_TEXT),
                                           FIELD(HostTensor, address, "address", FIELD_LONG),
                                           VECTOR_FIELD(HostTensor, view.size, "shape", view.rank),
                                           VECTOR_FIELD(HostTensor, view.stride, "strides", view.rank),
                                           FIELD(HostTensor, type, "type", FIELD_INT, .optional = true),
                                           FIELD(HostTensor, batch, "batch", FIELD_INT, .optional = true));

const Schema state_part_schema = SCHEMA(StatePart, FIELD(StatePart, name, "name", FIELD_TEXT),
                                        VECTOR_FIELD(StatePart, shape.size, "shape", shape.rank),
                                        FIELD(StatePart, view, "view", FIELD_RECORD, .schema = &view_schema));

static const Schema state_schema =
    SCHEMA(StateHome, FIELD(StateHome, part, "", FIELD_INLINE, .schema = &state_part_schema),
           FIELD(StateHome, core, "core", FIELD_INT), FIELD(StateHome, address, "address", FIELD_LONG),
           FIELD(StateHome, type, "type", FIELD_INT, .optional = true));

static const Schema matrix_schema = SCHEMA(WeightMatrix, FIELD(WeightMatrix, rows, "rows", FIELD_INT),
                                           FIELD(WeightMatrix, columns, "columns", FIELD_INT));

static const Schema summary_schema = SCHEMA(Program, FIELD(Program, bits, "bits", FIELD_INT),
                                            FIELD(Program, memory_size, "memory_size", FIELD_LONG),
                                            FIELD(Program, has_data, "has_data", FIELD_BOOL),
                                            FIELD(Program, image_elements, "image_elements", FIELD_LONG),
                                            FIELD(Program, delay, "delay", FIELD_INT, .optional = true));

#define LIST(member, kind, item) \
    FIELD(StreamedProgram, program.member, kind, FIELD_LIST, .schema = &(item), .numbered = true)

const Schema streamed_program_schema =
    SCHEMA(StreamedProgram, FIELD(StreamedProgram, chip, "", FIELD_INLINE, .schema = &chip_schema),
           FIELD(StreamedProgram, program, "program", FIELD_RECORD, .schema = &summary_schema),
           FIELD(StreamedProgram, program.types, "type", FIELD_LIST, .schema = &type_schema),
           LIST(inputs, "input", tensor_schema), LIST(outputs, "output", tensor_schema),
           LIST(states, "state", state_schema), LIST(layers, "layer", layer_schema),
           LIST(matrices, "matrix", matrix_schema), LIST(cores, "core", core_schema));

Program *program_read_stream(Arena *arena, Reader *reader) {
    StreamedProgram *document = NEW(arena, StreamedProgram, 1);
    read_document(reader, &streamed_program_schema, document);
    Program *program = &document->program;
    program->source = reader_name(reader);
    program->chip = &document->chip;
    chip_verify(program->chip, program->source);
    program_verify_structure(program);

    int first_matrix = FIRST_CORE_BLOB + program->cores.count, count = first_matrix + program->matrices.count;
    int64_t *sizes = NEW(arena, int64_t, count);
    sizes[IMAGE_BLOB] = program->image_elements * (int64_t)sizeof(float);
    for (int i = 0; i < program->cores.count; i++)
        sizes[FIRST_CORE_BLOB + i] = program->cores.at[i].length * (int64_t)sizeof(Instruction);
    for (int i = 0; i < program->matrices.count; i++)
        sizes[first_matrix + i] = (int64_t)matrix_bytes(&program->matrices.at[i]);
    void **blobs = read_blobs(reader, count, sizes);
    REQUIRE(blobs, "%s has no data, and a program's code is data; pimcat keeps it with --data",
            program->source);
    program->image = blobs[IMAGE_BLOB];
    for (int i = 0; i < program->cores.count; i++)
        program->cores.at[i].code = blobs[FIRST_CORE_BLOB + i];
    for (int i = 0; i < program->matrices.count; i++)
        program->matrices.at[i].values = blobs[first_matrix + i];
    program_verify_code(program);
    return program;
}

// Reads the first bytes of a file or pipe, and leaves them there.
static ssize_t peek(int file, void *bytes, size_t size) {
    ssize_t got = pread(file, bytes, size, 0);
    int copy[2];
    if (got >= 0 || pipe(copy))
        return got;
    if ((got = tee(file, copy[1], size, 0)) > 0)
        got = read(copy[0], bytes, got);
    close(copy[0]);
    close(copy[1]);
    return got;
}

static bool is_json(int file, const char *name) {
    uint8_t start[64];
    ssize_t size = peek(file, start, sizeof start);
    if (size <= 0 || (start[0] >> 4 == 8 && memmem(start, size, "pimutils", 8)))
        return false;
    if (start[0] && strchr("{ \t\r\n\xef\x1f", start[0])) // a byte-order mark and gzip are the last two
        return true;
    Bytes bytes = {.name = name, .at = start, .size = size};
    REQUIRE(!bytes_start_with(&bytes, "PIMB"), "%s is one core's code; name its directory", name);
    bytes_refuse_foreign(&bytes, "a program");
    return false;
}

static Program *read_any(Arena *arena, const char *path, const Strings *assignments) {
    bool named = path && strcmp(path, "-") != 0;
    Program *program = NEW(arena, Program, 1);
    program->source = named ? path : "standard input";
    int file = named ? open(path, O_RDONLY) : dup(STDIN_FILENO);
    struct stat status;
    if (file < 0 || fstat(file, &status))
        die_errno("%s", program->source);
    if (named && S_ISDIR(status.st_mode)) {
        close(file);
        directory_read(arena, program, path, assignments);
    } else if (!is_json(file, program->source)) {
        Reader *reader = reader_open(arena, path); // first, so that a named pipe never lacks a reader
        close(file);
        require_stage(reader, read_header(reader), STAGE_PROGRAM);
        return program_read_stream(arena, reader);
    } else {
        json_program_read(arena, program, file);
    }
    program_verify_structure(program);
    program_verify_code(program);
    return program;
}

// A program of ours states what it needs. One of pimsim-nn's does not, so its own chip is read even if
// another is named, and if it has none, the named one is taken to be the chip that it was made for.
Program *program_read_for(Arena *arena, const char *path, Chip *chip, Strings assignments) {
    Program *program = read_any(arena, path, chip ? NULL : &assignments);
    if (!program->chip && !program->bits && program->directory)
        program->chip = directory_chip(arena, program->directory);
    const Chip *original = program->chip || program->bits ? program->chip : chip;
    program->original_chip = original ? arena_copy(arena, original, sizeof *original) : NULL;
    program->chip = chip ? chip : program->chip;
    return program;
}

Program *program_read(Arena *arena, const char *path, Chip *chip) {
    return program_read_for(arena, path, chip, (Strings){0});
}

View program_image_view(const Program *program, const HostTensor *tensor) {
    View view = tensor->view;
    int spacing = program->types.count ? element_width(program_type_bits(program, tensor->type)) : 1;
    for (int i = 0; i < view.rank; i++)
        view.stride[i] =
            view.size[i] > 1 ? checked_int((int64_t)view.stride[i] * spacing, "a stride in bytes") : 0;
    return view;
}

static LayerSpan span_at(const CoreProgram *core, int instruction) {
    const LayerSpan *spans = core->spans.at;
    int span;
    FIND_FIRST(span, core->spans.count, spans[span].first + spans[span].count > instruction);
    return span < core->spans.count && spans[span].first <= instruction ? spans[span]
                                                                        : (LayerSpan){.layer = NO_LAYER};
}

int program_layer_at(const CoreProgram *core, int instruction) {
    return span_at(core, instruction).layer;
}

int program_lag_at(const CoreProgram *core, int instruction) {
    return span_at(core, instruction).lag;
}

const char *program_place(Arena *arena, const Program *program, int core, int instruction) {
    int layer = program_layer_at(&program->cores.at[core], instruction);
    return arena_printf(arena, "core %d, instruction %d (%s)%s%s", core, instruction,
                        instruction_text(&program->cores.at[core].code[instruction]),
                        layer == NO_LAYER ? "" : " of layer ",
                        layer == NO_LAYER ? "" : program->layers.at[layer].name);
}

int64_t program_length(const Program *program) {
    int64_t length = 0;
    EACH (core, program->cores)
        length += core->length;
    return length;
}

int64_t core_crossbars(const CoreProgram *core) {
    int64_t resident = 0, ring = 0;
    EACH (group, core->groups) {
        resident += group->ring.size ? 0 : group->crossbars;
        ring = MAX(ring, group->ring.size);
    }
    return resident + ring;
}

int64_t program_crossbars(const Program *program) {
    int64_t crossbars = 0;
    EACH (core, program->cores)
        crossbars += core_crossbars(core);
    return crossbars;
}

bool program_writes_crossbars(const Program *program) {
    EACH (core, program->cores)
        EACH (group, core->groups)
            if (group->ring.size)
                return true;
    return false;
}
