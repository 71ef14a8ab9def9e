// The memory report. A slot is the buffers of one core that start at one address; until pimcoalesce has
// given addresses, each buffer has a slot of its own.
#include "base/number.h"
#include "inspect/tables.h"
#include "memory/liveness.h"
#include "pim/lag.h"

#include <math.h>

typedef struct {
    int core, buffers;
    int first; // in the table's order
    int64_t address, bytes, logical_bytes;
} AddressSlot;

typedef struct {
    int core, address, buffer;
} PlacedBuffer;

typedef struct {
    const Pim *pim;
    const char **names;
    Liveness liveness;
    ARRAY(PlacedBuffer) order; // the buffers that some call touches, by core and address
    ARRAY(AddressSlot) slots;
} MemoryTable;

static int64_t bytes_of(const Pim *pim, int buffer) {
    return buffer_bytes(pim, &pim->buffers.at[buffer]);
}

static int by_address(const void *a, const void *b) {
    const PlacedBuffer *left = a, *right = b;
    return left->core != right->core         ? COMPARE(left->core, right->core)
           : left->address != right->address ? COMPARE(left->address, right->address)
                                             : COMPARE(left->buffer, right->buffer);
}

static MemoryTable table_of(Arena *arena, const Inspected *inspected) {
    const Pim *pim = inspected->pim;
    MemoryTable table = {
        .pim = pim, .names = inspected_layer_names(arena, inspected), .liveness = find_liveness(arena, pim)};
    for (int i = 0; i < pim->buffers.count; i++)
        if (is_touched(&table.liveness, i))
            PUSH(arena, table.order, (PlacedBuffer){pim->buffers.at[i].core, pim->buffers.at[i].address, i});
    SORT(table.order, by_address);
    bool placed = inspected->stage == STAGE_PIM2;
    EACH (placed_buffer, table.order) {
        const AddressSlot *last =
            table.slots.count && LAST(table.slots).core == placed_buffer->core ? &LAST(table.slots) : NULL;
        int64_t address = placed ? placed_buffer->address : last ? last->address + last->bytes : 0;
        if (!last || last->address != address)
            PUSH(arena, table.slots,
                 (AddressSlot){placed_buffer->core, .first = (int)(placed_buffer - table.order.at),
                               .address = address});
        AddressSlot *slot = &LAST(table.slots);
        slot->buffers++;
        slot->bytes = MAX(slot->bytes, bytes_of(pim, placed_buffer->buffer));
        slot->logical_bytes += bytes_of(pim, placed_buffer->buffer);
    }
    return table;
}

static const Call *origin(const MemoryTable *table, int buffer) {
    return &table->pim->calls.at[first_access(&table->liveness, buffer).call];
}

static int64_t peak_with_carried(Arena *arena, const MemoryTable *table) {
    const Pim *pim = table->pim;
    int64_t *held = NEW(arena, int64_t, pim->chip.cores), most = 0;
    const bool *is_carried = find_carried_buffers(arena, pim);
    EACH (buffer, pim->buffers) {
        held[buffer->core] += is_carried[buffer - pim->buffers.at] ? buffer_bytes(pim, buffer) : 0;
        most = MAX(most, held[buffer->core]);
    }
    int64_t peak = peak_live_bytes(pim, &table->liveness, is_carried, 0, pim->calls.count, held);
    return MAX(most, peak);
}

static void add_local_totals(Sheet *sheet, const MemoryTable *table) {
    int64_t *peaks = NEW(sheet->arena, int64_t, table->pim->chip.cores), logical = 0, physical = 0,
            largest = 0;
    int fullest = 0;
    EACH (slot, table->slots) {
        int64_t growth = MAX(slot->address + slot->bytes - peaks[slot->core], 0);
        peaks[slot->core] += growth;
        physical += growth;
        logical += slot->logical_bytes;
        largest = MAX(largest, slot->bytes);
        fullest = peaks[slot->core] > peaks[fullest] ? slot->core : fullest;
    }
    ROW(sheet, TEXT("logical_bytes"), WHOLE(logical));
    ROW(sheet, TEXT("physical_bytes"), WHOLE(physical));
    ROW(sheet, TEXT("saved_bytes"), WHOLE(logical - physical));
    ROW(sheet, TEXT("saved_pct"), REAL(percent((double)(logical - physical), (double)logical), 1));
    ROW(sheet, TEXT("buffers"), WHOLE(table->order.count));
    ROW(sheet, TEXT("untouched_buffers"), WHOLE(table->pim->buffers.count - table->order.count));
    ROW(sheet, TEXT("slots"), WHOLE(table->slots.count));
    ROW(sheet, TEXT("reuses"), WHOLE(table->order.count - table->slots.count));
    ROW(sheet, TEXT("largest_buffer_bytes"), WHOLE(largest));
    ROW(sheet, TEXT("peak_live_bytes"), WHOLE(peak_with_carried(sheet->arena, table)));
    ROW(sheet, TEXT("peak_address"), WHOLE(peaks[fullest]));
    ROW(sheet, TEXT("peak_core"), WHOLE(fullest));
    ROW(sheet, TEXT("limit_bytes"), WHOLE(table->pim->chip.local_bytes));
}

