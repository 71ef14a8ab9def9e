// A strided value can travel between two cores by three routes:
//
//   direct   one message for each contiguous run
//   packed   copied into one run, sent in one message, and unpacked
//   posted   stored to global memory once, where any number of cores load it without meeting its sender
//
// With relays, a small constant is also loaded only once, and then sent on to the other cores that need it.
#include "route/route.h"

#include "base/number.h"
#include "job/builder.h"
#include "job/sync.h"
#include "tuning/tuning.h"

enum { NONE = -1 };

// What has been done so far with one view of a buffer that is sent.
typedef struct {
    int requests;
    int packed, post; // the buffer and the global that hold it in one run, or NONE
} SentView;

typedef struct {
    JobBuilder builder;
    Arena *scratch;
    Pim *pim;
    Routing routing;
    CoreKind cores;
    double rendezvous_ns;
    Interner view_keys;
    ARRAY(SentView) views;
    Interner posters;        // pairs of a core and another whose posts it loads
    Ints poster_counts;      // per core
    Ints relays;             // the cores that load the inputs
    int64_t loaded_elements; // of the constants so far
    Ints *constant_copies;   // per global: the buffers that hold this constant, on different cores
} Router;

// One send, with its views in the order of the destination's storage.
typedef struct {
    MemRef to, from;
    int receiver, sender, type, elements;
    int64_t bytes;
} Transfer;

static MemRef as_dense(MemRef memref) {
    return (MemRef){memref.value, view_dense(memref.view.rank, memref.view.size)};
}

static MemRef new_packed(Router *router, int core, const Transfer *transfer) {
    return new_buffer(&router->builder, core, transfer->type, transfer->to.view.rank, transfer->to.view.size);
}

// The time of a copy, load or store on `core`.
static double copy_ns(const Router *router, const Transfer *transfer, int core, Opcode op, MemRef to,
                      MemRef from) {
    Kernel kernel = kernel_over(op, VARIANT_NONE, (View[]){to.view, from.view});
    int bits = router->pim->types.at[transfer->type].bits;
    return kernel_instructions(&kernel) *
           price_instruction(&router->pim->chip, router->cores, core, &kernel, bits).ns;
}

static double packing_ns(const Router *router, const Transfer *transfer) {
    MemRef from = transfer->from;
    return view_is_contiguous(&from.view)
               ? 0
               : copy_ns(router, transfer, transfer->sender, OP_LMV, as_dense(from), from);
}

static double unpacking_ns(const Router *router, const Transfer *transfer) {
    MemRef to = transfer->to;
    return view_is_contiguous(&to.view)
               ? 0
               : copy_ns(router, transfer, transfer->receiver, OP_LMV, to, as_dense(to));
}

// Valid until the next call.
static SentView *sent_view(Router *router, MemRef from) {
    views_collapse(&from.view, 1);
    int key[2 + VIEW_KEY] = {from.value};
    int number = intern(&router->view_keys, key, (append_view(key + 1, &from.view) - key) * sizeof(int));
    if (number == router->views.count)
        PUSH(router->scratch, router->views, (SentView){0, NONE, NONE});
    return &ITEM(router->views, number);
}

// The source in one run. It is packed once, however many cores want it.
static MemRef pack(Router *router, const Transfer *transfer) {
    if (view_is_contiguous(&transfer->from.view))
        return transfer->from;
    SentView *sent = sent_view(router, transfer->from);
    if (sent->packed == NONE) {
        MemRef packed = new_packed(router, transfer->sender, transfer);
        sent->packed = packed.value;
        add_copy_job(&router->builder, OP_LMV, packed, transfer->from);
    }
    return (MemRef){sent->packed, as_dense(transfer->from).view};
}

// Sends or loads `from`, straight into the destination, or into a buffer that is then unpacked.
static void deliver(Router *router, const Transfer *transfer, Opcode op, MemRef from, bool is_straight) {
    MemRef landing = is_straight ? transfer->to : new_packed(router, transfer->receiver, transfer);
    add_copy_job(&router->builder, op, landing, from);
    if (!is_straight)
        add_copy_job(&router->builder, OP_LMV, transfer->to, landing);
}

// False if the receiver has no event register left for the sender's signals.
static bool claim_signals(Router *router, const Transfer *transfer) {
    int pair[] = {transfer->receiver, transfer->sender};
    if (intern_find(&router->posters, pair, sizeof pair) >= 0)
        return true;
    while (router->poster_counts.count <= transfer->receiver)
        PUSH(router->scratch, router->poster_counts, 0);
    if (router->poster_counts.at[transfer->receiver] == MOST_SIGNALLERS)
        return false;
    router->poster_counts.at[transfer->receiver]++;
    intern(&router->posters, pair, sizeof pair);
    return true;
}

