// onnx2spat: lowers an ONNX model to Spatial IR.
#include "command/onnx2spat.h"
#include "onnx/import.h"
#include "onnx/operators/operators.h"
#include "spat/batch.h"

#include <libgen.h>
#include <stdio.h>

int main(int argc, char **argv) {
    Arena *arena = arena_new(NULL);
    Onnx2spatOptions *options = &onnx2spat_options;
    const char *path = sole_operand(parse_options(arena, argc, argv, &onnx2spat_tool));
    if (options->list_operators) {
        operators_print();
        return 0;
    }
    Writer *writer = options->list_values || options->list_files ? NULL : writer_open(arena);
    if (path && strcmp(path, "-") != 0)
        options->import.folder = dirname(arena_printf(arena, "%s", path));
    Bytes bytes = bytes_load(arena, path, INT_MAX); // protobuf's own limit
    if (options->list_files) {
        Strings files = onnx_data_files(arena, &bytes, options->import.folder);
        EACH (file, files)
            puts(*file);
    } else if (options->list_values) {
        ListedValues values = onnx_list_values(arena, &bytes, &options->import);
        EACH (value, values)
            printf("%s\t%s\t%s\t%s\n", value->name, value->node, value->operation,
                   sizes_text(arena, value->shape.rank, value->shape.size));
    } else {
        Imported imported = onnx_import(arena, &bytes, &options->import);
        if (options->batch > 1)
            graph_add_batch(arena, &imported.graph, options->batch);
        imported_write(writer, &imported);
    }
    return 0;
}
