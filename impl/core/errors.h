/* The sentence that segops_last_error returns. Where a call has no context, `ctx` is null. */
#ifndef SEGOPS_IMPL_CORE_ERRORS_H
#define SEGOPS_IMPL_CORE_ERRORS_H

#define SEGOPS_IMPL_TRY(call)                                                                      \
    do {                                                                                           \
        const segops_status segops_impl_status = (call);                                           \
        if (segops_impl_status != SEGOPS_OK)                                                       \
            return segops_impl_status;                                                             \
    } while (0)

/* Every public call starts with this, so that a refusal can name it. */
static inline segops_status segops_impl_enter(segops_context *ctx, const char *call) {
    if (ctx == NULL)
        return SEGOPS_ERROR_NULL_POINTER;
    ctx->impl.call = call;
    return SEGOPS_OK;
}

/* Keeps the call's name and the three parts as one sentence, cut short if it does not fit. Every
 * check can reach it, so inlining it would slow the build. */
SEGOPS_IMPL_UNUSED SEGOPS_IMPL_OUTLINE void segops_impl_say(segops_context *ctx, const char *first,
                                                            const char *second, const char *third) {
    const char *const parts[] = {ctx->impl.call, ": ", first, second, third};
    size_t length = 0;
    for (size_t part = 0; part < sizeof parts / sizeof *parts; ++part)
        for (const char *at = parts[part]; *at != 0 && length + 1 < sizeof ctx->impl.message; ++at)
            ctx->impl.message[length++] = *at;
    ctx->impl.message[length] = 0;
}

/* These three explain `status`, and return it. */
static inline segops_status segops_impl_refuse_with(segops_context *ctx, segops_status status,
                                                    const char *first, const char *second,
                                                    const char *third) {
    if (ctx != NULL)
        segops_impl_say(ctx, first, second, third);
    return status;
}

static inline segops_status segops_impl_refuse(segops_context *ctx, segops_status status,
                                               const char *why) {
    return segops_impl_refuse_with(ctx, status, why, "", "");
}

static inline segops_status segops_impl_fail(segops_context *ctx, segops_status status) {
    return segops_impl_refuse(ctx, status, segops_status_string(status));
}

#endif
