/* Keys: unsigned words that rise in the order that a call wants. Both zeros have one key, and so do
 * all NaNs. A scalar's bits lie at the top of the word, so one engine serves every type. */
#ifndef SEGOPS_IMPL_CORE_KEYS_H
#define SEGOPS_IMPL_CORE_KEYS_H

#define SEGOPS_IMPL_KEYS(name, word)                                                               \
    typedef struct name##_format {                                                                 \
        word used;     /* the bits that a scalar fills */                                          \
        word negated;  /* the sign bit if the type is real, and else 0 */                          \
        word infinity; /* any greater magnitude is NaN */                                          \
        word flipped, nan;                                                                         \
    } name##_format;                                                                               \
    /* From sign and magnitude to two's complement, or back. */                                    \
    SEGOPS_IMPL_FN word name##_fold(name##_format format, word bits) {                             \
        return (bits & format.negated) != 0 ? format.negated - bits : bits;                        \
    }                                                                                              \
    SEGOPS_IMPL_FN word name##_of(name##_format format, word bits) {                               \
        return (word)(2 * bits) > (word)(2 * format.infinity)                                      \
                   ? format.nan                                                                    \
                   : name##_fold(format, bits) ^ format.flipped;                                   \
    }                                                                                              \
    /* Whether the key stands for several patterns of bits. */                                     \
    SEGOPS_IMPL_FN bool name##_is_shared(name##_format format, word key) {                         \
        return (format.negated != 0) & ((key == format.flipped) | (key == format.nan));            \
    }                                                                                              \
    SEGOPS_IMPL_FN word name##_bits(name##_format format, word key) {                              \
        return name##_fold(format, key ^ format.flipped);                                          \
    }
SEGOPS_IMPL_KEYS(segops_impl_key32, uint32_t)
SEGOPS_IMPL_KEYS(segops_impl_key64, uint64_t)

/* `infinity` is the type's, from dtypes.def. */
static inline segops_impl_key64_format segops_impl_key_format(size_t bytes, uint64_t infinity,
                                                              bool descends, bool nan_leads) {
    const uint64_t sign = UINT64_C(1) << 63, used = UINT64_MAX << (64 - 8 * bytes);
    const segops_impl_key64_format format = {used, infinity != 0 ? sign : 0,
                                             infinity != 0 ? infinity << (64 - 8 * bytes) : ~sign,
                                             descends ? used ^ sign : sign, nan_leads ? 0 : used};
    return format;
}

/* The bits of a value with the last key: NaN, unless that leads. */
static inline uint64_t segops_impl_last_bits(segops_impl_key64_format format) {
    const uint64_t as_integer = format.used ^ format.flipped;
    return format.negated != 0 && format.nan == 0 ? format.infinity | (as_integer & format.negated)
                                                  : as_integer;
}

SEGOPS_IMPL_FN uint64_t segops_impl_load_bits(const void *array, int bytes, int64_t i) {
    return bytes == 4   ? (uint64_t)((const uint32_t *)array)[i] << 32
           : bytes == 2 ? (uint64_t)((const uint16_t *)array)[i] << 48
                        : ((const uint64_t *)array)[i];
}

SEGOPS_IMPL_FN void segops_impl_store_bits(void *array, int bytes, int64_t i, uint64_t bits) {
    if (bytes == 4)
        ((uint32_t *)array)[i] = (uint32_t)(bits >> 32);
    else if (bytes == 2)
        ((uint16_t *)array)[i] = (uint16_t)(bits >> 48);
    else
        ((uint64_t *)array)[i] = bits;
}

#endif
