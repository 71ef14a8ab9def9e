// Searches every place where a model can have a tensor for the names of external data files.
#include "onnx/model/external.h"

#include "base/intern.h"
#include "onnx/model/traversal.h"
#include "tensor/proto.h"

typedef struct {
    Arena *arena;
    const char *source, *folder;
    Interner locations;
    Strings paths;
} FileSearch;

static void search_tensor(FileSearch *search, const Onnx__Tensor *tensor) {
    const char *location = tensor ? proto_external_location(tensor) : NULL;
    if (!location || intern(&search->locations, location, strlen(location)) < search->paths.count)
        return;
    REQUIRE(search->folder, "%s: has data in other files, which only a model named by its path may have",
            search->source);
    REQUIRE(!strchr(location, '\n'), "%s: the name of a data file has a line break", search->source);
    PUSH(search->arena, search->paths, arena_printf(search->arena, "%s/%s", search->folder, location));
}

static void search_sparse(FileSearch *search, const Onnx__SparseTensor *sparse) {
    if (sparse) {
        search_tensor(search, sparse->values);
        search_tensor(search, sparse->indices);
    }
}

static void search_graph(FileSearch *search, const Onnx__Graph *graph, int nesting);

static void search_attributes(FileSearch *search, Onnx__Attribute *const *attributes, size_t count,
                              int nesting) {
    for (size_t i = 0; i < count; i++) {
        search_tensor(search, attributes[i]->t);
        search_sparse(search, attributes[i]->sparse_tensor);
        if (!attributes[i]->g.len)
            continue;
        Arena *scratch = arena_new(search->arena);
        const Onnx__Graph *body =
            proto_unpack(scratch, &onnx__graph__descriptor, attributes[i]->g.data, attributes[i]->g.len);
        REQUIRE(body, "%s: a subgraph is damaged", search->source);
        search_graph(search, body, nesting + 1);
        arena_free(scratch);
    }
}

static void search_nodes(FileSearch *search, Onnx__Node *const *nodes, size_t count, int nesting) {
    for (size_t i = 0; i < count; i++)
        search_attributes(search, nodes[i]->attribute, nodes[i]->n_attribute, nesting);
}

static void search_graph(FileSearch *search, const Onnx__Graph *graph, int nesting) {
    REQUIRE(nesting <= MAX_NESTING, "%s: subgraphs nest deeper than the limit of %d", search->source,
            MAX_NESTING);
    for (size_t i = 0; i < graph->n_initializer; i++)
        search_tensor(search, graph->initializer[i]);
    for (size_t i = 0; i < graph->n_sparse_initializer; i++)
        search_sparse(search, graph->sparse_initializer[i]);
    search_nodes(search, graph->node, graph->n_node, nesting);
}

Strings external_files(Arena *arena, const Onnx__Model *model, const char *source, const char *folder) {
    FileSearch search = {arena, source, folder, .locations.arena = arena};
    search_graph(&search, model->graph, 0);
    for (size_t i = 0; i < model->n_functions; i++) {
        const Onnx__Function *function = model->functions[i];
        search_nodes(&search, function->node, function->n_node, 0);
        search_attributes(&search, function->attribute_proto, function->n_attribute_proto, 0);
    }
    return search.paths;
}
