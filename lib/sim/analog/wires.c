// Each row and each column is solved exactly as a ladder of resistors, with the other end of its cells held
// at 0 V. A cell's share is the product of its two ladders' voltages, since a column passes current to its
// drain in the proportion that a voltage at the drain would reach the cell. This leaves out only the current
// that strays through a third cell into another column, and it takes time in proportion to the cells.
#include "sim/analog/wires.h"

#include <stddef.h>

// Ladders of equal length side by side, each with its source before rung 0.
typedef struct {
    ptrdiff_t first, rungs, rung_stride, count, ladder_stride;
} Ladders;

// Writes the voltage at each rung for a source of 1.
static void solve(float *voltages, const float *cells, Ladders ladders) {
    ptrdiff_t next = ladders.rung_stride;
    // A rung has 1 / (1 + load) of the voltage before it, where the load is all the conductance from there
    // on. The first loop works from the far end and stores 1 minus that ratio, which is also the load that
    // the rung before sees through the segment.
    for (ptrdiff_t rung = ladders.rungs - 1; rung >= 0; rung--) {
        for (ptrdiff_t i = 0; i < ladders.count; i++) {
            ptrdiff_t at = ladders.first + rung * next + i * ladders.ladder_stride;
            float load = cells[at] + (rung + 1 < ladders.rungs ? voltages[at + next] : 0);
            voltages[at] = load / (1 + load);
        }
    }
    for (ptrdiff_t rung = 0; rung < ladders.rungs; rung++) {
        for (ptrdiff_t i = 0; i < ladders.count; i++) {
            ptrdiff_t at = ladders.first + rung * next + i * ladders.ladder_stride;
            voltages[at] = (1 - voltages[at]) * (rung ? voltages[at - next] : 1);
        }
    }
}

void wire_shares(float *shares, const float *cells, int rows, int columns, float *scratch) {
    enum { ROWS_AT_ONCE = 8 }; // enough to keep the divider busy, and few enough for one set of the cache
    for (ptrdiff_t row = 0; row < rows; row += ROWS_AT_ONCE)
        solve(shares, cells,
              (Ladders){row * columns, columns, 1, rows - row < ROWS_AT_ONCE ? rows - row : ROWS_AT_ONCE,
                        columns});
    solve(scratch, cells, (Ladders){(ptrdiff_t)(rows - 1) * columns, rows, -columns, columns, 1});
    for (size_t at = 0; at < (size_t)rows * columns; at++)
        shares[at] *= scratch[at];
}
