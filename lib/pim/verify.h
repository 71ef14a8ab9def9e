// The checks that every reader of Pim IR makes. Each dies at the first fault, naming `source` and the record.
#pragma once

#include "pim/pim.h"

void target_verify(const Target *target, const char *source);

// Reads the records, and checks only the target and the chip.
Pim *read_pim_document(Arena *arena, Reader *reader);

void require_instruction_limit(const Pim *pim, const char *source);

// All but the synchronisation, which a graph of jobs does not have yet, and the addresses: see
// memory/allocate.h.
void pim_verify(const Pim *pim, const char *source);

// Checks that syncs and waits pair up, and that they order every store of scratch memory against the loads of
// other cores, in this round and the next.
void pim_verify_synchronisation(const Pim *pim, const char *source);
