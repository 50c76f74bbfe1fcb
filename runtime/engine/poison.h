/* Tells AddressSanitizer about memory that the engine divides up or keeps for later, where it would
 * otherwise see nothing wrong. In an ordinary build these macros do nothing. */
#ifndef OPGEN_POISON_H
#define OPGEN_POISON_H

#if defined(__SANITIZE_ADDRESS__)
#include <sanitizer/asan_interface.h>
#define OG_RED_ZONE 64 /* bytes left unused after a buffer */
#define og_poison(data, size) __asan_poison_memory_region(data, size)
#define og_unpoison(data, size) __asan_unpoison_memory_region(data, size)
#else
#define OG_RED_ZONE 0
#define og_poison(data, size) ((void)(data), (void)(size))
#define og_unpoison(data, size) ((void)(data), (void)(size))
#endif

#endif
