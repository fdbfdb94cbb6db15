/* Finds the segment at a place of the scope, and its elements. */
#ifndef SEGOPS_IMPL_GPU_SPLIT_PLACES_CUH
#define SEGOPS_IMPL_GPU_SPLIT_PLACES_CUH

#include "../../core/scope.h"
#include "runs.cuh"

namespace segops_impl {

/* So that a kernel can count them in 32 bits. */
constexpr int64_t most_launch_places = 1 << 30;

/* What a thread learns of a place. */
struct sighting {
    int64_t segment, begin, length;
    int32_t brief; /* the length up to INT32_MAX, or -1 unless it is in scope and safe to visit */
};

/* Every instruction before the first element shows in a small call, or with short segments. So the
 * usual scope has a short way: a range of offsets, masked or not, with sizes that fit 31 bits. */
struct offset_range {
    const uint32_t *words; /* the low word of the first place's offset, or null */
    const uint8_t *mask;
    uint32_t stride;

    static offset_range of(const segops_impl_layout &seg) {
        if (seg.layout != segops_impl_offsets || segops_impl_has(&seg, segops_impl_listed) ||
            seg.n > INT32_MAX || seg.count > most_launch_places)
            return {};
        const uint32_t stride = seg.index_bytes / 4U;
        return {static_cast<const uint32_t *>(seg.index) + seg.first * stride,
                seg.mask != nullptr ? seg.mask + seg.first : nullptr, stride};
    }

    struct entries {
        uint32_t begin, end, unmasked;
    };
    SEGOPS_IMPL_DEVICE entries load(uint32_t place) const {
        const uint32_t at = place * stride;
        return {words[at], words[at + stride], mask != nullptr ? mask[place] : 1U};
    }
};

template <class Op>
SEGOPS_IMPL_DEVICE sighting look_in_range(const segops_impl_layout &seg,
                                          const typename Op::args &args,
                                          offset_range::entries found, uint32_t place,
                                          workspace *work) {
    const int64_t s = seg.first + place;
    const bool sound = (found.begin <= found.end) & (found.end <= static_cast<uint32_t>(seg.n));
    const bool wanted = found.unmasked != 0 && Op::wanted(args, s);
    if (wanted & !sound)
        report_broken(work);
    const uint32_t length = found.end - found.begin;
    return {s, found.begin, length, wanted & sound ? static_cast<int32_t>(length) : -1};
}

/* The whole warp calls this, with sorted ids. Its first lanes have the segments of a range from
 * `first` on, whose elements are `all`, and fewer than 2^31. */
template <class Op>
SEGOPS_IMPL_DEVICE sighting look_among(const segops_impl_layout &seg, const typename Op::args &args,
                                       bool has_place, int64_t first, window all, workspace *work) {
    const int64_t s = first + this_lane();
    const uint32_t unmasked = !has_place                                  ? 0
                              : segops_impl_has(&seg, segops_impl_masked) ? seg.mask[s]
                                                                          : 1;
    const extent run =
        find_next_runs(seg, first, all.begin, static_cast<uint32_t>(all.end - all.begin));
    const bool wanted = unmasked != 0 && Op::wanted(args, s), sound = run.begin <= run.end;
    if (wanted & !sound)
        report_broken(work);
    const uint32_t length = run.end - run.begin;
    return {s, all.begin + run.begin, length, wanted & sound ? static_cast<int32_t>(length) : -1};
}

/* The whole warp calls this, each lane for a place of any scope, if it `has_place`. Ids are
 * searched sooner if those are the first lanes, with `consecutive` segments. */
template <class Op>
SEGOPS_IMPL_DEVICE sighting look_in_scope(const segops_impl_layout &seg,
                                          const typename Op::args &args, bool has_place,
                                          int64_t place, bool consecutive, workspace *work) {
    const int64_t s = has_place ? segops_impl_segment_at(&seg, place) : -1;
    const bool exists = s >= 0 && s < seg.m;
    const bool wanted = exists && segops_impl_unmasked(&seg, s) && Op::wanted(args, s);
    window elements = {};
    if (!SEGOPS_IMPL_BUILDS(segops_impl_with_sorted_ids) || !segops_impl_has_ids(&seg)) {
        if (wanted)
            elements = {segops_impl_offset(&seg, s), segops_impl_end(&seg, s)};
    } else {
        const int64_t first = shuffle(s, 0);
        window all = {0, -1};
        if (consecutive && count_bits(ballot(wanted)) > 2)
            all = search_ids(seg, {first, first + count_bits(ballot(has_place))});
        if (all.is_short()) {
            const extent run =
                find_next_runs(seg, first, all.begin, static_cast<uint32_t>(all.end - all.begin));
            elements = {all.begin + run.begin, all.begin + run.end};
        } else {
            elements = find_runs(seg, wanted, {s, wanted ? s + 1 : 0});
        }
    }
    const bool taken = wanted && elements.lies_within(seg.n);
    if ((has_place && !exists) || taken != wanted)
        report_broken(work);
    const int64_t length = taken ? elements.end - elements.begin : -1;
    return {s, elements.begin, length, static_cast<int32_t>(segops_impl_min(length, INT32_MAX))};
}

} // namespace segops_impl

#endif
