/* The handler that XLA calls: it finds a plan by its key, and runs it on the given buffers. */
#include "xla.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "engine.h"
#include "summing.h"
#include "xla_abi.h"

#define BUCKETS 4096
#define MESSAGE_BYTES 2048
#define REACHES(size, type, field) ((size) >= offsetof(type, field) + sizeof(((type *)0)->field))

static const int xla_types[] = {
    [OG_BOOL] = XLA_BOOL,           [OG_INT8] = XLA_INT8,
    [OG_INT16] = XLA_INT16,         [OG_INT32] = XLA_INT32,
    [OG_INT64] = XLA_INT64,         [OG_UINT8] = XLA_UINT8,
    [OG_UINT16] = XLA_UINT16,       [OG_UINT32] = XLA_UINT32,
    [OG_UINT64] = XLA_UINT64,       [OG_FLOAT16] = XLA_FLOAT16,
    [OG_BFLOAT16] = XLA_BFLOAT16,   [OG_FLOAT32] = XLA_FLOAT32,
    [OG_FLOAT64] = XLA_FLOAT64,     [OG_COMPLEX64] = XLA_COMPLEX64,
    [OG_COMPLEX128] = XLA_COMPLEX128,
};

static og_xla_plan *_Atomic buckets[BUCKETS];

static og_xla_plan *_Atomic *bucket_of(xla_text key) {
    size_t hash = 0;
    for (size_t at = 0; at < key.length; at++) hash = hash * 33 + (unsigned char)key.start[at];
    return &buckets[hash % BUCKETS];
}

void og_xla_add(og_xla_plan *plan) {
    og_xla_plan *_Atomic *bucket = bucket_of((xla_text){plan->key, strlen(plan->key)});
    plan->next = *bucket;
    while (!atomic_compare_exchange_weak(bucket, &plan->next, plan)) continue;
}

static const og_xla_plan *find(xla_text key) {
    const og_xla_plan *plan = *bucket_of(key);
    while (plan && (strlen(plan->key) != key.length || memcmp(plan->key, key.start, key.length)))
        plan = plan->next;
    return plan;
}

static void run(const og_xla_plan *plan, char **buffers, og_watch *watch) {
    og_call call = plan->call;
    og_operand operands[call.operand_count]; /* a copy, since the engine reorders dimensions */
    memcpy(operands, call.operands, sizeof operands);
    for (int at = 0; at < call.operand_count; at++)
        /* An empty buffer may have a NULL address, which would mean an unwanted result. */
        if (plan->sources[at].index >= 0 && plan->sources[at].elements)
            operands[at].data = buffers[plan->sources[at].index];
    int isa = og_isa;
    while (!plan->entry->builds[isa]) isa--;
    call.kernel = plan->entry->builds[isa];
    call.operands = operands;
    call.threads = *plan->threads > 0 ? *plan->threads : 1;
    call.watch = watch;
    if (call.kernel->flags & OG_WHOLE_SLICES) og_python.adopt_thread();
    (plan->sums ? og_execute_summing : og_execute)(&call);
}

__attribute__((format(printf, 3, 4)))
static void *error(const xla_frame *frame, int code, const char *format, ...) {
    char text[MESSAGE_BYTES];
    va_list values;
    va_start(values, format);
    int length = vsnprintf(text, sizeof text, format, values);
    va_end(values);
    if (length >= MESSAGE_BYTES) { /* cut between characters, or Python could not decode it */
        for (length = MESSAGE_BYTES - 2; length && (text[length] & 0xC0) == 0x80;) length--;
        text[length] = 0;
    }
    return frame->api->new_error(&(xla_complaint){{sizeof(xla_complaint), NULL}, text, code});
}

static int is_understood(const xla_frame *frame) {
    return frame->api->version.major == XLA_MAJOR &&
           REACHES(frame->head.size, xla_frame, attributes) &&
           /* The lists lie inside the frame, so their sizes must match exactly. */
           frame->inputs.head.size == sizeof(xla_list) &&
           frame->outputs.head.size == sizeof(xla_list) &&
           REACHES(frame->attributes.head.size, xla_attributes, items);
}

