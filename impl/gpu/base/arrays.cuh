/* The arrays of a built-in operation, from its form in ops.def. Op::arrays lists them, and is empty
 * for a user's hooks, which read and write where they like. */
#ifndef SEGOPS_IMPL_GPU_BASE_ARRAYS_CUH
#define SEGOPS_IMPL_GPU_BASE_ARRAYS_CUH

#include "../../core/element.h"
#include "launch.cuh"
#include "warp.cuh"

#include <type_traits>

namespace segops_impl {

template <class Args, class Scalar, Scalar *Args::*member, unsigned role_bit, class Entry>
struct array_spec {
    typedef std::remove_const_t<Scalar> scalar;
    static constexpr unsigned role = role_bit;
    static constexpr size_t scalar_bytes = sizeof(Scalar), entry_bytes = sizeof(Entry);
    static constexpr uint32_t parts = entry_bytes / scalar_bytes;

    static SEGOPS_IMPL_SHARED Scalar *in(const Args &args) { return args.*member; }
    static SEGOPS_IMPL_DEVICE void redirect(Args &args, Scalar *to) { args.*member = to; }
};

template <class... Arrays>
struct array_list {
    static constexpr uint32_t count = sizeof...(Arrays);
    static constexpr size_t entry_bytes = (size_t{0} + ... + Arrays::entry_bytes);
    static constexpr bool are_scalars = (... && (Arrays::parts == 1));

    /* Calls visit(Array()) for each. */
    template <class Visit>
    static SEGOPS_IMPL_DEVICE void each([[maybe_unused]] Visit visit) {
        (visit(Arrays()), ...);
    }
    /* Whether each starts at a multiple of this many of its scalars. */
    template <class Args>
    static bool aligned([[maybe_unused]] const Args &args, [[maybe_unused]] size_t scalars) {
        return (... &&
                (reinterpret_cast<uintptr_t>(Arrays::in(args)) % (scalars * Arrays::scalar_bytes) ==
                 0));
    }
    static constexpr size_t widest_scalar() {
        size_t widest = 1;
        for (const size_t bytes : {size_t{1}, Arrays::scalar_bytes...})
            widest = bytes > widest ? bytes : widest;
        return widest;
    }
};

/* These work on types alone. */
template <class... First, class... Second>
SEGOPS_IMPL_SHARED array_list<First..., Second...> operator+(array_list<First...>,
                                                             array_list<Second...>);
template <unsigned roles, class... Arrays>
SEGOPS_IMPL_SHARED auto with_roles(array_list<Arrays...>) -> decltype((
    array_list<>() + ... +
    std::conditional_t<(Arrays::role & roles) != 0, array_list<Arrays>, array_list<>>()));
template <class First, class... Others>
SEGOPS_IMPL_SHARED First front(array_list<First, Others...>);

template <class List, unsigned roles>
using having = decltype(with_roles<roles>(List()));
template <class First, class Second>
using both = decltype(First() + Second());
template <class List>
using first_of = decltype(front(List()));

/* A Held<Array> for each array of a list. */
template <class Array, class Held>
struct held_for {
    Held held;
};
template <template <class> class Held, class List>
struct one_each;
template <template <class> class Held, class... Arrays>
/* NOLINTNEXTLINE(misc-multiple-inheritance) */
struct one_each<Held, array_list<Arrays...>> : held_for<Arrays, Held<Arrays>>... {
    template <class Array>
    SEGOPS_IMPL_DEVICE Held<Array> &of(Array) {
        return static_cast<held_for<Array, Held<Array>> &>(*this).held;
    }
    template <class Array>
    SEGOPS_IMPL_DEVICE const Held<Array> &of(Array) const {
        return static_cast<const held_for<Array, Held<Array>> &>(*this).held;
    }
};

/* ---- Of reductions and scans --------------------------------------------------------------- */

template <class Op>
using weights_of = having<typename Op::arrays, segops_impl_role_weight>;
/* The inputs with an entry for each cell. inputs_of adds the weights, which have one for a row. */
template <class Op>
using cell_inputs_of =
    having<typename Op::arrays, segops_impl_role_source | segops_impl_role_input>;
template <class Op>
using inputs_of = both<cell_inputs_of<Op>, weights_of<Op>>;
template <class Op>
using results_of = having<typename Op::arrays, segops_impl_role_result | segops_impl_role_output>;

/* The size of one element's inputs, or 0 if only the hook knows. */
template <class Op>
constexpr size_t input_bytes = inputs_of<Op>::entry_bytes;

/* Whether its rows are loaded for it, and its hooks then run on copies in registers. */
template <class Op>
constexpr bool runs_on_copies = Op::takes_rows && cell_inputs_of<Op>::count > 0;

/* The size of a scalar of the first input. Where only the hook knows, 4 is a guess. */
template <class Op, bool = runs_on_copies<Op>>
constexpr size_t scalar_bytes = 4;
template <class Op>
constexpr size_t scalar_bytes<Op, true> = first_of<inputs_of<Op>>::scalar_bytes;

/* Whether it joins in 64 bits what it reads in 32, so that it holds more than its inputs suggest.
 */
template <class Op, bool = (cell_inputs_of<Op>::count > 0)>
constexpr bool widens = false;
template <class Op>
constexpr bool widens<Op, true> =
    cell_inputs_of<Op>::widest_scalar() == 4 && first_of<results_of<Op>>::scalar_bytes == 8;

/* Whether a state is one number, or an array of them as sums are. */
template <class State, class = void>
constexpr bool is_numbers = std::is_arithmetic_v<State>;
template <class State>
constexpr bool is_numbers<State, std::void_t<decltype(State::part)>> = true;

} // namespace segops_impl

#endif
