/* The processor's floating-point mode, which each thread has for itself.
 *
 * XLA and `torch.set_flush_denormal` turn subnormals into zeros, and a new thread inherits that.
 * Kernels always run in IEEE's default mode, so that no result depends on the thread. */
#ifndef OPGEN_FLOAT_MODE_H
#define OPGEN_FLOAT_MODE_H

#include <stdint.h>

typedef uint64_t og_float_mode;

#if defined(__x86_64__)
#include <xmmintrin.h>
/* The bits that are 0 in the default mode: flushing of results, the direction of rounding, and
 * flushing of operands. */
#define OG_ODD_MODES 0xE040u
static inline og_float_mode og_get_mode(void) { return _mm_getcsr(); }
static inline void og_set_mode(og_float_mode mode) { _mm_setcsr((unsigned)mode); }
#elif defined(__aarch64__)
/* The bits that are 0 in the default mode: flushing, the direction of rounding, and flushing of
 * float16. */
#define OG_ODD_MODES 0x1C80000u
static inline og_float_mode og_get_mode(void) {
    og_float_mode mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}
static inline void og_set_mode(og_float_mode mode) { __asm__ volatile("msr fpcr, %0" ::"r"(mode)); }
#else
#include <fenv.h>
#define OG_ODD_MODES (~(og_float_mode)FE_TONEAREST)
static inline og_float_mode og_get_mode(void) { return fegetround(); }
static inline void og_set_mode(og_float_mode mode) { fesetround((int)mode); }
#endif

/* Switches to the default mode, and returns the mode to restore. Setting one is slow, so a thread
 * that is already in the default mode skips it. */
static inline og_float_mode og_use_ieee(void) {
    og_float_mode before = og_get_mode();
    if (before & OG_ODD_MODES) og_set_mode(before & ~(og_float_mode)OG_ODD_MODES);
    return before;
}

static inline void og_restore_mode(og_float_mode before) {
    if (before & OG_ODD_MODES) og_set_mode(before);
}

#endif