// Where the source already is in global memory, by itself or with the rest of its buffer; the value may be
// NONE.
static MemRef find_post(Router *router, MemRef from) {
    int post = sent_view(router, from)->post, size = router->pim->buffers.at[from.value].size;
    int whole = post == NONE ? sent_view(router, (MemRef){from.value, view_dense(1, &size)})->post : NONE;
    return whole == NONE ? (MemRef){post, as_dense(from).view} : (MemRef){whole, from.view};
}

static bool post_if_cheaper(Router *router, const Transfer *transfer, double sending_ns) {
    const Chip *chip = &router->pim->chip;
    MemRef dense = as_dense(transfer->from), post = find_post(router, transfer->from);
    double straight_ns = copy_ns(router, transfer, transfer->receiver, OP_LD, transfer->to, post);
    double unpacked_ns =
        copy_ns(router, transfer, transfer->receiver, OP_LD, dense, post) + unpacking_ns(router, transfer);
    double ns = MIN(straight_ns, unpacked_ns) + global_port_ns(chip, transfer->bytes, false);
    if (post.value == NONE)
        ns += packing_ns(router, transfer) +
              copy_ns(router, transfer, transfer->sender, OP_ST, dense, dense) +
              global_port_ns(chip, transfer->bytes, true);
    if (ns >= sending_ns + router->rendezvous_ns || !claim_signals(router, transfer))
        return false;

    if (post.value == NONE) {
        post.value =
            new_global(&router->builder,
                       (Global){.kind = GLOBAL_SCRATCH, .size = transfer->elements, .type = transfer->type});
        sent_view(router, transfer->from)->post = post.value;
        add_copy_job(&router->builder, OP_ST, post, pack(router, transfer));
    }
    deliver(router, transfer, OP_LD, post, straight_ns <= unpacked_ns);
    return true;
}

static Transfer transfer_of(const Router *router, MemRef to, MemRef from) {
    const Pim *pim = router->pim;
    int order[MAX_RANK], type = pim->buffers.at[to.value].type;
    view_storage_order(&to.view, order);
    View views[] = {view_permute(to.view, order), view_permute(from.view, order)};
    views_collapse(views, 2);
    return (Transfer){.to = {to.value, views[0]},
                      .from = {from.value, views[1]},
                      .receiver = pim->buffers.at[to.value].core,
                      .sender = pim->buffers.at[from.value].core,
                      .type = type,
                      .elements = VOLUME(to.view),
                      .bytes = (int64_t)VOLUME(to.view) * type_bytes(pim, type)};
}

static MessageCost message_cost(const Router *router, const Transfer *transfer, int elements) {
    return price_message(&router->pim->chip, router->cores, transfer->sender, transfer->receiver,
                         (int64_t)elements * type_bytes(router->pim, transfer->type));
}

static void route(Router *router, MemRef to, MemRef from) {
    Transfer transfer = transfer_of(router, to, from);
    Kernel direct = kernel_over(OP_SEND, VARIANT_NONE, (View[]){transfer.to.view, transfer.from.view});
    // Times are those of both cores together. The sender is held until the last message has left.
    MessageCost each = message_cost(router, &transfer, direct.length);
    double direct_ns = (2.0 * kernel_instructions(&direct) - 1) * each.receiver_ns + each.sender_ns;
    double packed_ns = direct_ns;
    if (direct.loops) {
        // What a second core asks for is likely to serve more, so packing it counts as free.
        bool is_popular = sent_view(router, transfer.from)->requests++ > 0;
        MessageCost one = message_cost(router, &transfer, transfer.elements);
        packed_ns = (is_popular ? 0 : packing_ns(router, &transfer)) + one.sender_ns + one.receiver_ns +
                    unpacking_ns(router, &transfer);
    }
    if (router->routing.posts && post_if_cheaper(router, &transfer, MIN(direct_ns, packed_ns)))
        return;
    if (packed_ns < direct_ns)
        deliver(router, &transfer, OP_SEND, pack(router, &transfer), view_is_contiguous(&transfer.to.view));
    else
        deliver(router, &transfer, OP_SEND, transfer.from, true);
}

static bool is_relayed(const Router *router, const Call *call) {
    if (!router->routing.relays || call_op(router->pim, call) != OP_LD ||
        call_kernel(router->pim, call)->rows)
        return false;
    const Global *global = &router->pim->globals.at[call->value[1]];
    return is_in_image(global) && global->size <= LARGEST_RELAYED_CONSTANT;
}

