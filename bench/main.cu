/* Times segops against the memory limit and the baselines. docs/performance.md has the method. */
#include "baselines.cuh"
#include "expectations.cuh"
#include "real_lengths.h"
#include "report.cuh"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <sstream>

namespace {

const char usage[] =
    "usage: bench [--pairs LIST] [--types LIST] [--shapes LIST] [--route NAME] [--csv FILE]\n"
    "             [FILE...]\n"
    "  --pairs   pairs (sum_f32), operations (sum), reductions, maps, scans or all,\n"
    "            with commas between; the default is sum_f32,sum_f64,sum_vec3f\n"
    "  --types   keeps only these types of those pairs\n"
    "  --shapes  shapes (L10, zipf, L100/10000) or grids (large, uniform, small,\n"
    "            small_uniform, uneven, pages); the default is all\n"
    "  --route   forces this route of docs/architecture.md on the calls that it can take\n"
    "  --csv     where to write the results; the default is bench.csv\n"
    "  FILE      real lengths to add to the large grid: .xyz, .mtx or an edge list";

constexpr int64_t pages = 1 << 18, page_width = 128;

struct planned_shape {
    std::string grid, name;
    std::function<shape()> make;
};

struct options {
    std::string pairs = "sum_f32,sum_f64,sum_vec3f", types = "all", shapes = "all", route = "none",
                csv = "bench.csv";
    std::vector<std::string> files;
};

options parse_options(int argc, char **argv) {
    options chosen;
    for (int i = 1; i < argc; ++i) {
        const std::string word = argv[i];
        std::string *const value = word == "--pairs"    ? &chosen.pairs
                                   : word == "--types"  ? &chosen.types
                                   : word == "--shapes" ? &chosen.shapes
                                   : word == "--route"  ? &chosen.route
                                   : word == "--csv"    ? &chosen.csv
                                                        : nullptr;
        if (value != nullptr && i + 1 < argc)
            *value = argv[++i];
        else if (word[0] != '-')
            chosen.files.push_back(word);
        else
            die(usage);
    }
    return chosen;
}

/* The items that any word of the list names. A word that names nothing is an error. */
template <class Item, class Names>
std::vector<Item> pick(const std::vector<Item> &items, const std::string &list, Names is_named) {
    std::vector<bool> wanted(items.size());
    std::istringstream words(list);
    for (std::string word; std::getline(words, word, ',');) {
        bool known = false;
        for (size_t i = 0; i < items.size(); ++i)
            if (word == "all" || is_named(items[i], word))
                wanted[i] = known = true;
        if (!known)
            die("nothing is called " + word + "\n" + usage);
    }
    std::vector<Item> picked;
    for (size_t i = 0; i < items.size(); ++i)
        if (wanted[i])
            picked.push_back(items[i]);
    return picked;
}

std::vector<planned_shape> plan_shapes(const options &chosen) {
    const auto seeded = [](const char *name, int64_t n) {
        return [=] {
            uint64_t seed = 1;
            return shape_named(name, n, &seed);
        };
    };
    std::vector<planned_shape> all;
    for (const char *name : large_shapes)
        all.push_back({"large", name, seeded(name, large_n)});
    for (const int64_t length : {1, 3, 10, 100, 1000, 10000, 1 << 26})
        all.push_back({"uniform", "U" + std::to_string(length),
                       [=] { return shape_uniform(length, large_n / length); }});
    for (const std::string &path : chosen.files) {
        const shape pattern = read_lengths(path.c_str());
        all.push_back(
            {"large", name_of_file(path), [=] { return shape_repeat(&pattern, large_n); }});
    }
    for (int64_t n = 1000; n <= 1000000; n *= 10)
        for (const char *name : {"L2", "L10", "L100", "L1000", "L10000"})
            all.push_back({"small", name + ("/" + std::to_string(n)), seeded(name, n)});
    for (const int64_t n : {1000, 10000, 100000, 300000, 1000000})
        for (const int64_t length : std::set<int64_t>{2, 10, 100, 1000, 10000, n})
            if (length <= n)
                all.push_back({"small_uniform",
                               "U" + std::to_string(length) + "/" + std::to_string(n),
                               [=] { return shape_uniform(length, n / length); }});
    for (int64_t n = 10000; n <= 1000000; n *= 10)
        for (const char *name : {"zipf", "giant"})
            all.push_back({"uneven", name + ("/" + std::to_string(n)), seeded(name, n)});
    all.push_back({"pages", "262144x16x128", nullptr});
    return pick(all, chosen.shapes, [](const planned_shape &plan, const std::string &word) {
        return word == plan.grid || word == plan.name;
    });
}

const char *family_of(const pair_info *pair) {
    return is_map(pair) ? "maps" : is_scan(pair) ? "scans" : "reductions";
}

std::vector<const pair_info *> plan_pairs(const options &chosen) {
    std::vector<const pair_info *> all;
    for (const pair_info *pair = pairs; pair->name != nullptr; ++pair)
        if (takes_a_scope(pair))
            all.push_back(pair);
    const auto named = pick(all, chosen.pairs, [](const pair_info *pair, const std::string &word) {
        return word == pair->name || word == pair->op || word == family_of(pair);
    });
    return pick(named, chosen.types, [](const pair_info *pair, const std::string &word) {
        return word == pair->type->name;
    });
}

uint8_t route_named(const std::string &name) {
    uint8_t route = 0;
    while (name != segops_impl_route_name(route))
        if (++route == segops_impl_route_count)
            die("no route is called " + name + "\n" + usage);
    return route;
}

/* Infinite for a wrong result. */
double checked_time(bench_run &run, const workload &work, const std::string &method,
                    const std::function<void()> &enqueue) {
    if (gives_expected(work, enqueue))
        return time_calls(run.stream, enqueue);
    (void)fprintf(stderr, "bench: %s is wrong for %s on %s\n", method.c_str(), work.pair->name,
                  work.lengths->name.c_str());
    ++run.wrong;
    return INFINITY;
}

double best_time(bench_run &run, const workload &work, const baseline &other) {
    double best = INFINITY;
    for (const auto &setting : other.settings)
        best = std::min(best, other.is_checked ? checked_time(run, work, other.name, setting)
                                               : time_calls(run.stream, setting));
    return best;
}

std::vector<named_layout> layouts_for(const std::string &grid, const device_shape &lengths) {
    const named_layout uniform = {"uniform", segops_uniform(lengths.n / lengths.m, lengths.m), 0};
    std::vector<named_layout> layouts = layouts_of(lengths);
    const named_layout told = {"offsets told", segops_longest(layouts[1].seg, lengths.longest),
                               layouts[1].entries};
    if (grid == "uniform")
        return {uniform};
    if (grid == "small_uniform")
        return {uniform, told};
    if (grid != "large")
        layouts.push_back(told);
    return layouts;
}

void measure(bench_run &run, const std::string &grid, const pair_info *pair,
             const device_shape &lengths, cpu_expectations &from_cpu) {
    const int64_t n = lengths.n;
    const int64_t m = lengths.m;
    workload work = make_workload(pair, lengths);
    const std::vector<baseline> baselines = (is_map(pair)    ? map_baselines
                                             : is_scan(pair) ? scan_baselines
                                                             : sum_baselines)(work, run.stream);
    if (has_map_baseline(pair))
        expect_from(work, baselines[0].settings[0]);
    else
        expect_arrays(work, from_cpu.next());

    std::map<const baseline *, double> times;
    for (const named_layout &layout : layouts_for(grid, lengths)) {
        size_t bytes = static_cast<size_t>(layout.entries) * sizeof(int32_t);
        for (int a = 0; a < work.count; ++a)
            bytes += work.bytes[a] * (pair->arrays[a].role == role_update ? 2 : 1);
        cell result = {grid, pair->name, layout.name, lengths.name, n,
                       m,    0,          0,           {},           family_of(pair)};
        result.floor_us = floor_of(run.limits, static_cast<int64_t>(bytes), !is_reduction(pair));
        result.us = checked_time(run, work, std::string("segops with ") + layout.name,
                                 [&] { check(pair->call(&run.ctx, layout.seg, work.pointers)); });
        result.route = segops_impl_route_name(run.ctx.impl.route);
        if (std::isinf(result.us))
            continue;
        for (const baseline &other : baselines) {
            if (std::string(layout.name).rfind(other.layout, 0) != 0)
                continue;
            if (times.count(&other) == 0)
                times[&other] = best_time(run, work, other);
            if (!std::isinf(times[&other]))
                result.baselines.emplace_back(other.name, times[&other]);
        }
        print_cell(result);
        run.results.push_back(result);
    }
    check(segops_sync(&run.ctx));
}

/* Along the middle axis. The CPU would take too long, so the whole-segment route checks it. */
void measure_pages(bench_run &run, const pair_info *pair, const planned_shape &plan) {
    const int64_t m = pages * page_width, n = 16 * m;
    if (!is_reduction(pair) || pair->type->parts > 1 || pair->engine_kind == engine_tally)
        return;
    const device_shape flat = {plan.name, nullptr, n, m, 16, false, nullptr, nullptr};
    workload work = make_workload(pair, flat);
    const segops_segments axis = segops_axis(pages, 16, page_width, 1);
    expect_from(work, [&] { check(pair->call(&run.ctx, segops_invariant(axis), work.pointers)); });
    size_t bytes = 0;
    for (int a = 0; a < work.count; ++a)
        bytes += work.bytes[a] / (pair->arrays[a].role == role_weight ? page_width : 1);
    cell result = {plan.grid, pair->name, "axis", plan.name, n, m, 0, 0, {}, family_of(pair)};
    result.floor_us = floor_of(run.limits, static_cast<int64_t>(bytes), false);
    result.us = checked_time(run, work, "segops",
                             [&] { check(pair->call(&run.ctx, axis, work.pointers)); });
    result.route = segops_impl_route_name(run.ctx.impl.route);
    if (std::isinf(result.us))
        return;
    print_cell(result);
    run.results.push_back(result);
}

} // namespace

