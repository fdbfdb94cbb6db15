/* Looks for cliffs: every verb, layout, modifier, width and shape, as a multiple of its floor. */
#include "call.cuh"

#include <algorithm>
#include <future>

namespace {

const char *const modifier_names[] = {"plain", "mask",    "1% mask", "subset",   "1% subset",
                                      "live",  "permute", "gather",  "invariant"};

struct sweep_shape {
    const char *name;
    std::vector<layout> layouts;
};

shape make_shape(const std::string &name, int64_t n) {
    uint64_t seed = 1;
    if (name[0] == 'U')
        return shape_uniform(std::stol(name.substr(1)), n / std::stol(name.substr(1)));
    if (name == "hot") { /* ids that a hash table of 4,096 slots would confuse */
        shape hot = shape_begin(0);
        while (hot.m <= 12288)
            shape_append(&hot, hot.m % 4096 == 0 ? n / 4 : 0);
        return hot;
    }
    if (name != "empties" && name != "padding")
        return shape_named(name.c_str(), n, &seed);
    shape lengths = shape_named("L10", name == "padding" ? n / 2 : n, &seed);
    if (name == "empties") {
        for (int64_t more = lengths.m / 20; more > 0; --more)
            shape_append(&lengths, 0);
    } else {
        for (int64_t s = 0; s <= lengths.m; ++s)
            lengths.offsets[s] += n / 4;
        lengths.n = n;
    }
    return lengths;
}

/* A shape's segments in every form, and room for the calls' arrays. */
struct batch {
    const device_shape &lengths;
    int64_t width, places;
    device_array unsorted, order, list, mask, live, x, y, out;
};

__global__ void scope_kernel(int64_t m, int64_t places, bool is_few, int32_t *list, uint8_t *mask) {
    const int64_t place = thread_index();
    if (place < places) {
        list[place] = static_cast<int32_t>(is_few ? shuffled(place, m) : place);
        mask[list[place]] = 1;
    }
}

batch make_batch(const device_shape &lengths, int64_t width) {
    const auto words = [](int64_t count) {
        return allocate_device(static_cast<size_t>(count) * 4);
    };
    const int64_t n = lengths.n, m = lengths.m;
    const batch made = {lengths,
                        width,
                        m,
                        words(n),
                        words(n),
                        words(m),
                        words(m),
                        words(1),
                        words(n * width),
                        words(m * width),
                        words(std::max(n, m) * width)};
    shuffle_ids(as<int32_t>(lengths.ids), n, as<int32_t>(made.unsorted), as<int32_t>(made.order));
    return made;
}

/* The list and the mask then both hold the modifier's scope. */
void set_scope(batch &to, modifier with) {
    const int64_t m = to.lengths.m;
    const bool is_few = with == modifier::few_masked || with == modifier::few_listed;
    to.places = is_few ? m / 100 + 1 : with == modifier::live ? m - m / 2 : m;
    const auto live = static_cast<int32_t>(to.places);
    check(cudaMemcpy(to.live.get(), &live, sizeof live, cudaMemcpyDefault));
    check(cudaMemset(to.mask.get(), 0, static_cast<size_t>(m)));
    scope_kernel<<<blocks_for(to.places), 256>>>(m, to.places, is_few, as<int32_t>(to.list),
                                                 as<uint8_t>(to.mask));
}

segops_segments describe(const batch &of, const sweep_call &call) {
    const int64_t n = call.n, m = call.m;
    const segops_segments layouts[] = {segops_sorted_ids(call.ids, n, m),
                                       segops_offsets(call.offsets, n, m), segops_uniform(n / m, m),
                                       segops_unsorted_ids(as<int32_t>(of.unsorted), n, m)};
    segops_segments seg = layouts[static_cast<int>(call.given)];
    if (call.width > 1)
        seg = segops_rows(seg, call.width);
    const segops_segments masked = segops_where(seg, as<uint8_t>(of.mask));
    const segops_segments listed = segops_subset(seg, as<int32_t>(of.list), of.places);
    const segops_segments modified[] = {seg,
                                        masked,
                                        masked,
                                        listed,
                                        listed,
                                        segops_live(seg, as<int32_t>(of.live)),
                                        segops_permute(seg, as<int32_t>(of.order)),
                                        segops_gather(seg, as<int32_t>(of.order)),
                                        segops_invariant(seg)};
    return modified[static_cast<int>(call.with)];
}

/* Leaves out what is refused, and modifiers that the verb ignores. */
bool is_distinct(const sweep_call &call) {
    const bool joins = call.what != verb::count && call.what != verb::mul;
    if (call.given == layout::unsorted &&
        (joins || call.with == modifier::subset || call.with == modifier::few_listed ||
         call.with == modifier::permute))
        return false;
    if (call.what == verb::count && (call.width > 1 || call.with == modifier::permute))
        return false;
    return call.with == modifier::gather ? call.what == verb::sum
                                         : joins || call.with != modifier::invariant;
}

void measure(study_run &run, const std::string &grid, batch &arrays, sweep_call call) {
    const std::string pair = std::string(name_of(call.what)) + " " +
                             modifier_names[static_cast<int>(call.with)] + " x" +
                             std::to_string(call.width);
    cell result = {grid, pair, name_of(call.given), arrays.lengths.name, call.n, call.m};
    const std::string name = pair + " " + result.layout + " " + result.shape;
    if (!is_distinct(call) || !run.wants(grid + " " + name))
        return;
    const segops_segments seg = describe(arrays, call);
    fill_inputs(call);
    dirty_output(call);
    result.floor_us = floor_of(run.limits, least_bytes(call), !call.reduces());
    const auto once = [&] { check(enqueue(&run.ctx, seg, call)); };
    result.us = median_replay(run.stream, once, 1, 1);
    if (result.us > 3 * result.floor_us) /* a stray delay must not pass for a cliff */
        result.us = median_replay(run.stream, once, 1, 3);
    check(segops_sync(&run.ctx));
    if (!is_right(call)) {
        (void)fprintf(stderr, "bench: %s is wrong\n", name.c_str());
        ++run.wrong;
        return;
    }
    result.route = segops_impl_route_name(run.ctx.impl.route);
    run.record(result);
}

void sweep_batch(study_run &run, const std::string &grid, batch arrays,
                 const std::vector<layout> &layouts) {
    const device_shape &lengths = arrays.lengths;
    for (int with = 0; with <= static_cast<int>(modifier::invariant); ++with) {
        set_scope(arrays, static_cast<modifier>(with));
        for (int what = 0; what <= static_cast<int>(verb::cumsum); ++what)
            for (const layout given : layouts)
                measure(run, grid, arrays,
                        {static_cast<verb>(what), given, static_cast<modifier>(with), lengths.n,
                         lengths.m, lengths.longest, arrays.width, as<int32_t>(lengths.ids),
                         as<int32_t>(lengths.offsets), as<int32_t>(lengths.offsets) + 1,
                         as<uint8_t>(arrays.mask), as<float>(arrays.x), as<float>(arrays.y),
                         as<float>(arrays.out)});
    }
}

/* A call's launches, and the searches that no bytes account for, take about this long. */
constexpr double launch_allowance_us = 10;

double multiple_of(const cell &result) {
    return (result.us - launch_allowance_us) / result.floor_us;
}

void print_worst(const std::string &grid, std::vector<cell> cells) {
    std::stable_sort(cells.begin(), cells.end(),
                     [](const cell &a, const cell &b) { return multiple_of(a) > multiple_of(b); });
    const auto cliffs = std::count_if(cells.begin(), cells.end(),
                                      [](const cell &result) { return multiple_of(result) > 4; });
    printf("\n%s: %td of %zu cells take over 4 times their floor. The worst:\n", grid.c_str(),
           cliffs, cells.size());
    cells.resize(std::min<size_t>(cells.size(), 20));
    for (const cell &result : cells) {
        printf("%6.1fx  ", multiple_of(result));
        print_cell(result);
    }
}

void sweep(study_run &run, const std::string &grid, int64_t cells) {
    const std::vector<layout> ordered = {layout::ids, layout::offsets}, equal = {layout::uniform};
    const std::vector<layout> any = {layout::ids, layout::offsets, layout::unsorted};
    const sweep_shape shapes[] = {{"L1", ordered},   {"L10", any},         {"L1000", ordered},
                                  {"one", ordered},  {"zipf", any},        {"giant", ordered},
                                  {"gaps", ordered}, {"empties", ordered}, {"padding", ordered},
                                  {"hot", any},      {"U10", equal},       {"U1000", equal}};
    const auto first = static_cast<ptrdiff_t>(run.results.size());
    for (const int64_t width : {1, 3, 8, 128}) {
        std::vector<std::future<shape>> made;
        for (const sweep_shape &next : shapes)
            made.push_back(std::async(std::launch::async, make_shape, next.name, cells / width));
        for (size_t k = 0; k < made.size(); ++k) {
            shape host = made[k].get();
            const device_shape lengths = upload_shape(shapes[k].name, host);
            sweep_batch(run, grid, make_batch(lengths, width), shapes[k].layouts);
            shape_free(&host);
        }
    }
    print_worst(grid, {run.results.begin() + first, run.results.end()});
}

} // namespace

void study_sweep(study_run &run) { sweep(run, "sweep", large_n); }
void study_tenfold(study_run &run) { sweep(run, "tenfold", 10 * large_n); }
