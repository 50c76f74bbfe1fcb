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

OG_INLINE og_float32 og_multiply_add(og_float32 a, og_float32 b, og_float32 c) {
#if defined(__FMA__) || defined(__aarch64__)
    return OG_LANEWISE(float32, __builtin_fmaf(a[j], b[j], c[j]));
#else
    return a * b + c;
#endif
}

/* exp(x) = result * 2**k. Adding 1.5 * 2**23 rounds, and leaves k in the low bits of `shifted`. */
OG_INLINE og_float32 og_exp_fraction(og_float32 x, og_uint32 *shifted) {
#define K og_splat_float32
    og_float32 sum = og_multiply_add(x, K(1.44269504f), K(0x1.8p23f)), k = sum - 0x1.8p23f;
    /* ln 2 in two parts, of which the first has an exact product with k. */
    og_float32 r = og_multiply_add(k, K(2.12194440e-4f), og_multiply_add(k, K(-0.693359375f), x));
    /* A Chebyshev fit of (exp(r) - 1 - r) / r**2 for |r| <= ln 2 / 2. */
    og_float32 square = r * r, high = og_multiply_add(r, K(0.00836324692f), K(0.0416665524f));
    high = og_multiply_add(square, K(0.00139262679f), high);
    og_float32 series = og_multiply_add(square, high, og_multiply_add(r, K(0.166665763f), K(0.5f)));
    *shifted = (og_uint32)sum;
    return og_multiply_add(square, series, r) + 1;
#undef K
}

/* With 2**k in two factors, overflow and subnormals come from one rounding. */
OG_INLINE og_float32 og_exp_anywhere(og_float32 x) {
    og_uint32 shifted;
    og_bool underflows = OG_TEST(x < -104.0f);
    x = og_where_float32(underflows, og_splat_float32(0), og_minimum_float32(x, og_splat_float32(89)));
    og_float32 fraction = og_exp_fraction(x, &shifted);
    og_uint32 biased = shifted - 0x4b400000 + 2 * 127, half = biased >> 1;
    fraction = fraction * (og_float32)(half << 23) * (og_float32)((biased - half) << 23);
    return og_where_float32(underflows, og_splat_float32(0), fraction);
}

/* exp in float32 is the bulk of softmax and of most activations, so it is inlined. libmvec's
 * spills every register, and turns scalar on the very negative values that fill masked rows. */
OG_INLINE og_float32 og_exp_float32(og_float32 x) {
    if (__builtin_expect(og_any(~OG_TEST(OG_ABS(float32, x) <= 86.0f)), 0)) return og_exp_anywhere(x);
    og_uint32 shifted;
    og_float32 fraction = og_exp_fraction(x, &shifted);
    return (og_float32)((og_uint32)fraction + (shifted << 23));
}

#define og_exp_float64 og_exp

#define OG_MATH1(name, f, since) OG_SINCE_##since(1, name, f)
#define OG_MATH2(name, f, since) OG_SINCE_##since(2, name, f)

#endif
