// The mapper's tuning: the weights, limits and thresholds that measurement set, and not the hardware or a
// format.
//
// They were found by searching for the lowest latency of CNNs on two unlike chips, and the latency changes
// little around them. After a change, run tests/bench/programs.sh and tests/suites/quality.bats.
// A constant marked "start" is only where the search begins: search/settings.c varies it.
#pragma once

// ---- The wait at a rendezvous, in mvmuls
//
// A send needs both of its cores, and one is usually in the middle of an mvmul. Each pass charges the part
// of that wait which its own decision can change, so the values differ.

#define WAIT_IN_ESTIMATE 0.05     // lost by both cores together, since they do other work meanwhile
#define WAIT_IN_HANDOVER 0.025    // lost by each core, to a message that another cut would save
#define MESSAGES_IN_HANDOVER 0.9  // likewise, in the times of an empty message
#define WAIT_IN_PLACEMENT 0.04    // lost by each core
#define WAIT_IN_ROUTING 0.3       // saved by a post, which needs no rendezvous
#define WAIT_ON_PATH_SEND 0.4F    // by which a send is late
#define WAIT_ON_PATH_LOCAL 0.1F   // by which any other job is late
#define WAIT_IN_BACKWARD_PASS 0.1 // by which a send is late
#define WAIT_IN_DISPATCH 0.025    // start: how long a core waits for its partner before it does other work

// ---- Local memory
//
// All sizes follow from one budget, that of a task: see memory/budget.h.

enum {
    TASKS_PER_MEMORY = 16,       // start: a core holds the values of about this many tasks at once
    FULL_TASK_BYTES = 64 << 10,  // a larger memory gets no larger tasks, and a smaller one first tries these
    FEWEST_TASKS_PER_MEMORY = 2, // in that trial
    LONGEST_QUEUE = 2,           // tasks by which a worker may be ahead of its reader, when memory is short
    KEPT_PRODUCTS_PER_TASK = 4,  // a row of sums stays among its block's products if this many fit a task
    LARGEST_TILE = 8192,         // elements; larger tiles save no time, and delay their readers
};
#define PEAK_PER_LIVE_BYTE 1.5 // the memory that a core needs at least, for each byte of its convs' rows
#define SLOW_SPILL_SHARE 0.1 // if loading the spills takes this share of the time, other task sizes are tried
#define TASK_SIZE_STEP 1.5   // the factor by which they differ
#define PACKING_EFFICIENCY 0.75 // the share of a memory that can be live before gaps force a spill
#define STATE_SHARE 0.7         // of a memory that state may keep from round to round
#define RUN_AHEAD_SHARE 0.6     // up to this share of a memory, workers may run as far ahead as they like
#define HOPELESS_OVERFLOW 1.5   // a schedule that needs this many memories is not worth allocating

// ---- Rewriting the graph

enum {
    MOST_MERGED_VALUES = 64, // inputs and steps of a merged map
    MOST_MERGE_PASSES = 8,
    LONGEST_ROW_REDUCTION = 16, // rows that one task reduces; a longer reduction gets two levels
};

// ---- Candidates and their estimates

