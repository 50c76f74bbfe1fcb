/* Transcendental functions on vectors: glibc's libmvec where it has them, else libm by lane.
 *
 * OG_MATH1(float32, expf, 22) defines og_expf. The number is the minor version of the
 * first glibc with a vector form of the function.
 */
#ifndef OPGEN_MATH_H
#define OPGEN_MATH_H

#define OG_LIBM1(name, f) \
    OG_OUTLINE og_##name og_##f(og_##name a) { return OG_LANEWISE(name, f(a[j])); }
#define OG_LIBM2(name, f) \
    OG_OUTLINE og_##name og_##f(og_##name a, og_##name b) { return OG_LANEWISE(name, f(a[j], b[j])); }

#if defined(__x86_64__) && defined(__GLIBC__) && !defined(OG_NO_LIBMVEC)
#define OG_GLIBC __GLIBC_MINOR__
#else
#define OG_GLIBC 0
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

#endif
