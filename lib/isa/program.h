// A compiled program in memory, whatever form it was read from.
#pragma once

#include "base/view.h"
#include "chip/chip.h"
#include "chip/network.h"
#include "isa/isa.h"
#include "isa/ring.h"
#include "isa/type.h"

enum { NO_WEIGHTS = -1, NO_LAYER = -1, MAX_INSTRUCTIONS = 1 << 28, MAX_DELAY = 63 };

typedef struct {
    int rows, columns; // what an mvmul reads and writes; 0 if the program does not say
    int crossbars;
    int matrix; // an index into the program's matrices, or NO_WEIGHTS
    int zeros;  // places in the matrix that hold no weight of the network
    int type;   // of the weights; see program_type
    // A group in the ring is written by the program. Its weights are kept in global memory at `address`,
    // unless the program computes them. Its matrix then gives only the shape.
    RingPlace ring;
    int address;
    bool is_computed;
} ArrayGroup;

static inline bool is_kept_in_global(const ArrayGroup *group) {
    return group->ring.size && !group->is_computed;
}

// Instructions that work for one layer. A core's spans ascend and may leave gaps.
typedef struct {
    int layer, first, count;
    int lag; // in round k, they work on sample k - lag
} LayerSpan;

typedef struct {
    const Instruction *code;
    int length;
    bool absent; // a single-file program may leave a core out, and then it draws no power
    ARRAY(ArrayGroup) groups;
    ARRAY(LayerSpan) spans;
} CoreProgram;

typedef struct {
    const char *name, *operation; // as in the ONNX model
    double macs; // the network's multiply-adds in one round; 0 if there are none or the program does not say
} Layer;

// The operation of the layers that pimemit's programs have for loading and writing weights.
#define REWRITE_OPERATION "WriteCrossbars"

static inline bool is_rewrite_layer(const Layer *layer) {
    return layer->operation && !strcmp(layer->operation, REWRITE_OPERATION);
}

// An input or output in global memory. The view counts elements from `address`, and its offset is 0.
typedef struct {
    const char *name;
    int64_t address; // in bytes
    View view;
    int type;  // see program_type
    int batch; // of an input: the samples that it holds, or 0
} HostTensor;
typedef ARRAY(HostTensor) HostTensors;

// Some elements of a state. The view is of the whole, which has the model's shape and is row-major.
typedef struct {
    const char *name;
    Shape shape;
    View view;
} StatePart;
extern const struct Schema state_part_schema;

static inline bool state_part_is_valid(const StatePart *part) {
    return sizes_are_valid(part->shape.rank, part->shape.size) && view_fits(&part->view, VOLUME(part->shape));
}

// Where the chip keeps a part, in the row-major order of its view. The host fills it before the first round.
typedef struct {
    StatePart part;
    int core; // or GLOBAL_MEMORY
    int64_t address;
    int type;           // see program_type
    const float *first; // the whole state's first value, or NULL for zeros; not in any file
} StateHome;

typedef struct {
    int rows, columns;
    const char *file;    // inside the artifact directory
    const float *values; // row-major; see program_load_data
} WeightMatrix;

typedef struct {
    const char *source;        // for messages
    Chip *chip;                // NULL if the program comes without one
    const Chip *original_chip; // the one that it was made for, before any change; NULL if that is unknown
    int bits;         // of every element, or with types, of one address; 0 if the program does not say
    ValueTypes types; // none in a program of one width
    ARRAY(CoreProgram) cores;
    ARRAY(Layer) layers;
    HostTensors inputs, outputs;
    ARRAY(StateHome) states;
    int64_t memory_size; // bytes of global memory used
    int delay;           // round k loads sample k, and stores result k - delay

    bool has_data; // without it the program can only be timed
    ARRAY(WeightMatrix) matrices;
    const float *image; // the start of global memory; see program_load_data
    int64_t image_elements;
    const char *directory; // NULL unless it was read from one
} Program;

// Reads and verifies an artifact directory, a JSON or gzip file, or a stream. NULL or "-" is standard input.
// `chip`, unless NULL, takes the place of the program's own.
Program *program_read(Arena *arena, const char *path, Chip *chip);
Program *program_read_for(Arena *arena, const char *path, Chip *chip,
                          Strings assignments); // see chip_load_for

// The rest of a STAGE_PROGRAM stream whose header has been read.
struct Reader;
Program *program_read_stream(Arena *arena, struct Reader *reader);

// Makes `image` and each matrix's `values` valid, in a program that has data.
void program_load_data(Arena *arena, Program *program);

// Dies unless the chip has the cores, crossbars and memory that the program needs.
void program_require_fit(const Program *program, const Chip *chip);

// A program numbers its types from 1. Returns NULL for 0, and in a program of one width.
static inline const ValueType *program_type(const Program *program, int number) {
    return number && program->types.count ? &program->types.at[number - 1] : NULL;
}

static inline int program_type_bits(const Program *program, int number) {
    const ValueType *type = program_type(program, number);
    return type ? type->bits : program->bits;
}

static inline int64_t group_bytes(const Program *program, const ArrayGroup *group) {
    return (int64_t)group->rows * group->columns * element_width(program_type_bits(program, group->type));
}

// The samples that one round works on, as onnx2spat --batch has set them.
static inline int program_batch(const Program *program) {
    return program->inputs.count && program->inputs.at->batch > 1 ? program->inputs.at->batch : 1;
}

// Where a tensor's elements lie in the memory image, which has a float for each `bits` of memory.
View program_image_view(const Program *program, const HostTensor *tensor);

static inline int64_t state_bytes(const Program *program, const StateHome *home) {
    return (int64_t)VOLUME(home->part.view) * element_width(program_type_bits(program, home->type));
}

int program_layer_at(const CoreProgram *core, int instruction); // or NO_LAYER
int program_lag_at(const CoreProgram *core, int instruction);
// For messages: "core 1, instruction 2 (lldi ...) of layer conv1".
const char *program_place(Arena *arena, const Program *program, int core, int instruction);
int64_t program_length(const Program *program);
int64_t core_crossbars(const CoreProgram *core); // that the resident groups and the ring take
int64_t program_crossbars(const Program *program);
bool program_writes_crossbars(const Program *program);

static inline size_t matrix_bytes(const WeightMatrix *matrix) {
    return (size_t)matrix->rows * matrix->columns * sizeof(float);
}