Sheet tabulate_memory(Arena *arena, const Inspected *inspected) {
    Sheet sheet = sheet_new(arena, "item value");
    MemoryTable table = table_of(arena, inspected);
    add_local_totals(&sheet, &table);
    const Pim *pim = inspected->pim;
    for (GlobalKind kind = 0; global_kind_names[kind]; kind++) {
        int64_t bytes = 0;
        EACH (global, pim->globals)
            bytes += global->kind == kind ? global_bytes(pim, global) : 0;
        ROW(&sheet, TEXT(arena_printf(arena, "global_%s_bytes", global_kind_names[kind])), WHOLE(bytes));
    }
    double weights = 0;
    EACH (group, pim->groups)
        weights +=
            (double)group->rows * pim->matrices.at[group->matrix].columns * type_bytes(pim, group->type);
    ROW(&sheet, TEXT("weight_bytes"), WHOLE(weights));
    return sheet;
}

// The slots with `least` to `most` buffers.
static Sheet slots_holding(Arena *arena, const Inspected *inspected, int least, int most) {
    Sheet sheet = sheet_new(arena, "slot core address bytes buffers logical_bytes first_layer");
    MemoryTable table = table_of(arena, inspected);
    EACH (slot, table.slots)
        if (slot->buffers >= least && slot->buffers <= most)
            ROW(&sheet, WHOLE(slot - table.slots.at), WHOLE(slot->core), WHOLE(slot->address),
                WHOLE(slot->bytes), WHOLE(slot->buffers), WHOLE(slot->logical_bytes),
                TEXT(table.names[origin(&table, table.order.at[slot->first].buffer)->layer]));
    return sheet;
}

Sheet tabulate_slots(Arena *arena, const Inspected *inspected) {
    return slots_holding(arena, inspected, 1, INT_MAX);
}

Sheet tabulate_shared_slots(Arena *arena, const Inspected *inspected) {
    Sheet sheet = slots_holding(arena, inspected, 2, INT_MAX);
    sheet_sort(&sheet, "buffers");
    sheet_keep(&sheet, 6);
    return sheet;
}

Sheet tabulate_unshared_slots(Arena *arena, const Inspected *inspected) {
    Sheet sheet = slots_holding(arena, inspected, 1, 1);
    sheet_sort(&sheet, "bytes");
    sheet_keep(&sheet, 10);
    return sheet;
}

Sheet tabulate_buffers(Arena *arena, const Inspected *inspected) {
    Sheet sheet =
        sheet_new(arena, "buffer core slot address bytes first_call last_call accesses origin layer");
    MemoryTable table = table_of(arena, inspected);
    const Pim *pim = inspected->pim;
    EACH (slot, table.slots) {
        for (int i = 0; i < slot->buffers; i++) {
            int buffer = table.order.at[slot->first + i].buffer;
            const Call *call = origin(&table, buffer);
            Opcode op = call_kernel(pim, call)->op;
            ROW(&sheet, WHOLE(buffer), WHOLE(slot->core), WHOLE(slot - table.slots.at), WHOLE(slot->address),
                WHOLE(bytes_of(pim, buffer)), WHOLE(first_access(&table.liveness, buffer).call),
                WHOLE(last_access(&table.liveness, buffer).call),
                WHOLE(accesses_of(&table.liveness, buffer).count),
                TEXT(opcode_names[op == OP_SEND ? OP_RECV : op]), TEXT(table.names[call->layer]));
        }
    }
    return sheet;
}
