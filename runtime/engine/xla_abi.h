/* As much of XLA's foreign function interface as the handler uses, so that opgen builds without
 * JAX. Each struct starts with its size, and XLA adds fields only at the end. A test checks these
 * layouts against the header that JAX ships. */
#ifndef OPGEN_XLA_ABI_H
#define OPGEN_XLA_ABI_H

#include <stddef.h>
#include <stdint.h>

enum { XLA_MAJOR = 0, XLA_MINOR = 3 };
enum { XLA_METADATA = 1, XLA_EXECUTE = 3, XLA_BUFFER = 1, XLA_STRING = 4 };
enum { XLA_BAD_ARGUMENT = 3, XLA_NOT_FOUND = 5, XLA_EXHAUSTED = 8, XLA_BAD_STATE = 9 };
enum {
    XLA_BOOL = 1, XLA_INT8, XLA_INT16, XLA_INT32, XLA_INT64, XLA_UINT8, XLA_UINT16, XLA_UINT32,
    XLA_UINT64, XLA_FLOAT16, XLA_FLOAT32, XLA_FLOAT64, XLA_COMPLEX64 = 15, XLA_BFLOAT16 = 16,
    XLA_COMPLEX128 = 18
};

typedef struct xla_extension {
    size_t size;
    int kind;
    struct xla_extension *next;
} xla_extension;

typedef struct {
    size_t size;
    xla_extension *extensions;
} xla_head;

typedef struct {
    xla_head head;
    int major, minor;
} xla_version;

typedef struct {
    size_t size;
    xla_version version;
    uint32_t traits;
} xla_metadata;

/* With this extension, a call only asks which version of the FFI the handler supports. */
typedef struct {
    xla_extension base;
    xla_metadata *answer;
} xla_question;

typedef struct {
    xla_head head;
    const char *text;
    int code;
} xla_complaint;

typedef struct {
    xla_head head;
    xla_version version;
    const void *internal;
    void *(*new_error)(xla_complaint *);
} xla_api;

typedef struct {
    xla_head head;
    int type;
    char *data;
    int64_t ndim, *shape;
} xla_buffer;

typedef struct {
    const char *start;
    size_t length;
} xla_text;

typedef struct {
    xla_head head;
    int64_t count;
    int *kinds;
    void **items;
} xla_list;

typedef struct {
    xla_head head;
    int64_t count;
    int *kinds;
    xla_text **names;
    void **items;
} xla_attributes;

typedef struct {
    xla_head head;
    const xla_api *api;
    void *context;
    int stage;
    xla_list inputs, outputs;
    xla_attributes attributes;
} xla_frame;

#endif
