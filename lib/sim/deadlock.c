// Follows who waits for whom, to a cycle or to a core that has ended.
#include "sim/deadlock.h"

enum { MOST_LINES = 12 };

static const char *describe(Arena *arena, const BlockedCore *blocked) {
    const Instruction *instruction = blocked->instruction;
    if (!instruction)
        return arena_printf(arena, "core %d has ended", blocked->core);
    const char *place = arena_printf(arena, "core %d, instruction %d,", blocked->core, blocked->index);
    if (instruction->op == OP_WAIT)
        return arena_printf(arena, "%s waits for %d signals on event register %d", place, instruction->c,
                            instruction->b);
    bool sends = instruction->op == OP_SEND;
    return arena_printf(arena, "%s %s %d bytes %s core %d", place, sends ? "sends" : "receives",
                        instruction->d, sends ? "to" : "from", instruction->a);
}

static bool has_partner(const BlockedCore *blocked) {
    return blocked->instruction && blocked->instruction->op != OP_WAIT;
}

// A core in a cycle, or else the last of a chain that leads to none; -1 if no core is blocked.
static int find_culprit(Arena *arena, const BlockedCore *cores, int count, bool *is_cycle) {
    // Each walk marks its cores with its number, so meeting its own mark closes a cycle.
    int *marks = NEW(arena, int, count), culprit = -1;
    for (int start = 0; start < count; start++) {
        int at = start, previous = start;
        for (; has_partner(&cores[at]) && !marks[at]; previous = at, at = cores[at].instruction->a)
            marks[at] = start + 1;
        if ((*is_cycle = marks[at] == start + 1))
            return at;
        if (culprit < 0 && cores[start].instruction)
            culprit = previous;
    }
    return culprit;
}

void require_no_deadlock(Arena *arena, const BlockedCore *cores, int count, bool others_run) {
    bool is_cycle = false;
    int first = find_culprit(arena, cores, count, &is_cycle), blocked = 0;
    if (first < 0 || (others_run && !is_cycle))
        return;
    for (int id = 0; id < count; id++)
        blocked += cores[id].instruction != NULL;
    const char *text = "";
    for (int at = first, lines = 0;; at = cores[at].instruction->a) {
        if (++lines <= MOST_LINES + 1)
            text = arena_printf(arena, "%s\n  %s", text,
                                lines > MOST_LINES ? "..." : describe(arena, &cores[at]));
        if (!has_partner(&cores[at]) || cores[at].instruction->a == first)
            break;
    }
    die("deadlock, with %d of %d cores blocked%s:%s", blocked, count,
        is_cycle ? "; these wait in a cycle" : "", text);
}

void die_of_sizes(BlockedCore sender, BlockedCore receiver) {
    Arena *arena = arena_new(NULL);
    die("a message's sizes differ:\n  %s\n  %s", describe(arena, &sender), describe(arena, &receiver));
}