enum {
    TALLEST_BLOCK_STEP = 4,        // output rows
    MOST_SLICES_OF_WIDE_BLOCK = 8, // one with a step above 1
    MOST_POSITIONS_PER_SLICE = 8,  // of a wide block along one axis, unless the conv has few channels
    FEWEST_GROUPED_CHANNELS = 8,   // that a wide block of a grouped conv must have room for
    MOST_WORKERS_PER_CORE = 2,     // of one conv, on average, once it has replicas
    MOST_ROW_LANES = 16,
    WIDEST_STRIP_OF_ROW_LANE = 4,    // in blocks
    MOST_LOCAL_WEIGHTS = 8192,       // of one worker of a conv on the vector unit
    TYPICAL_STRIPS = 4,              // at which replicas are compared for pruning
    MOST_SERIAL_SUMS = 8,            // partial sums whose messages delay a result one after another
    FINISH_TIME_STEPS = 32,          // to one crossbar's time, in telling convs apart
    INSTRUCTIONS_PER_TASK = 200,     // that take the later stages as long as one task takes the mapper
    FEWEST_VECTOR_CONV_PIXELS = 160, // of a conv that may leave the crossbars, unless it is depthwise
    FEWEST_VECTOR_WEIGHT_BITS = 8,   // likewise
    TYPICAL_RUN = 256,               // elements of one vector instruction
};
#define MESSAGES_PER_INPUT_ROW 1.5 // strips seldom line up with those of the layer before
#define OVERLAP_EXPONENT 0.1       // an mvmul holds its core for rob_size^-OVERLAP_EXPONENT of its time
#define VECTOR_CONV_HANDICAP \
    1.25                    // a conv may leave the crossbars if that takes at most this many times as long
#define CLEARLY_FASTER 1.05 // a replica that is this much faster than another may prune it

// ---- Choosing among candidates

#define DELAY_WEIGHT 0.25      // start
#define IDLE_DELAY_FACTOR 3    // by which that weight grows as the cores fall idle
#define WORKER_TIME_WEIGHT 1.2 // start
#define ENERGY_WEIGHT 0.1
#define TASK_WEIGHT 1.5e-6      // start
#define SPARE_CROSSBAR_FILL 0.9 // start
#define LARGEST_WORKER 0.6      // as a share of a core's crossbars
#define LATENCY_MODEL_TRUST 0.2 // weight of the model's slope, against work spread evenly over all cores
// A light worker, such as one of a fully connected layer, has under this share of the mean time per crossbar.
#define LIGHT_WORKER_DENSITY 0.25
enum {
    CHOICE_PASSES = 5,  // of the knapsack, each with new slopes
    MOST_UPGRADES = 32, // that spend the crossbars which the price leaves over
};

// ---- Phases

enum { TYPICAL_WRITES_AT_ONCE = 8 }; // crossbars that a core programs together
#define PHASE_WORKER_TIME_WEIGHT 3   // in place of WORKER_TIME_WEIGHT
#define PHASE_TURN_SLACK 1.5         // room for replicas of a conv that is larger than the chip

// ---- Tiling

enum {
    BANDS_PER_LAYER = 56,        // start
    FEWEST_BANDS_PER_LAYER = 12, // when a large network is cut more coarsely
    TASKS_PER_EFFORT = 80000,    // beyond this, compile time counts for more than latency
    MOST_BLOCKS_PER_TASK = 64,
    TURNS_PER_STRIP = 8,          // of a dense layer, at the least, if it has that many tokens
    TURNS_PER_MATMUL_WORKER = 4,  // likewise
    LARGEST_MATMUL_OPERAND = 512, // elements of the rows that one task multiplies
    LEAST_SHARED_WORDS = 24,      // of a tile of sums, before the workers that add into it divide it
    CORES_PER_RELAY = 4,          // at the least
    LEAST_FETCHED_WORDS = 4,      // by one worker of a vector node
    MOST_COPY_WORKERS = 32,
    MOST_COPIED_WORDS = 48, // by one task of a copy
    MOST_CONCENTRATION = 4, // a node gets its own workers if they would be this many times more
};
#define RELAY_TIME_SHARE 0.25 // of the ideal latency, that one relay may be busy for

// ---- Lowering and routing

