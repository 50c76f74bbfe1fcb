/* Transcendental functions on vectors, such as og_sin_float32, for each floating type.
 *
 * They are our own, so that they are vectorised on every processor and need no new C library. A
 * branch on the lanes only skips work: no lane's value depends on its neighbours.
 */
#ifndef OPGEN_MATH_H
#define OPGEN_MATH_H

#define OG_RARELY(condition) __builtin_expect(og_any(condition), 0)
/* A long function, which the compiler may keep out of line, and one for unusual operands. */
#define OG_LONG static inline __attribute__((unused))
#define OG_COLD static inline __attribute__((cold, unused))

#if defined(__FMA__) || defined(__aarch64__)
#define OG_HAS_FMA 1
#else
#define OG_HAS_FMA 0
#endif

/* GCC's fused multiply-add on x86, by the bytes of a vector. 4 is the current rounding. */
#define OG_FMA_16(kind, a, b, c) __builtin_ia32_vfmadd##kind(a, b, c)
#define OG_FMA_32(kind, a, b, c) __builtin_ia32_vfmadd##kind##256(a, b, c)
#define OG_FMA_64(kind, a, b, c) __builtin_ia32_vfmadd##kind##512_mask(a, b, c, -1, 4)
#if OG_LANES == 16
#define OG_FMA_float32(...) OG_FMA_64(ps, __VA_ARGS__)
#elif OG_LANES == 8
#define OG_FMA_float32(...) OG_FMA_32(ps, __VA_ARGS__)
#else
#define OG_FMA_float32(...) OG_FMA_16(ps, __VA_ARGS__)
#endif
#define OG_FMA_float64(...) OG_JOIN(OG_FMA_, OG_BYTES)(pd, __VA_ARGS__)

#include "math/series.h"

/* PICK chooses between what float32 needs and what float64 needs. */
#define PICK(narrow, wide) narrow
#include "math/real.h"

#if OG_WIDEST == 8
#define PICK(narrow, wide) wide
#include "math/real.h"
#endif

#endif