static void *other_version(const xla_frame *frame) {
    const xla_version *version = &frame->api->version;
    return error(frame, XLA_BAD_STATE, "opgen knows version %d.%d of XLA's FFI, and cannot use "
                 "this JAX, which has %d.%d", XLA_MAJOR, XLA_MINOR, version->major, version->minor);
}

static void *introduce(const xla_frame *frame, const xla_question *question) {
    const xla_version *theirs = &frame->api->version;
    if (theirs->major != XLA_MAJOR || !REACHES(question->base.size, xla_question, answer) ||
        !REACHES(question->answer->size, xla_metadata, traits))
        return other_version(frame);
    int minor = theirs->minor < XLA_MINOR ? theirs->minor : XLA_MINOR;
    question->answer->version = (xla_version){{sizeof(xla_version), NULL}, XLA_MAJOR, minor};
    question->answer->traits = 0;
    return NULL;
}

/* Fills `buffers` from the frame. False unless they are the ones that were planned for. */
static int collect(const xla_frame *frame, const og_xla_plan *plan, char **buffers) {
    if (frame->inputs.count != plan->input_count || frame->outputs.count != plan->output_count)
        return 0;
    for (int at = 0; at < plan->call.operand_count; at++) {
        int index = plan->sources[at].index, is_output = index >= plan->input_count;
        if (index < 0) continue;
        const xla_list *list = is_output ? &frame->outputs : &frame->inputs;
        int place = is_output ? index - plan->input_count : index;
        const xla_buffer *buffer = list->items[place];
        if (list->kinds[place] != XLA_BUFFER || !REACHES(buffer->head.size, xla_buffer, shape) ||
            buffer->type != xla_types[plan->call.operands[at].type])
            return 0;
        int64_t elements = 1;
        for (int64_t dim = 0; dim < buffer->ndim; dim++) elements *= buffer->shape[dim];
        if (elements != plan->sources[at].elements) return 0;
        buffers[index] = buffer->data;
    }
    return 1;
}

static void *execute(const xla_frame *frame, const og_xla_plan *plan) {
    char *buffers[plan->input_count + plan->output_count + 1];
    if (!collect(frame, plan, buffers))
        return error(frame, XLA_BAD_ARGUMENT, "%s: its arrays are not as planned", plan->op);
    og_watch watch;
    og_start_watch(&watch);
    run(plan, buffers, &watch);
    const char *outcome = watch.outcome;
    if (outcome == OG_DONE) return NULL;
    if (outcome == OG_OUT_OF_MEMORY)
        return error(frame, XLA_EXHAUSTED, "%s: there is no memory for its work arrays", plan->op);
    char raised[MESSAGE_BYTES];
    if (!outcome) plan->explain(&watch, raised, sizeof raised);
    return error(frame, XLA_BAD_ARGUMENT, "%s: %s", plan->op, outcome ? outcome : raised);
}

void *og_xla_handler(void *given) {
    const xla_frame *frame = given;
    for (const xla_extension *each = frame->head.extensions; each; each = each->next)
        if (each->kind == XLA_METADATA) return introduce(frame, (const xla_question *)each);
    if (!is_understood(frame)) return other_version(frame);
    const xla_attributes *attributes = &frame->attributes;
    if (frame->stage != XLA_EXECUTE || attributes->count != 1 || attributes->kinds[0] != XLA_STRING)
        return error(frame, XLA_BAD_ARGUMENT, "opgen: this call does not name a plan");
    xla_text key = *(const xla_text *)attributes->items[0];
    const og_xla_plan *plan = find(key);
    if (plan) return execute(frame, plan);
    return error(frame, XLA_NOT_FOUND, "opgen: this process has no plan for %.*s; lower the "
                 "function that the program came from here first, with the same shapes and dtypes",
                 (int)key.length, key.start);
}
