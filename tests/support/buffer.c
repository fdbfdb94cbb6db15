#include "suite.h"

#include <stdlib.h>

enum { guard_bytes = 256 };

static buffer make_buffer(const void *host, size_t before, size_t bytes, size_t after) {
    const size_t total = before + bytes + after;
    char *const image = memset(allocate(total), dirt, total);
    if (host != NULL && bytes > 0)
        memcpy(image + before, host, bytes);
    void *allocation = NULL;
    assert_ok(segops_alloc(&context, &allocation, total));
    assert_ok(segops_copy(&context, allocation, image, total));
    free(image);
    return (buffer){bytes > 0 ? (char *)allocation + before : NULL, allocation, before, bytes,
                    after};
}

buffer input_buffer(const void *host, size_t bytes, size_t shift) {
    return make_buffer(host, shift, bytes, 0);
}

buffer output_buffer(const void *host, size_t bytes, size_t shift) {
    return make_buffer(host, guard_bytes + shift, bytes, guard_bytes);
}

buffer zeroed_buffer(size_t bytes) {
    void *const host = memset(allocate(bytes), 0, bytes);
    const buffer result = output_buffer(host, bytes, 0);
    free(host);
    return result;
}

int32_t *narrowed_index(const int64_t *index, size_t count) {
    int32_t *const narrow = allocate(count * sizeof *narrow);
    for (size_t i = 0; i < count; ++i)
        narrow[i] = index[i] < INT32_MIN   ? INT32_MIN
                    : index[i] > INT32_MAX ? INT32_MAX
                                           : (int32_t)index[i];
    return narrow;
}

buffer index_buffer(const int64_t *index, size_t count, bool wide, size_t shift) {
    if (wide)
        return input_buffer(index, count * sizeof *index, shift * sizeof *index);
    int32_t *const host = narrowed_index(index, count);
    const buffer result = input_buffer(host, count * sizeof *host, shift * sizeof *host);
    free(host);
    return result;
}

void read_buffer(const buffer *from, void *host) {
    const size_t total = from->before + from->bytes + from->after;
    unsigned char *const image = allocate(total);
    assert_ok(segops_copy(&context, image, from->allocation, total));
    for (size_t i = 0; i < from->before; ++i)
        assert_int_equal(image[i], dirt);
    for (size_t i = total - from->after; i < total; ++i)
        assert_int_equal(image[i], dirt);
    if (host != NULL)
        memcpy(host, image + from->before, from->bytes);
    free(image);
}

void *read_and_free(buffer *from) {
    void *const host = allocate(from->bytes);
    read_buffer(from, host);
    free_buffer(from);
    return host;
}

void free_buffer(buffer *old) { assert_ok(segops_free(&context, old->allocation)); }
