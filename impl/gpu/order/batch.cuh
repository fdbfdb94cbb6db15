/* A block's batch of segments, or jobs. Each gets runs in the tile: for all its items if it is
 * short, and else for those that a selection leaves. The block fills a tile with as many jobs as
 * fit, sorts them together, and writes their outputs. */
#ifndef SEGOPS_IMPL_GPU_ORDER_BATCH_CUH
#define SEGOPS_IMPL_GPU_ORDER_BATCH_CUH

#include "merge.cuh"
#include "select.cuh"

namespace segops_impl {

struct alignas(16) order_job {
    int64_t segment, length;
    int64_t begin;
    uint32_t first_run;   /* counted through the batch */
    uint16_t count, rank; /* as in a selection */
};

/* The lengths up to which a segment goes into the tile whole, and up to which a warp selects. */
struct order_limits {
    int64_t whole, for_warp;
};

/* As many as fit shared memory. */
template <class Word>
constexpr uint32_t batch_jobs = block_threads / (sizeof(Word) / 4);

template <class Word, bool selects>
struct order_memory {
    struct of_sort {
        tile_sources sources[block_warps];
        uint8_t owners[block_threads]; /* the job of each run */
    };
    union of_select {
        select_memory<Word, block_threads> of_block;
        select_memory<Word, 32> of_warps[block_warps];
    };
    item<Word> tile[tile_items];
    order_job jobs[batch_jobs<Word> + 1]; /* and one that marks the end */
    std::conditional_t<selects, of_select, of_sort> more;
    uint32_t sums[block_warps];
    uint32_t count, ticket;
    crew team;
    int64_t turn; /* the batch or seat at hand */
};

/* A further sweep costs about as much as sorting this share of the segment, and this many items. */
constexpr uint32_t slack_share = 16, slack_items = 27;

/* The whole block calls its functions. */
template <class Word, bool selects>
struct order_batch {
    const segops_impl_layout &seg;
    const ranking<Word> &call;
    const order_limits &limits;
    order_memory<Word, selects> &memory;

    SEGOPS_IMPL_DEVICE uint32_t room_for(int64_t length) const {
        if (length <= limits.whole)
            return static_cast<uint32_t>(length);
        return selects ? static_cast<uint32_t>(segops_impl_min(
                             call.k + slack_items + length / slack_share, tile_items))
                       : 0;
    }

    /* Lists each thread's segment, if it `has` one. */
    SEGOPS_IMPL_DEVICE void list(sighting own, bool has) const {
        const uint32_t room = has ? room_for(own.length) : 0;
        const uint32_t added = runs_for(room) << 9 | has;
        const uint32_t before = block_sum_below(added, memory.sums);
        if (has)
            memory.jobs[before % 512] = {
                own.segment, own.length, own.begin, before >> 9, static_cast<uint16_t>(room), 0};
        if (threadIdx.x == block_threads - 1) {
            memory.count = (before + added) % 512;
            memory.jobs[memory.count].first_run = (before + added) >> 9;
        }
        __syncthreads();
    }

    /* The last job from `first` on that starts at or before this run. */
    SEGOPS_IMPL_DEVICE uint32_t job_at(uint32_t first, uint32_t run) const {
        const uint32_t last = memory.count;
        SEGOPS_IMPL_ROLLED
        for (uint32_t step = 1U << highest_bit(last - first); step > 0; step /= 2) {
            const uint32_t further = least(first + step, last);
            first = memory.jobs[further].first_run <= run ? further : first;
        }
        return first;
    }

    /* Calls visit(job) for those of [first, end) whose length is above `shortest`. */
    template <class Visit>
    SEGOPS_IMPL_DEVICE void each_longer(extent jobs, int64_t shortest, Visit visit) const {
        SEGOPS_IMPL_ROLLED
        for (uint32_t first = jobs.begin; first < jobs.end; first += 32) {
            const uint32_t own = first + this_lane();
            SEGOPS_IMPL_ROLLED
            for (uint32_t left = ballot(own < jobs.end && memory.jobs[own].length > shortest);
                 left != 0; left &= left - 1)
                visit(memory.jobs[first + lowest_bit(left)]);
        }
    }

    /* Fills the runs of the long jobs. Warps draw tickets for theirs. */
    SEGOPS_IMPL_DEVICE void select(extent jobs, uint32_t base) const {
        const auto fill = [&](auto by, order_job &job) {
            const selection found =
                by.run(memory.tile + (job.first_run - base) * run_items, room_for(job.length));
            if (by.member() == 0)
                job.count = static_cast<uint16_t>(found.count),
                job.rank = static_cast<uint16_t>(found.rank);
        };
        uint32_t ticket = this_warp(), turn = 0;
        each_longer(jobs, limits.whole, [&](order_job &job) {
            if (job.length > limits.for_warp || turn++ != ticket)
                return;
            fill(selector<Word, 32>{seg, call, memory.more.of_warps[this_warp()], job.begin,
                                    job.length, memory.team},
                 job);
            ticket = shuffle(this_lane() == 0 ? atomicAdd(&memory.ticket, 1U) : 0, 0);
        });
        __syncthreads();
        each_longer(jobs, limits.for_warp, [&](order_job &job) {
            fill(selector<Word, block_threads>{seg, call, memory.more.of_block, job.begin,
                                               job.length, memory.team},
                 job);
        });
        __syncthreads();
    }

