/* Transcendental functions on vectors: the commonest from opgen_elementary.h, and the others
 * from glibc's libmvec where it has them, else from libm by lane.
 *
 * OG_MATH1(float32, sinf, 22) defines og_sinf. The number is the minor version of the
 * first glibc with a vector form of the function.
 */
#ifndef OPGEN_MATH_H
#define OPGEN_MATH_H

#define OG_LIBM1(name, f) \
    OG_OUTLINE og_##name og_##f(og_##name a) { return OG_LANEWISE(name, f(a[j])); }
#define OG_LIBM2(name, f) \
    OG_OUTLINE og_##name og_##f(og_##name a, og_##name b) { return OG_LANEWISE(name, f(a[j], b[j])); }

/* The glibc whose vector functions may be called. OPGEN_GLIBC sets OG_OLDEST_GLIBC. */
#if !defined(__x86_64__) || !defined(__GLIBC__) || defined(OG_NO_LIBMVEC)
#define OG_GLIBC 0
#elif defined(OG_OLDEST_GLIBC) && OG_OLDEST_GLIBC < __GLIBC_MINOR__
#define OG_GLIBC OG_OLDEST_GLIBC
#else
#define OG_GLIBC __GLIBC_MINOR__
#endif

/* The vector ABI names a function by its register size and its number of lanes. */
#if OG_BYTES == 64
#define OG_ABI_float32 "_ZGVeN16"
#define OG_ABI_HALF "_ZGVdN8"
#define OG_ABI_float64 "_ZGVeN8"
#elif OG_BYTES == 32
#define OG_ABI_float32 "_ZGVdN8"
#define OG_ABI_HALF "_ZGVbN4"
#define OG_ABI_float64 "_ZGVdN4"
#else
#define OG_ABI_float32 "_ZGVbN4"
#define OG_ABI_float64 "_ZGVbN2"
#endif

#define OG_LIBMVEC1(name, f) \
    og_##name og_##f(og_##name) __asm__(OG_ABI_##name "v_" #f) __attribute__((const));
#define OG_LIBMVEC2(name, f) \
    og_##name og_##f(og_##name, og_##name) __asm__(OG_ABI_##name "vv_" #f) __attribute__((const));

#define OG_FROM_float64(arity, f) OG_LIBMVEC##arity(float64, f)
#if OG_WIDEST == 4
#define OG_FROM_float32(arity, f) OG_LIBMVEC##arity(float32, f)
#elif defined(OG_ABI_HALF)
#undef OG_ABI_float32
#define OG_ABI_float32 OG_ABI_HALF
#define OG_FROM_float32(arity, f) OG_LIBMVEC##arity(float32, f)
#else
#define OG_FROM_float32(arity, f) OG_LIBM##arity(float32, f)
#endif

#if OG_GLIBC >= 22
#define OG_SINCE_22(arity, name, f) OG_FROM_##name(arity, f)
#else
#define OG_SINCE_22(arity, name, f) OG_LIBM##arity(name, f)
#endif
#if OG_GLIBC >= 35
#define OG_SINCE_35(arity, name, f) OG_FROM_##name(arity, f)
#else
#define OG_SINCE_35(arity, name, f) OG_LIBM##arity(name, f)
#endif

#define OG_MATH1(name, f, since) OG_SINCE_##since(1, name, f)
#define OG_MATH2(name, f, since) OG_SINCE_##since(2, name, f)

#define OG_RARELY(condition) __builtin_expect(og_any(condition), 0)

/* GCC's fused multiply-add on x86, by the bytes of a vector. 4 is the current rounding. */
#define OG_FMA_16(kind, a, b, c) __builtin_ia32_vfmadd##kind(a, b, c)
#define OG_FMA_32(kind, a, b, c) __builtin_ia32_vfmadd##kind##256(a, b, c)
#define OG_FMA_64(kind, a, b, c) __builtin_ia32_vfmadd##kind##512_mask(a, b, c, -1, 4)

/* The series come from scripts/fit_series.py. ln 2 is split so that a whole number times its
 * first part is exact. */
#define OG_REAL float32
#define OG_UNSIGNED uint32
#define OG_SCALAR_FMA __builtin_fmaf
#if OG_LANES == 16
#define OG_VECTOR_FMA(...) OG_FMA_64(ps, __VA_ARGS__)
#elif OG_LANES == 8
#define OG_VECTOR_FMA(...) OG_FMA_32(ps, __VA_ARGS__)
#else
#define OG_VECTOR_FMA(...) OG_FMA_16(ps, __VA_ARGS__)
#endif
#define OG_FRACTION_BITS 23
#define OG_BIAS 127
#define OG_TINY 0x1p-126
#define OG_LN2_HIGH 0.693359375
#define OG_LN2_LOW (-2.12194440e-4)
#define OG_EXP_NORMAL 86
#define OG_EXP_LOWEST (-104)
#define OG_EXP_HIGHEST 89
#define OG_EXP_SERIES 0.5, 0.166665734, 0.0416665501, 0.00836377387, 0.00139269266
#define OG_LOG_SERIES 0.66666685, 0.399887806, 0.295799494
#include "opgen_elementary.h"

#if OG_WIDEST == 8
#define OG_REAL float64
#define OG_UNSIGNED uint64
#define OG_SCALAR_FMA __builtin_fma
#define OG_VECTOR_FMA(...) OG_JOIN(OG_FMA_, OG_BYTES)(pd, __VA_ARGS__)
#define OG_FRACTION_BITS 52
#define OG_BIAS 1023
#define OG_TINY 0x1p-1022
#define OG_LN2_HIGH 0x1.62e42feep-1
#define OG_LN2_LOW 1.9082149292705877e-10
#define OG_EXP_NORMAL 707
#define OG_EXP_LOWEST (-746)
#define OG_EXP_HIGHEST 710
#define OG_EXP_SERIES 0.50000000000000011, 0.16666666666666669, 0.041666666666620639, \
    0.0083333333333297926, 0.0013888888918939168, 0.00019841269864380513, \
    2.4801518641395993e-05, 2.7557266418612302e-06, 2.7621338669142925e-07, \
    2.5101346928350339e-08
#define OG_LOG_SERIES 0.66666666666666696, 0.39999999999899505, 0.28571428625975487, \
    0.22222211134795081, 0.18182889125261723, 0.15331721600556042, 0.14616449685043406
#include "opgen_elementary.h"
#endif

#endif
