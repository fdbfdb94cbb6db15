#include "report.cuh"

#include <algorithm>
#include <cerrno>
#include <cinttypes>
#include <cmath>
#include <map>

namespace {

struct tally {
    double log_sum = 0, worst = INFINITY;
    int count = 0;
    std::string worst_shape;

    void add(double value, const std::string &shape) {
        log_sum += std::log(value);
        ++count;
        if (value < worst) {
            worst = value;
            worst_shape = shape;
        }
    }
    double mean() const { return std::exp(log_sum / count); }
};

/* Skipping ids can beat the floor, which must not make up for a slow cell. */
double capped_share(const cell &result) {
    return std::min(100.0, 100 * result.floor_us / result.us);
}

void print_summary(const std::vector<cell> &results) {
    std::map<std::string, std::pair<tally, tally>> groups;
    for (const cell &result : results) {
        if (result.grid == "sweep" || result.grid == "tenfold") /* which print their own */
            continue;
        auto &[shares, leads] = groups[result.grid + " " + result.pair + " " + result.layout];
        if (!std::isnan(result.floor_us))
            shares.add(capped_share(result), result.shape);
        double fastest = INFINITY;
        for (const auto &other : result.baselines)
            fastest = std::min(fastest, other.second);
        if (!result.baselines.empty())
            leads.add(fastest / result.us, result.shape);
    }
    printf("\nGeometric means, with the worst cell:\n");
    for (const auto &[name, group] : groups) {
        const auto &[shares, leads] = group;
        printf("%-38s", name.c_str());
        if (shares.count > 0)
            printf("  %3.0f%% of floor (%.0f%% on %s)", shares.mean(), shares.worst,
                   shares.worst_shape.c_str());
        if (leads.count > 0)
            printf("  %.2fx the fastest baseline (%.2fx on %s)", leads.mean(), leads.worst,
                   leads.worst_shape.c_str());
        putchar('\n');
    }
}

void print_families(const std::vector<cell> &results) {
    constexpr size_t worst_cells = 10;
    std::map<std::string, std::vector<const cell *>> groups;
    for (const cell &result : results)
        if (result.family != nullptr)
            groups[result.grid + " " + result.family + " " + result.layout].push_back(&result);
    for (auto &[name, cells] : groups) {
        tally shares;
        for (const cell *result : cells)
            shares.add(capped_share(*result), result->shape);
        printf("\n%s: %.1f%% of floor over %d cells. The worst:\n", name.c_str(), shares.mean(),
               shares.count);
        std::stable_sort(cells.begin(), cells.end(), [](const cell *a, const cell *b) {
            return capped_share(*a) < capped_share(*b);
        });
        for (size_t k = 0; k < std::min(worst_cells, cells.size()); ++k)
            printf("  %3.0f%%  %s on %s\n", capped_share(*cells[k]), cells[k]->pair.c_str(),
                   cells[k]->shape.c_str());
    }
}

void write_csv(FILE *file, const std::vector<cell> &results) {
    (void)fputs("grid,pair,layout,shape,n,m,method,us,floor_us\n", file);
    for (const cell &result : results) {
        auto methods = result.baselines;
        methods.insert(methods.begin(), {"segops", result.us});
        for (const auto &[name, us] : methods)
            (void)fprintf(file, "%s,%s,%s,%s,%" PRId64 ",%" PRId64 ",%s,%.2f,%.2f\n",
                          result.grid.c_str(), result.pair.c_str(), result.layout.c_str(),
                          result.shape.c_str(), result.n, result.m, name.c_str(), us,
                          result.floor_us);
    }
}

} // namespace

void print_cell(const cell &result) {
    printf("%-20s %-8s %-22s %9.2f us", result.pair.c_str(), result.layout.c_str(),
           result.shape.c_str(), result.us);
    if (result.route != nullptr)
        printf(" by %-8s", result.route);
    if (!std::isnan(result.floor_us))
        printf(" %4.0f%% of floor", 100 * result.floor_us / result.us);
    for (const auto &[name, us] : result.baselines)
        printf("  %7.2fx %s", us / result.us, name.c_str());
    putchar('\n');
    (void)fflush(stdout);
}

void begin_run(bench_run &run, const std::string &csv_path) {
    cudaDeviceProp gpu;
    check(segops_init(&run.ctx));
    if (!segops_on_gpu(&run.ctx))
        check(SEGOPS_ERROR_NO_GPU);
    check(cudaGetDeviceProperties(&gpu, 0));
    run.csv_path = csv_path;
    run.csv = fopen(csv_path.c_str(), "w");
    if (run.csv == nullptr)
        die(csv_path + ": " + strerror(errno));
    run.stream = segops_get_stream(&run.ctx);
    run.limits = measure_limits(run.stream);
    printf("%s: read %.0f GB/s, copy %.0f GB/s, empty launch %.2f us\n", gpu.name,
           run.limits.read_bytes_per_us / 1000, run.limits.copy_bytes_per_us / 1000,
           run.limits.launch_us);
}

void end_run(bench_run &run) {
    print_summary(run.results);
    print_families(run.results);
    write_csv(run.csv, run.results);
    if (ferror(run.csv) || fclose(run.csv) != 0)
        die(run.csv_path + ": could not be written");
    check(segops_destroy(&run.ctx));
    if (run.wrong > 0)
        die(std::to_string(run.wrong) + " results were wrong, and are left out");
}
