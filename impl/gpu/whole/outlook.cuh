/* With many short segments, a warp would spend longer finding each batch than running it. So it
 * looks at its next 32 batches together, whose places are `step` apart. */
#ifndef SEGOPS_IMPL_GPU_WHOLE_OUTLOOK_CUH
#define SEGOPS_IMPL_GPU_WHOLE_OUTLOOK_CUH

#include "../split/places.cuh"

namespace segops_impl {

constexpr uint32_t outlook_batches = 32;

/* A warp's shared memory. The whole warp calls both functions, with no list in the scope. */
union outlook {
    uint32_t kept[32];
    window elements[outlook_batches];

    /* If the mask leaves no more of them than one batch, moves `place` to the lane's one of those,
     * or to `places`, and returns true. */
    SEGOPS_IMPL_DEVICE bool sift(const uint8_t *mask, uint32_t &place, uint32_t step,
                                 uint32_t places, uint32_t batch) {
        constexpr uint32_t depth = 8;
        uint32_t bits = 0;
        SEGOPS_IMPL_ROLLED
        for (uint32_t first = 0; first < outlook_batches; first += depth) {
            SEGOPS_IMPL_UNROLL
            for (uint32_t k = 0; k < depth; ++k) {
                const uint32_t next = place + (first + k) * step;
                bits |= uint32_t{(next < places ? mask[next] : 0) != 0} << (first + k);
            }
            if (count_bits(ballot(bits != 0)) == batch)
                return false;
        }
        const uint32_t through = warp_prefix(count_bits(bits)), all = shuffle(through, 31);
        if (all > batch)
            return false;
        __syncwarp();
        for (; bits != 0; bits &= bits - 1)
            kept[through - count_bits(bits)] = place + lowest_bit(bits) * step;
        __syncwarp();
        place = this_lane() < all ? kept[this_lane()] : places;
        return true;
    }

    /* Finds the elements of each batch among sorted ids, and returns whether there are any. `first`
     * is the segment at place 0. */
    SEGOPS_IMPL_DEVICE bool search(const segops_impl_layout &seg, int64_t first, uint32_t place,
                                   uint32_t step, uint32_t places, uint32_t batch) {
        const uint32_t own = shuffle(place, 0) + this_lane() * step;
        const window found =
            find_runs(seg, own < places, {first + own, first + least(own + batch, places)});
        __syncwarp();
        elements[this_lane()] = found;
        __syncwarp();
        return any_lane(own < places && found.begin != found.end);
    }
};

} // namespace segops_impl

#endif
