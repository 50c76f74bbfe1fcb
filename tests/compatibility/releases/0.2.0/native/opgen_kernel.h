/* The binary interface between generated kernels and opgen's engine.
 *
 * Built packages depend on these layouts, so none may change, and only og_tile,
 * which the engine makes, may grow. Anything new needs a higher OG_TABLE_VERSION,
 * and the engine must go on reading the tables of lower ones.
 *
 * The engine cuts a call into tiles and hands each to a kernel's stages in
 * order. A stage sees only aligned, contiguous values of the type it asked for.
 */
#ifndef OPGEN_KERNEL_H
#define OPGEN_KERNEL_H

#include <stddef.h>
#include <stdint.h>

#define OG_TABLE_VERSION 2

enum og_type {
    OG_BOOL, OG_INT8, OG_INT16, OG_INT32, OG_INT64, OG_UINT8, OG_UINT16, OG_UINT32, OG_UINT64,
    OG_FLOAT16, OG_BFLOAT16, OG_FLOAT32, OG_FLOAT64, OG_COMPLEX64, OG_COMPLEX128
};

/* Bit 0: the kernel reads the operand. Bit 1: it writes it. An unused operand has neither. */
enum og_role { OG_WORK, OG_INPUT, OG_OUTPUT, OG_UPDATED };

/* How the partial results from the segments of a long row are joined. */
enum og_total { OG_NO_TOTAL, OG_SUM, OG_PROD, OG_MAX, OG_MIN, OG_SCALED_PROD };

/* A segment's part of an OG_SCALED_PROD: fraction * 2 ** exponent, which cannot overflow. */
typedef struct {
    double fraction;
    int64_t exponent;
} og_scaled;

/* The `is_row` of a slot that a kernel with loops and OG_HALVES can take in 16 bits. */
#define OG_HALF_ROW 2

/* Operands come first among a kernel's slots, then its work arrays. */
typedef struct {
    uint8_t type, role;
    uint8_t is_row; /* has core dimensions; otherwise one value per row */
    uint8_t total;
    int32_t stage; /* the stage that computes a total */
} og_slot;

struct og_watch;

typedef union {
    double real;
    int64_t whole;
} og_scalar;

typedef struct {
    ptrdiff_t rows;        /* positions in the loop dimensions */
    ptrdiff_t start;       /* of this segment along a formula's core dimension */
    ptrdiff_t length;      /* of this segment */
    char *const *data;     /* per slot: the first row */
    const ptrdiff_t *step; /* per slot: bytes from one row, or column, to the next */
    const og_scalar *scalars;
    /* Like `data` and `step`, for the memory that an operand will need next. It may lie outside
     * the array, so it is only for prefetching. */
    const uintptr_t *ahead;
    const ptrdiff_t *ahead_step;
    uint64_t adding; /* a bit for each slot whose rows are added to what is there, not stored */
    uint64_t streaming; /* a bit for each aligned result that should bypass the caches */
    int is_segment;     /* set in a long row: its totals are parts that the engine will join */
    /* A loop that may run long asks `goes_on(watch)` now and then, and returns OG_STOPPED if not.
     * That is how Ctrl-C, or a failure on another thread, ends it. */
    int (*goes_on)(struct og_watch *);
    struct og_watch *watch;
    /* For a formula with loops. `parallel` and `report` are og_parallel and og_report of the engine.
     * `fail` raises an IndexError or a ValueError, with the numbers in the braces of its text. */
    int threads; /* how many it may use itself */
    void (*parallel)(void (*)(void *, ptrdiff_t, int), void *, ptrdiff_t, int, struct og_watch *);
    int (*report)(struct og_watch *, const char *);
    const char *(*fail)(int is_index, const char *text, int64_t, int64_t, int64_t);
    /* Memory for temporary arrays, which the engine recycles. Their first argument is not used. */
    void *(*allocate)(void *, size_t size);
    void (*release)(void *, void *data, size_t size);
    ptrdiff_t distance; /* in bytes, at which loops prefetch; 0 if the operands are likely cached */
    uint64_t halves;    /* for the stages of OG_HALVES: a bit for each slot of the type `half` */
    int half;
} og_tile;

/* In a stage: where the current `row` of a slot starts. */
#define OG_ROW(T, slot) ((T *)(tile->data[slot] + row * tile->step[slot]))

/* A stage returns one of these, the text of a ValueError, or NULL if it raised in Python. */
#define OG_DONE ((const char *)1)
#define OG_OUT_OF_MEMORY ((const char *)2)
#define OG_STOPPED ((const char *)3)

enum og_stage_kind {
    OG_MAP,          /* visits one value per row */
    OG_SWEEP,        /* walks along rows */
    OG_KEEPING_SWEEP /* also fills work rows that later sweeps read */
};

typedef struct {
    const char *(*run)(const og_tile *);
    int kind;
    /* The same sweep, with the same results, for tiles whose neighbouring rows are contiguous. */
    const char *(*run_columns)(const og_tile *);
} og_stage;

enum og_flags {
    OG_WHOLE_SLICES = 1, /* rows are never split, and a cython body's outputs start as zeros */
    OG_ONE_THREAD = 2,   /* only in version 1, whose exceptions could not leave a pool thread */
    OG_CAN_ADD = 4,      /* its sweeps along rows heed og_tile.adding */
    OG_LOOPS = 8,        /* a formula with loops, whose first scalar is the cost of a slice */
    OG_OWN_THREADS = 16, /* it can share most of one slice's work among threads */
    OG_ACROSS = 32,      /* it has a slice in each lane of a vector, at least for short slices */
    OG_LONG_ACROSS = 64, /* it has for long ones too, so fewer slices than lanes take as long */
    /* After its stages come as many more, for which the float32 slots that they walk along may hold
     * 16-bit floats. Those are the rows, or all slots if it has only maps, or each OG_HALF_ROW. */
    OG_HALVES = 128
};

typedef struct {
    int flags;
    int cost; /* of one element, in additions; decides when threads pay off */
    int slot_count;
    const og_slot *slots;
    int stage_count;
    const og_stage *stages;
} og_kernel;

enum og_isa { OG_BASELINE, OG_AVX2, OG_AVX512, OG_ISA_COUNT };

typedef struct {
    const char *name;
    const og_kernel *builds[OG_ISA_COUNT]; /* NULL where an instruction set has none */
} og_entry;

#endif
