// The file forms of a program, shared by the reader and the writer. pimartifact(5) describes them.
#pragma once

#include "isa/program.h"
#include "tensor/bytes.h"

enum { ONE_WIDTH_FORMAT = 1, TYPED_FORMAT = 2 };

// In a stream, the matrices follow the last core.
enum { IMAGE_BLOB, FIRST_CORE_BLOB };

typedef struct {
    char magic[4];
    uint32_t version, length;
} PimHeader;
#define PIM_HEADER(length) ((PimHeader){{'P', 'I', 'M', 'B'}, 1, length})

// `assignments` are those that the directory's chip is about to get. NULL leaves the chip unread.
void directory_read(Arena *arena, Program *program, const char *directory, const Strings *assignments);
Chip *directory_chip(Arena *arena, const char *directory); // without its network file; NULL if it has none

// config.json. `variants` has a bit for each Variant that the code uses.
void config_parse(Arena *arena, Program *program, const char *source, const char *text, size_t size);
void config_print(const Program *program, unsigned variants, FILE *file);

void binary_code_read(CoreProgram *core, const Bytes *bytes); // the code stays in the bytes
void json_program_read(Arena *arena, Program *program, int file);
void json_code_read(Arena *arena, CoreProgram *core, const char *path);
void json_code_print(const CoreProgram *core, FILE *file);

typedef struct {
    Chip chip;
    Program program;
} StreamedProgram;
extern const Schema streamed_program_schema;

// Every number refers to something, and every field of every instruction is in range.
void program_verify_structure(const Program *program);
void program_verify_code(const Program *program);
void verify_writes(const Program *program, int id); // the part of that which concerns the ring

// An empty draft directory, whose files then replace the artifacts in `directory`.
const char *replacement_begin(Arena *arena, const char *directory);
void replacement_commit(Arena *arena, const char *draft, const char *directory);