    SEGOPS_IMPL_DEVICE void sort(extent jobs, uint32_t base) const {
        const uint32_t j = least(job_at(jobs.begin, base + this_thread()), jobs.end - 1);
        const order_job &job = memory.jobs[j];
        const uint32_t own = base + this_thread() - job.first_run, skipped = own * run_items;
        const bool has_run = skipped < job.count;
        item_run<Word> run = {};
        if (has_run && job.length <= limits.whole) {
            run.load(seg, call, job.begin, skipped, job.count - skipped);
        } else if (selects && has_run) {
            SEGOPS_IMPL_UNROLL
            for (uint32_t k = 0; k < run_items; ++k)
                run.at[k] = skipped + k < job.count ? memory.tile[this_thread() * run_items + k]
                                                    : item<Word>::none();
        }
        if constexpr (!selects)
            memory.more.owners[this_thread()] = static_cast<uint8_t>(j);
        run.sort_in(memory.tile, own, has_run ? runs_for(job.count) : 0,
                    selects && call.k > 0 ? runs_for(static_cast<uint32_t>(call.k))
                                          : block_threads);
    }

    SEGOPS_IMPL_DEVICE void put_all(extent jobs, uint32_t base) const {
        const uint32_t slots = (memory.jobs[jobs.end].first_run - base) * run_items;
        SEGOPS_IMPL_UNROLL_3
        for (uint32_t slot = this_thread(); slot < slots; slot += block_threads) {
            const order_job &job = memory.jobs[memory.more.owners[slot / run_items]];
            const uint32_t rank = slot - (job.first_run - base) * run_items;
            if (rank < job.count)
                call.put(seg, segops_impl_ordered(&seg, job.begin + rank), job.begin,
                         memory.tile[slot]);
        }
    }

    /* The threads go through the jobs' outputs as if those lay end to end. */
    SEGOPS_IMPL_DEVICE void put_best(extent jobs, uint32_t base) const {
        const auto k = hidden(static_cast<uint32_t>(call.k));
        const uint32_t job_step = block_threads / k, rank_step = block_threads % k;
        uint32_t rank = this_thread() % k;
        SEGOPS_IMPL_ROLLED
        for (uint32_t j = jobs.begin + this_thread() / k; j < jobs.end;) {
            const order_job &job = memory.jobs[j];
            if (rank < job.count)
                call.put(seg, job.segment * k + rank, job.begin,
                         memory.tile[(job.first_run - base) * run_items + rank]);
            else if (selects || job.length <= limits.whole)
                segops_impl_put_filler(&call, job.segment * k + rank);
            rank += rank_step;
            j += job_step + (rank >= k);
            rank -= rank >= k ? k : 0;
        }
    }

    SEGOPS_IMPL_DEVICE void put_quantiles(extent jobs, uint32_t base) const {
        if (jobs.begin + this_thread() >= jobs.end)
            return;
        const order_job &job = memory.jobs[jobs.begin + this_thread()];
        const auto key = [&](uint32_t rank) {
            return top_aligned(
                memory.tile[(job.first_run - base) * run_items + least(rank, job.count - 1U)].key);
        };
        double value = call.fill;
        if (job.length > 0) {
            const uint32_t rank =
                job.length > limits.whole
                    ? job.rank
                    : static_cast<uint32_t>(segops_impl_quantile_rank(call.q, job.length));
            value = segops_impl_quantile_of(&call, job.length, key(rank), key(rank + 1),
                                            key(job.count));
        }
        segops_impl_put_real(&call, job.segment, value);
    }

    SEGOPS_IMPL_DEVICE void run(sighting own, bool has) const {
        list(own, has);
        SEGOPS_IMPL_ROLLED
        for (extent jobs = {0, 0}; memory.count > jobs.end; jobs.begin = jobs.end) {
            const uint32_t base = memory.jobs[jobs.begin].first_run;
            jobs.end = job_at(jobs.begin, base + block_threads);
            if constexpr (selects) {
                const uint32_t j = jobs.begin + this_thread();
                if (threadIdx.x == 0)
                    memory.ticket = block_warps;
                if (__syncthreads_or(j < jobs.end && memory.jobs[j].length > limits.whole))
                    select(jobs, base);
                if (memory.team.member > 0)
                    return;
            }
            sort(jobs, base);
            if (call.wants == segops_impl_wants_best)
                put_best(jobs, base);
            else if constexpr (selects)
                put_quantiles(jobs, base);
            else
                put_all(jobs, base);
            __syncthreads();
        }
        if constexpr (!selects)
            each_longer({0, memory.count}, limits.whole, [&](const order_job &job) {
                long_sort<Word>{seg,        call,        job.segment,        job.begin,
                                job.length, memory.tile, memory.more.sources}
                    .run(memory.team);
            });
    }
};

} // namespace segops_impl

#endif
