/* Copies values between layouts and types. */
#ifndef OPGEN_CONVERT_H
#define OPGEN_CONVERT_H

#include "opgen_kernel.h"

/* A run: a sequence of values `stride` bytes apart, at any alignment. It fits in two registers,
 * since passing it through memory would stall each call. */
typedef struct {
    char *data;
    int64_t stride : 56;
    int64_t type : 6;
    int64_t swapped : 2; /* in the other byte order */
} og_run;

extern const uint8_t og_type_size[];

/* The instruction set in use. */
extern int og_isa;

int og_best_isa(void);

/* Defines a static function that is also compiled for AVX2, for processors that have it. */
#if defined(__x86_64__)
#define OG_FOR_EACH_ISA(name, parameters, arguments, ...)                          \
    __attribute__((target("avx2"))) static void name##_avx2 parameters __VA_ARGS__ \
    static void name##_baseline parameters __VA_ARGS__                             \
    static void name parameters { (og_isa >= OG_AVX2 ? name##_avx2 : name##_baseline) arguments; }
#else
#define OG_FOR_EACH_ISA(name, parameters, arguments, ...) static void name parameters __VA_ARGS__
#endif

static inline int og_is_complex(int type) { return type >= OG_COMPLEX64; }

/* The real (0) or imaginary (1) parts of a run. */
og_run og_part_of(og_run run, int part);

/* Copies `count` values, converting their type. A complex value that goes to a real type loses its
 * imaginary part. A bool becomes 0 or 1. */
void og_convert(og_run to, og_run from, ptrdiff_t count);

/* The same, with each value rounded to the type `via` on the way. */
void og_convert_via(og_run to, int via, og_run from, ptrdiff_t count);

#endif
