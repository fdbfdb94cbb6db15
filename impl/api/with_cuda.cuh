/* Hands hooks to the GPU's engines, as types through which the kernels inline them. Their callers
 * are __device__ alone, so a hook that lacks SEGOPS_FN is an error and not a warning. Hooks are
 * static, so these types and their kernels are each file's own. */
#ifndef SEGOPS_IMPL_API_WITH_CUDA_CUH
#define SEGOPS_IMPL_API_WITH_CUDA_CUH

#include "../gpu/map/map.cuh"
#include "../gpu/reduce/reduce.cuh"

namespace segops_impl {

template <auto hook>
struct hook_name {};

template <class Args, auto condition_hook>
struct scoped_hooks {
    typedef Args args;
    static constexpr bool has_condition =
        !std::is_same_v<hook_name<condition_hook>, hook_name<segops_impl_always>>;

    static SEGOPS_IMPL_DEVICE bool wanted(const args &a, int64_t s) {
        return condition_hook(&a, s);
    }
};

template <class Args, class State, auto identity_hook, auto join_hook, auto fetch_hook,
          auto store_hook, auto condition_hook, auto tell, unsigned needs>
struct reduction_hooks : scoped_hooks<Args, condition_hook> {
    static_assert(std::is_trivially_copyable_v<State>, "a state must be trivially copyable");
    typedef State state;
    static constexpr size_t state_bytes = sizeof(State);
    static constexpr bool fetches = (needs & segops_impl_needs_elements) != 0;
    static constexpr bool stores = !std::is_null_pointer_v<decltype(store_hook)>;
    static constexpr bool measures = (needs & segops_impl_needs_lengths) != 0;
    static constexpr bool takes_rows = (needs & segops_impl_no_rows) == 0;
    static constexpr bool is_built_in =
        std::is_same_v<decltype(fetch_hook), State (*)(const Args *, segops_impl_cell)>;
    static constexpr bool locates =
        std::is_same_v<decltype(fetch_hook), State (*)(const Args *, segops_element)>;

    static SEGOPS_IMPL_DEVICE state identity() { return identity_hook(); }
    static SEGOPS_IMPL_DEVICE state join(state a, state b) { return join_hook(a, b); }
    static SEGOPS_IMPL_DEVICE state fetch(const Args &a, segops_impl_cell cell) {
        return fetch_hook(&a, as_taken{cell});
    }
    static SEGOPS_IMPL_DEVICE void store(const Args &a, segops_impl_slot slot, state total) {
        store_hook(&a, tell(slot), total);
    }
};

/* A reduction with no store, and the hooks of scans.h. */
template <class Fold, class Number, bool is_running, auto filler_hook, auto load_hook,
          auto lift_hook, auto value_hook, auto save_hook>
struct scan_hooks : Fold {
    typedef Number number;
    using typename Fold::args;
    using typename Fold::state;
    static constexpr bool runs = is_running;

    static SEGOPS_IMPL_DEVICE number filler() { return filler_hook(); }
    static SEGOPS_IMPL_DEVICE number load(const args &a, int64_t at) { return load_hook(&a, at); }
    static SEGOPS_IMPL_DEVICE state lift(number x) { return lift_hook(x); }
    static SEGOPS_IMPL_DEVICE number value(state own, state total) {
        return value_hook(own, total);
    }
    static SEGOPS_IMPL_DEVICE void save(const args &a, int64_t at, number x) {
        save_hook(&a, at, x);
    }
};

template <class Entry>
constexpr uint32_t parts_in(size_t part_bytes) {
    return static_cast<uint32_t>(sizeof(Entry) / part_bytes);
}

struct no_tiles {};

template <class Args, auto each_hook, auto condition_hook, class Tiles = no_tiles>
struct map_hooks : scoped_hooks<Args, condition_hook>, Tiles {
    static constexpr bool has_tiles = !std::is_same_v<Tiles, no_tiles>;

    static SEGOPS_IMPL_DEVICE void each(const Args &a, segops_impl_cell cell) {
        each_hook(&a, as_taken{cell});
    }
};

} // namespace segops_impl

#define SEGOPS_IMPL_CUDA(name, ...) segops_impl::cuda_##name(__VA_ARGS__)
#define SEGOPS_IMPL_CUDA_REDUCTION(op, args, state, ...)                                           \
    typedef segops_impl::reduction_hooks<args, state, state##_identity, state##_join, __VA_ARGS__> \
        op##_op;
/* Beside an array among a built-in's arguments: the scalars in each of its entries. */
#define SEGOPS_IMPL_CUDA_PARTS(name, entry)                                                        \
    static constexpr uint32_t name##_parts = segops_impl::parts_in<entry>(sizeof(*name));
#define SEGOPS_IMPL_CUDA_USER_MAP(op, ...) typedef segops_impl::map_hooks<__VA_ARGS__> op##_op;

#endif
