/* Hands hooks to the GPU's engines, as types through which the kernels inline them. Their callers
 * are __device__ alone, so a hook that lacks SEGOPS_FN is an error and not a warning. Hooks are
 * static, so these types and their kernels are each file's own. */
#ifndef SEGOPS_IMPL_API_WITH_CUDA_CUH
#define SEGOPS_IMPL_API_WITH_CUDA_CUH

#include "../gpu/map/map.cuh"
#include "../gpu/reduce/reduce.cuh"
#include "../gpu/rewrite/rewrite.cuh"
#include "../math/states.h"

struct segops_impl_exps_f64;

namespace segops_impl {

template <class Type, class... Others>
constexpr bool is_one_of = (... || std::is_same_v<Type, Others>);

template <auto hook>
struct hook_name {};

template <class Args, auto condition_hook>
struct scoped_hooks {
    typedef Args args;
    static constexpr bool runs = false; /* as a running scan does */
    static constexpr bool has_condition =
        !std::is_same_v<hook_name<condition_hook>, hook_name<segops_impl_always>>;

    static SEGOPS_IMPL_DEVICE bool wanted(const args &a, int64_t s) {
        return condition_hook(&a, s);
    }
};

template <class Args, class State, auto identity_hook, auto join_hook, auto fetch_hook,
          auto store_hook, auto condition_hook, auto tell, unsigned needs,
          class Arrays = array_list<>>
struct reduction_hooks : scoped_hooks<Args, condition_hook> {
    static_assert(std::is_trivially_copyable_v<State>, "a state must be trivially copyable");
    typedef State state;
    typedef Arrays arrays;
    static constexpr size_t state_bytes = sizeof(State);
    static constexpr bool fetches = (needs & segops_impl_needs_elements) != 0;
    static constexpr bool stores = !std::is_null_pointer_v<decltype(store_hook)>;
    static constexpr bool measures = (needs & segops_impl_needs_lengths) != 0;
    static constexpr bool takes_rows = (needs & segops_impl_no_rows) == 0;
    static constexpr bool accumulates =
        (needs & segops_impl_resumes) != 0 && SEGOPS_IMPL_BUILDS(segops_impl_with_accumulate);
    static constexpr bool is_built_in = Arrays::count > 0;
    /* Its join needs many registers, so it gets one resident block fewer than its size allows. */
    static constexpr bool joins_heavily = std::is_same_v<State, segops_impl_exps_f64>;
    /* A state is a value and the index of its element. */
    static constexpr bool is_positional =
        is_built_in && is_one_of<State, segops_by_argmax_f32, segops_by_argmax_f64,
                                 segops_by_argmax_i32, segops_by_argmax_i64, segops_by_argmin_f32,
                                 segops_by_argmin_f64, segops_by_argmin_i32, segops_by_argmin_i64>;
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

/* A reduction with no store, and the other hooks of a scan. */
template <class Fold, bool is_running, auto filler_hook, auto load_hook, auto lift_hook,
          auto value_hook, auto save_hook>
struct scan_hooks : Fold {
    typedef decltype(filler_hook()) entries;
    using typename Fold::args;
    using typename Fold::state;
    static constexpr bool runs = is_running, commutes = true;
    static constexpr bool is_heavy = Fold::joins_heavily || sizeof(entries) > 8; /* in registers */

    static SEGOPS_IMPL_DEVICE entries filler() { return filler_hook(); }
    static SEGOPS_IMPL_DEVICE entries load(const args &a, segops_impl_cell cell) {
        return load_hook(&a, cell.in_elements);
    }
    static SEGOPS_IMPL_DEVICE state lift(entries x) { return lift_hook(x); }
    static SEGOPS_IMPL_DEVICE entries value(entries x, state total) { return value_hook(x, total); }
    static SEGOPS_IMPL_DEVICE void save(const args &a, segops_impl_cell cell, entries x) {
        save_hook(&a, cell.in_elements, x);
    }
};

/* A user's scan holds an element as its state. */
template <class Fold, auto put_hook>
struct user_scan_hooks : Fold {
    using typename Fold::args;
    using typename Fold::state;
    typedef state entries;
    static constexpr bool runs = true, commutes = false, is_heavy = sizeof(state) > 8;

    static SEGOPS_IMPL_DEVICE state filler() { return Fold::identity(); }
    static SEGOPS_IMPL_DEVICE state load(const args &a, segops_impl_cell cell) {
        return Fold::fetch(a, cell);
    }
    static SEGOPS_IMPL_DEVICE state lift(state own) { return own; }
    static SEGOPS_IMPL_DEVICE state value(state own, state total) { return Fold::join(total, own); }
    static SEGOPS_IMPL_DEVICE void save(const args &a, segops_impl_cell cell, state so_far) {
        put_hook(&a, segops_impl_public_element(cell), so_far);
    }
};

struct no_tiles {
    typedef array_list<> arrays;
    static constexpr map_takes takes = map_takes::modifiers;
    static constexpr bool takes_rows = false; /* in tiles */
};

template <class Args, auto each_hook, auto condition_hook, class Tiles = no_tiles>
struct map_hooks : scoped_hooks<Args, condition_hook>, Tiles {
    static constexpr bool has_tiles = !std::is_same_v<Tiles, no_tiles>;

    static SEGOPS_IMPL_DEVICE void each(const Args &a, segops_impl_cell cell) {
        each_hook(&a, as_taken{cell});
    }
};

template <class Fold, auto each_hook>
struct contraction_hooks : map_hooks<typename Fold::args, each_hook, segops_impl_always> {
    typedef Fold fold;
};

} // namespace segops_impl

#define SEGOPS_IMPL_CUDA(name, ...) segops_impl::cuda_##name(__VA_ARGS__)

/* A struct of its own, so that a profiler shows a kernel under the operation's name. A static
 * argument keeps it local to the file: nvcc cannot nest an unnamed namespace in the user's. */
SEGOPS_IMPL_FN void segops_impl_this_file() {}
/* clang-format off */
#define SEGOPS_IMPL_CUDA_OP(op, ...) \
    extern "C++" { template <auto> struct op##_gpu : segops_impl::__VA_ARGS__ {}; } \
    typedef op##_gpu<segops_impl_this_file> op##_op;
/* clang-format on */
#define SEGOPS_IMPL_CUDA_REDUCTION(op, args, state, ...)                                           \
    SEGOPS_IMPL_CUDA_OP(op,                                                                        \
                        reduction_hooks<args, state, state##_identity, state##_join, __VA_ARGS__>)
#define SEGOPS_IMPL_CUDA_USER_SCAN(op, args, state, fetch, put, needs)                             \
    SEGOPS_IMPL_CUDA_REDUCTION(op##_fold, args, state, fetch, nullptr, segops_impl_always,         \
                               nullptr, needs)                                                     \
    SEGOPS_IMPL_CUDA_OP(op, user_scan_hooks<op##_fold_op, put>)
#define SEGOPS_IMPL_CUDA_USER_MAP(op, ...) SEGOPS_IMPL_CUDA_OP(op, map_hooks<__VA_ARGS__>)

#endif