enum {
    LONG_RUN = 256,        // elements; repeating a broadcast operand to longer runs gains nothing
    SHORT_RUN = 64,        // the same, for an operand that differs from row to row
    WIDEST_LOAD_GAP = 16,  // up to this stride, one long load and a gather beat a load per element
    MOST_SUMS_IN_TASK = 3, // more partial sums than this are added as they arrive, each by its own job
    MOST_OVERLAPPED_SLICES = 4,
    MOST_SLABS = 16, // taps of a reduction that are fetched one by one
    SHORTEST_SLAB = 16,
    SHORTEST_MAP_ROW = 128,
    FEWEST_PARTS_PASSED_ON = 8,     // of a matmul's operand that only one worker collects
    PEERS_PER_COPY = 4,             // that fetch such an operand, or a constant, from one worker
    EAGER_CONSTANT_ELEMENTS = 1024, // of the first constants, which are loaded at once
    SMALLEST_RELAY_LOAD = 64,       // elements; a smaller constant is loaded at once too
    LARGEST_RELAYED_CONSTANT = 8192,
};
#define SLOW_PORT_SHARE 0.07   // relays are used if loading the inputs takes this share of the latency
#define BUSY_PORT_SHARE 0.35   // and tried if all loads and stores turn out to take this share
#define LEAST_POST_ADVANTAGE 6 // a message must take this many times the port time of a post
#define CROWDED_PORT_SHARE 0.5 // if the port is busy for this share of it, a trial without posts follows
#define TYPICAL_RUN_IDEALS 2   // the latency in ideal ones, where no model has been asked
enum { FEWEST_CORES_FOR_RELAYS = 9, TYPICAL_POST_BYTES = 512, CORES_PER_ACTIVE_POST = 16 };

// ---- Placement

#define TRAFFIC_WEIGHT 0.4     // start
#define CONTENTION_WEIGHT 0.3F // the share of its time that a worker loses to each sibling on its core
#define BARRIER_CONTENTION_WEIGHT 5.0F // likewise, if the whole chip waits for the two
#define LATEST_START_WEIGHT 0.35       // against the earliest start, in guessing when a job runs
#define WORK_BEFORE_WEIGHT 0.25        // of the work done before a job, in the same guess
#define SHORT_PERIOD_WEIGHT 1.3 // of an even load in each period, against an even load over the whole run
#define BURST_WEIGHT 2          // likewise, of an even load in each moment
#define BURST_OUTLIERS 0.05     // the share of a worker's work that may lie before its burst, and after it
#define START_TEMPERATURE 0.1
#define FINAL_ANNEAL_MOVES 0.125      // with the light workers added, as a share of the first annealing's
#define FINAL_ANNEAL_TEMPERATURE 0.01 // likewise
enum {
    LONGEST_BURST = 64, // moments
    FEWEST_MOVES_PER_WORKER = 200,
    MOST_MOVES_PER_WORKER = 500,
    MOST_MOVES_PER_TASK = 40,
    LARGE_MESH = 256,                   // cores
    MOST_MOVES_ON_LARGE_MESH = 2000000, // in all
    TYPICAL_PARTNERS = 16,              // workers with more make each move slower, and so get fewer moves
    MOVES_PER_PARTNER_MOVE = 4,         // one move in this many goes to the core of a partner
    ANNEAL_COOLING = 100,               // the ratio of the first temperature to the last
    MOST_CORES_TRIED = 64,              // for one worker, by the greedy start
};

// ---- Scheduling

#define SIGNAL_CYCLES 4           // that a post's store and each of its loads lose to their signals
#define SIGNAL_LINKS 2            // likewise, in flits to a near core
#define EARLIEST_START_WEIGHT 0.6 // start
enum {
    MOST_REPLAYED_CALLS = 40000, // of a program, for the sake of its forecast
    SENDS_CONSIDERED = 12,       // by a busy core; an idle one considers four times as many
    MVMULS_CONSIDERED = 8,       // for overlap with a running one
    LONGEST_PARTNER_WAIT = 8,    // for an urgent send, in units of WAIT_IN_DISPATCH
    URGENT_SEND_LEAD = 30,       // a send is urgent if its priority leads by this many times its wait
    DEFERRED_SEND_LAG = 80,      // and is put off if it lags by this many units of WAIT_IN_DISPATCH
    LONGEST_ADDRESS_REST = 32,   // calls for which a freed address stays unused, on a core that reorders
    SENDS_CONSIDERED_IN_LONG_JOB = 200,
    LONG_JOB = 400, // in units of WAIT_IN_DISPATCH
};

