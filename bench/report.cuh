/* Prints the measurements, and writes them as CSV. */
#ifndef SEGOPS_BENCH_REPORT_CUH
#define SEGOPS_BENCH_REPORT_CUH

#include "device.cuh"
#include "impl/core/routes.h"

#include <cstdint>
#include <cstdio>
#include <string>
#include <utility>
#include <vector>

struct cell {
    std::string grid, pair, layout, shape;
    int64_t n, m;
    double us = 0, floor_us = 0; /* the floor is NaN where memory is not the limit */
    /* NOLINTNEXTLINE(readability-redundant-member-init): so that a list may leave it out */
    std::vector<std::pair<std::string, double>> baselines = {}; /* name, microseconds */
    const char *family = nullptr; /* of operations, which is also summed up as a whole */
    const char *route = nullptr;
};

void print_cell(const cell &result);

struct bench_run {
    segops_context ctx;
    cudaStream_t stream;
    machine_limits limits;
    std::string csv_path;
    FILE *csv;
    std::vector<cell> results;
    int wrong; /* results, whose times do not count */
};

/* Takes the GPU, opens the CSV file, and measures the machine's limits. */
void begin_run(bench_run &run, const std::string &csv_path);
/* Prints geometric means and the worst cells, and writes a row for each cell and method. Fails if
 * any result was wrong. */
void end_run(bench_run &run);

#endif
