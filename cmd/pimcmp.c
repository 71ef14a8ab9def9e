// pimcmp: compares two tensors, or two folders of results, within a tolerance.
#include "base/files.h"
#include "base/options.h"
#include "tensor/compare.h"

static bool files_agree(Arena *parent, const char *actual_path, const char *expected_path,
                        Tolerance tolerance, bool quiet) {
    Arena *arena = arena_new(parent);
    Dense actual = dense_read(arena, actual_path), expected = dense_read(arena, expected_path);
    Comparison comparison = dense_compare(arena, &actual, &expected, tolerance);
    if (!quiet)
        printf("%s: %s\n", actual_path, comparison.summary);
    arena_free(arena);
    return comparison.agree;
}

static bool folders_agree(Arena *arena, const char *actual, const char *expected, Tolerance tolerance,
                          bool quiet) {
    bool agree = true;
    for (int number = 0;; number++) {
        const char *left = saved_tensor(arena, actual, "output", number),
                   *right = saved_tensor(arena, expected, "output", number);
        if (!left && !right && number)
            return agree;
        REQUIRE(left && right, "%s: has no output_%d.npy", left ? expected : actual, number);
        agree &= files_agree(arena, left, right, tolerance, quiet);
    }
}

int main(int argc, char **argv) {
    Arena *arena = arena_new(NULL);
    Tolerance tolerance = {.relative = DEFAULT_TOLERANCE};
    bool quiet = false;
    const Option options[] = {
        {"tolerance", "FRACTION", "the relative error allowed (default 0.001)", 't',
         .real = &tolerance.relative},
        {"absolute", "AMOUNT", "ignore differences up to this (default 0)", 'a', .real = &tolerance.absolute},
        {"no-nan", NULL, "let a NaN differ even from a NaN", .flag = &tolerance.no_nan},
        {"quiet", NULL, "print nothing; only set the exit status", 'q', .flag = &quiet},
        {0},
    };
    Strings paths = parse_options(
        arena, argc, argv,
        &(Tool){"pimcmp", "ACTUAL EXPECTED", 2,
                "Compare two tensors or two folders of results. Exit 1 if they differ.", options});
    if (paths.count != 2 || tolerance.relative < 0)
        die_usage("needs two tensors or two folders, and a tolerance that is not negative");
    const char *actual = paths.at[0], *expected = paths.at[1];
    if (is_folder(actual) || is_folder(expected))
        return !folders_agree(arena, actual, expected, tolerance, quiet);
    return !files_agree(arena, actual, expected, tolerance, quiet);
}
