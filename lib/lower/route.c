// Moves a strided value from one core to another: run by run, packed into one message, or posted in
// global memory, where any number of cores load it without meeting its sender.
#include "lower/builder.h"

#include "base/number.h"

// The share of an mvmul that two busy cores lose in meeting.
#define MEETING 0.3

static Value packed_like(Builder *builder, int core, Value value) {
    return new_value(builder, core, value.view.rank, value.view.size);
}

static Value as_dense(Value value) {
    return (Value){value.buffer, view_dense(value.view.rank, value.view.size)};
}

static double packing_ns(const Builder *builder, int core, Value to, Value from) {
    return view_is_contiguous(&to.view) && view_is_contiguous(&from.view)
               ? 0
               : price_over(builder, core, OP_LMV, to, from);
}

static int *entry_for(Builder *builder, KeyKind kind, Value from) {
    int key[2 + VIEW_KEY] = {kind, from.buffer};
    views_collapse(&from.view, 1);
    return cached(builder, key, (append_view(key + 2, &from.view) - key) * sizeof(int));
}

// Once, however many cores want it.
static Value pack(Builder *builder, int core, Value from) {
    if (view_is_contiguous(&from.view))
        return from;
    int *packed = entry_for(builder, KEY_PACKED, from);
    if (*packed < 0) {
        *packed = packed_like(builder, core, from).buffer;
        ADD(builder, &builder->side, OP_LMV, {*packed, as_dense(from).view}, from);
        finish_job(builder, &builder->side);
    }
    return (Value){*packed, as_dense(from).view};
}

// Packing what a second core asks for is likely to serve more, so it counts as free.
static bool is_popular(Builder *builder, Value from) {
    int *asked = entry_for(builder, KEY_ASKED, from);
    return ++*asked > 0;
}

// Delivers a packed value with `op`, straight into `to` or through a buffer that is then unpacked.
static void deliver(Builder *builder, Opcode op, Value to, Value from, bool straight) {
    Value landing = straight ? to : packed_like(builder, builder->core, to);
    ADD(builder, &builder->side, op, landing, from);
    finish_job(builder, &builder->side);
    if (straight)
        return;
    ADD(builder, &builder->side, OP_LMV, to, landing);
    finish_job(builder, &builder->side);
}

// A core has an event register for each core that posts to it, and one for its own readers' receipts.
static bool may_post(Builder *builder, int sender, bool claim) {
    if (*CACHED(builder, KEY_POSTER, builder->core, sender) >= 0)
        return true;
    int *last_register = CACHED(builder, KEY_POSTERS, builder->core);
    if (*last_register + 2 >= EVENT_COUNT)
        return false;
    if (claim) {
        ++*last_register;
        *CACHED(builder, KEY_POSTER, builder->core, sender) = 0;
    }
    return true;
}

static bool post_if_cheaper(Builder *builder, Value to, Value from, double sending_ns) {
    const Pim *pim = builder->pim;
    int sender = pim->buffers.at[from.buffer].core, elements = VOLUME(from.view);
    int64_t bytes = (int64_t)elements * element_bytes(pim);
    Value dense = as_dense(from), post = {*entry_for(builder, KEY_POST, from), dense.view};
    int size = pim->buffers.at[from.buffer].size;
    int whole =
        post.buffer < 0 ? *entry_for(builder, KEY_POST, (Value){from.buffer, view_dense(1, &size)}) : -1;
    if (whole >= 0)
        post = (Value){whole, from.view};

    double straight_ns = price_over(builder, builder->core, OP_LD, to, post);
    double unpacked_ns = price_over(builder, builder->core, OP_LD, dense, post) +
                         packing_ns(builder, builder->core, to, dense);
    double ns = MIN(straight_ns, unpacked_ns) + global_port_ns(&pim->chip, bytes, false);
    if (post.buffer < 0)
        ns += packing_ns(builder, sender, dense, from) + price_over(builder, sender, OP_ST, dense, dense) +
              global_port_ns(&pim->chip, bytes, true);
    if (ns >= sending_ns + MEETING * cost_mvmul(&pim->chip, pim->target.bits, 1).ns ||
        !may_post(builder, sender, true))
        return false;

    if (post.buffer < 0) {
        post.buffer = *entry_for(builder, KEY_POST, from) =
            new_global(builder, (Global){.kind = GLOBAL_SCRATCH, .size = elements});
        Value packed = pack(builder, sender, from);
        ADD(builder, &builder->side, OP_ST, post, packed);
        finish_job(builder, &builder->side);
    }
    deliver(builder, OP_LD, to, post, straight_ns <= unpacked_ns);
    return true;
}

void route(Builder *builder, Value to, Value from) {
    int sender = builder->pim->buffers.at[from.buffer].core, order[MAX_RANK];
    bool is_one_run = view_is_contiguous(&to.view) && view_is_contiguous(&from.view);
    if (is_one_run && !builder->mapping->routing.posts) {
        deliver(builder, OP_SEND, to, from, true);
        return;
    }
    view_storage_order(&to.view, order);
    View views[] = {view_permute(to.view, order), view_permute(from.view, order)};
    views_collapse(views, 2);
    to.view = views[0];
    from.view = views[1];

    Kernel direct = kernel_over(OP_SEND, VARIANT_NONE, views);
    MessageCost each = price_message(builder, sender, builder->core, direct.length);
    double direct_ns = (2.0 * kernel_instructions(&direct) - 1) * each.receiver_ns + each.sender_ns,
           packed_ns = direct_ns;
    if (direct.loops) {
        MessageCost one = price_message(builder, sender, builder->core, VOLUME(to.view));
        packed_ns = (is_popular(builder, from) ? 0 : packing_ns(builder, sender, as_dense(from), from)) +
                    one.sender_ns + one.receiver_ns + packing_ns(builder, builder->core, to, as_dense(to));
    }
    if (builder->mapping->routing.posts && post_if_cheaper(builder, to, from, MIN(direct_ns, packed_ns)))
        return;
    bool packs = packed_ns < direct_ns;
    if (packs)
        from = pack(builder, sender, from);
    deliver(builder, OP_SEND, to, from, !packs || view_is_contiguous(&to.view));
}