int main(int argc, char **argv) {
    const options chosen = parse_options(argc, argv);
    const std::vector<const pair_info *> chosen_pairs = plan_pairs(chosen);
    std::vector<planned_shape> chosen_shapes = plan_shapes(chosen);
    const uint8_t route = route_named(chosen.route);

    bench_run run = {};
    begin_run(run, chosen.csv);
    run.ctx.impl.forced_route = route;
    if (!chosen_shapes.empty() && chosen_shapes.back().grid == "pages") {
        for (const pair_info *pair : chosen_pairs)
            measure_pages(run, pair, chosen_shapes.back());
        chosen_shapes.pop_back();
    }
    std::vector<shape> shapes(chosen_shapes.size());
    in_parallel(shapes.size(), [&](size_t k) { shapes[k] = chosen_shapes[k].make(); });
    std::vector<bench_case> cases;
    for (const shape &lengths : shapes)
        for (const pair_info *pair : chosen_pairs)
            if (!has_map_baseline(pair))
                cases.push_back({pair, &lengths});

    cpu_expectations from_cpu(cases);
    for (size_t k = 0; k < shapes.size(); ++k) {
        const device_shape lengths = upload_shape(chosen_shapes[k].name, shapes[k]);
        for (const pair_info *pair : chosen_pairs)
            measure(run, chosen_shapes[k].grid, pair, lengths, from_cpu);
    }
    end_run(run);
    for (shape &lengths : shapes)
        shape_free(&lengths);
    return 0;
}