// ---- The search

enum {
    LEAST_COMPILE_WORK = 50000,          // per unit of effort, so that small networks get several trials
    MOST_WORK_OF_SMALL_NETWORK = 100000, // a trial of about a twentieth of a second
    MOVES_PER_CALL = 8,                  // annealing moves that count as much compile work as one call
    VARIATIONS_PER_EFFORT = 4,
    MANY_CORES = 64,
    MANY_CROSSBARS = 64, // of a core; fewer are always used
};
// Hardware stays idle unless each doubling of it gains these factors in the model of latency.
#define FEW_CORES_LEAST_GAIN 1.04 // up to MANY_CORES
#define CORES_LEAST_GAIN 1.15
#define CROSSBARS_LEAST_GAIN 1.03
#define CLEARLY_TOO_SMALL 1.04 // a size that misses the best by this factor ends the search for smaller ones
// Row lanes are tried if the model promises the first gain. Their trial must beat the model's latency without
// them by the second, or a trial without them follows.
#define ROW_LANES_LEAST_GAIN 1.25
#define ROW_LANES_SURE_GAIN 1.6
#define MODEL_MISS 1.25   // a latency this far above the model's,
#define IDLE_RUN_IDEALS 4 // and of this many ideal ones, earns a trial on fewer cores
#define BUSY_SHARE 0.3    // cores that work for this share of the latency are all worth having

// The members of TrialSettings that are varied, the most telling first, each with its factor.
#define VARIED_SETTINGS(X)                   \
    X(weights.worker_time, 1.3)              \
    X(cores, 2)                              \
    X(weights.delay, 4)                      \
    X(bands, 2)                              \
    X(scheduling.earliest_start_weight, 1.3) \
    X(placing.traffic, 2)                    \
    X(weights.tasks, 4)                      \
    X(scheduling.slack, 2)                   \
    X(scheduling.partner_wait, 2)            \
    X(weights.fill, 1.1)

// If workers do not pack into the cores, they get smaller and fewer by these factors.
#define REPACK_LARGEST_FACTOR (2.0 / 3)
#define REPACK_FILL_FACTOR 0.9
enum { GENTLE_REPACKS = 3 }; // after which no spare crossbar is used

// ---- The other goals

#define ENERGY_GOAL_WEIGHT 100       // in place of ENERGY_WEIGHT
#define ENERGY_GOAL_TRAFFIC_WEIGHT 1 // in place of TRAFFIC_WEIGHT

// ---- Overlapped rounds

#define SMALL_WORKER_SHARE 0.4  // of the interval, that one worker should keep within
#define LARGE_WORKER_SHARE 0.55 // the same, in a second trial
#define WORKER_SIZE_PENALTY 0.1 // by which the work of a worker of that size counts for more
#define WAIT_IN_BALANCING 0.03  // see the first section; lost by each core
#define PIPELINE_SLACK 0.05     // start: the share of a round by which a transfer may be late
#define TAUT_SLACK_SHARE 0.25   // of that slack, that is left when memory is short
#define PIPELINE_STRETCH 2      // a job is allowed this many times its own time
#define PIPELINE_LEAD 0.02      // the share of a round that stands for one task of a queue
#define ENTRIES_PER_PRODUCT 2   // of a reorder buffer, that one of several overlapping mvmuls takes
#define BALANCE_TEMPERATURE 2.0 // at the start, where a core with the mean work costs 1
enum {
    LONGEST_PIPELINE = 32, // rounds
    BALANCE_SWEEPS = 600,  // moves for each worker
    BALANCE_SQUARINGS = 5, // of a core's work, to make its cost
};
