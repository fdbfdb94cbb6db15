/* A built-in map of scalars, on packs of neighbouring columns. */
#ifndef SEGOPS_IMPL_GPU_MAP_PACKS_CUH
#define SEGOPS_IMPL_GPU_MAP_PACKS_CUH

#include "../whole/packs.cuh"
#include "tile.cuh"

namespace segops_impl {

/* Pack p begins at index[p] in the elements' arrays, and at found[p].segment in the segments'. No
 * load waits for a store. */
template <class Op, uint32_t cells, uint32_t packs>
SEGOPS_IMPL_DEVICE void map_packs(const typename Op::args &args, pack_fit fit,
                                  const int64_t (&index)[packs], const membership (&found)[packs]) {
    one_each<input_packs<cells, packs>::template of, typename Op::arrays> held = {};
    both<typename Op::read, typename Op::values>::each([&](auto array) {
        load_packs(
            held.of(array), array.in(args), fit, [&](uint32_t p) { return found[p].belongs; },
            [&](uint32_t p) {
                return decltype(array)::role == segops_impl_role_value ? found[p].segment
                                                                       : index[p];
            });
    });
    SEGOPS_IMPL_UNROLL
    for (uint32_t p = 0; p < packs; ++p) {
        typename Op::args copies = args;
        Op::arrays::each([&](auto array) { array.redirect(copies, held.of(array)[p].at); });
        SEGOPS_IMPL_UNROLL
        for (uint32_t k = 0; k < cells; ++k)
            Op::each(copies, segops_impl_element(k, 0, k));
        if (found[p].belongs)
            Op::written::each(
                [&](auto array) { put_pack(array.in(args) + index[p], held.of(array)[p], fit); });
    }
}

} // namespace segops_impl

#endif