static Ints find_relays(Arena *arena, const Pim *pim) {
    Ints relays = {0};
    Interner seen = {.arena = arena};
    EACH (call, pim->calls) {
        if (call_op(pim, call) != OP_LD || pim->globals.at[call->value[1]].kind != GLOBAL_INPUT)
            continue;
        int core = call_core(pim, call);
        if (intern(&seen, &core, sizeof core) == relays.count)
            PUSH(arena, relays, core);
    }
    return relays;
}

// A core loads the constants of the first layers itself. If it did so for all, the inputs would queue behind
// them at the start, so a relay loads the rest as they become urgent.
static MemRef load_constant(Router *router, int number, int core) {
    const Global *global = &router->pim->globals.at[number];
    router->loaded_elements += global->size;
    bool by_relay = router->relays.count && global->size >= SMALLEST_RELAY_LOAD &&
                    router->loaded_elements > EAGER_CONSTANT_ELEMENTS;
    int loader = by_relay ? router->relays.at[number % router->relays.count] : core;
    MemRef loaded = new_buffer(&router->builder, loader, global->type, 1, &global->size);
    add_copy_job(&router->builder, OP_LD, loaded, (MemRef){number, loaded.view});
    return loaded;
}

// A buffer on `core` with all of a constant. The cores that need it pass it on along a tree.
static int copy_of_constant(Router *router, int number, int core) {
    Ints *copies = &router->constant_copies[number];
    EACH (buffer, *copies)
        if (buffer_core(&router->builder, *buffer) == core)
            return *buffer;
    const Global *global = &router->pim->globals.at[number];
    MemRef source = copies->count ? (MemRef){copies->at[(copies->count - 1) / PEERS_PER_COPY],
                                             view_dense(1, &global->size)}
                                  : load_constant(router, number, core),
           kept = source;
    if (buffer_core(&router->builder, source.value) != core) {
        kept = new_buffer(&router->builder, core, global->type, 1, &global->size);
        route(router, kept, source);
    }
    PUSH(router->scratch, *copies, kept.value);
    return kept.value;
}

static void relay_constant(Router *router, const Call *load, Calls *job) {
    MemRef to = call_memref(router->pim, load, 0), from = call_memref(router->pim, load, 1);
    from.value = copy_of_constant(router, from.value, call_core(router->pim, load));
    PUSH(router->scratch, *job, make_call_over(&router->builder, OP_LMV, VARIANT_NONE, (MemRef[]){to, from}));
}

JobGraph *route_sends(Arena *arena, const JobGraph *graph, Routing routing, CoreKind cores) {
    JobGraph *routed = NEW(arena, JobGraph, 1);
    Pim *pim = &routed->pim;
    *pim = graph->pim;
    pim->calls = (Calls){0};
    DETACH(arena, pim->buffers);
    DETACH(arena, pim->globals);
    // Room that is never touched is free, while growing an array copies it.
    RESERVE(arena, pim->calls, 2 * (size_t)graph->pim.calls.count);
    RESERVE(arena, routed->jobs, 2 * (size_t)graph->jobs.count);
    Arena *scratch = arena_new(arena);
    Router router = {.builder = {arena, routed, kernel_index(arena, &pim->kernels), 0, 0},
                     .scratch = scratch,
                     .pim = pim,
                     .routing = routing,
                     .cores = cores,
                     .rendezvous_ns = WAIT_IN_ROUTING * cost_mvmul(&pim->chip, pim->target.bits, 1).ns,
                     .view_keys = {.arena = scratch},
                     .posters = {.arena = scratch},
                     .relays = routing.relays ? find_relays(scratch, &graph->pim) : (Ints){0},
                     .constant_copies = NEW(scratch, Ints, pim->globals.count)};
    Calls kept = {0};
    EACH (job, graph->jobs) {
        router.builder.task = job->task;
        for (int at = job->first_call; at < job->first_call + job->calls; at++) {
            const Call *call = &graph->pim.calls.at[at];
            router.builder.layer = call->layer;
            if (is_send(job) && (routing.posts || call_kernel(pim, call)->loops))
                route(&router, call_memref(pim, call, 0), call_memref(pim, call, 1));
            else if (is_relayed(&router, call))
                relay_constant(&router, call, &kept);
            else
                PUSH(scratch, kept, *call);
        }
        finish_job(&router.builder, &kept, job->accumulates);
    }
    arena_free(scratch);
    find_dependences(arena, routed);
    return routed;
}
