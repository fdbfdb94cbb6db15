/* Prints the measurements, and writes them as CSV. */
#ifndef SEGOPS_BENCH_REPORT_CUH
#define SEGOPS_BENCH_REPORT_CUH

#include <cstdint>
#include <cstdio>
#include <string>
#include <utility>
#include <vector>

struct cell {
    std::string grid, pair, layout, shape;
    int64_t n, m;
    double us, floor_us;
    std::vector<std::pair<std::string, double>> baselines; /* name, microseconds */
};

void print_cell(const cell &result);
/* For each grid, pair and layout: geometric means and the worst cells. */
void print_summary(const std::vector<cell> &results);
/* One row for each cell and method; segops is a method. */
void write_csv(FILE *file, const std::vector<cell> &results);

#endif
