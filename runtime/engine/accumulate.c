/* Adds runs of float32 or float64 values to float64 sums, or complex ones part by part. */
#include "accumulate.h"

#define ADD_ALL(T)                                                                      \
    if (sums.stride == 0) {                                                             \
        double lanes[16] = {0};                                                         \
        ptrdiff_t i = 0;                                                                \
        if (values.stride == sizeof(T))                                                 \
            for (; i + 16 <= count; i += 16)                                            \
                for (int j = 0; j < 16; j++) lanes[j] += ((const T *)from)[i + j];      \
        for (; i + 4 <= count; i += 4)                                                  \
            for (int j = 0; j < 4; j++) lanes[j] += *(const T *)(from + (i + j) * values.stride); \
        for (; i < count; i++) lanes[0] += *(const T *)(from + i * values.stride);      \
        for (int j = 0; j < 4; j++) lanes[j] += lanes[j + 4] + (lanes[j + 8] + lanes[j + 12]); \
        *(double *)to += (lanes[0] + lanes[1]) + (lanes[2] + lanes[3]);                 \
    } else if (sums.stride == sizeof(double) && values.stride == sizeof(T)) {           \
        for (ptrdiff_t i = 0; i < count; i++) ((double *)to)[i] += ((const T *)from)[i]; \
    } else {                                                                            \
        for (ptrdiff_t i = 0; i < count; i++)                                           \
            *(double *)(to + i * sums.stride) += *(const T *)(from + i * values.stride); \
    }

OG_FOR_EACH_ISA(add_all, (og_run sums, og_run values, ptrdiff_t count), (sums, values, count), {
    char *restrict to = sums.data;
    const char *restrict from = values.data;
    if (values.type == OG_FLOAT32) {
        ADD_ALL(float)
    } else {
        ADD_ALL(double)
    }
})

void og_accumulate(og_run sums, og_run values, ptrdiff_t count) {
    for (int part = 0; part <= og_is_complex(sums.type); part++)
        add_all(og_part_of(sums, part), og_part_of(values, part), count);
}
