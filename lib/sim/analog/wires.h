// The voltage that a crossbar loses along its wires, or IR drop.
#pragma once

// `cells` holds conductances, row after row, as multiples of that of one segment of wire. Writes to `shares`
// how much of each cell's ideal current reaches its column's end. Rows are driven from the side of column 0,
// and columns drain after the last row. `scratch` takes `rows` * `columns` floats.
void wire_shares(float *shares, const float *cells, int rows, int columns, float *scratch);
