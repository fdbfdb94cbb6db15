/* Runs the studies that the command line names. */
#include "../real_lengths.h"
#include "studies.cuh"

#include <algorithm>
#include <map>

namespace {

const char usage[] =
    "usage: studies [STUDY...] [--only REGEX] [--csv FILE] [FILE...]\n"
    "  STUDY   hooks, heavy, spmv, scopes, whole, fire, steps, warps, host, unsorted,\n"
    "          order, small, sweep or tenfold; the default is all but the last\n"
    "  --only  keeps the cells of the last five that match, such as\n"
    "          'sweep sum 1% mask x3 ids zipf'\n"
    "  --csv   where to write the results; the default is studies.csv\n"
    "  FILE    real lengths to add to the large shapes: .xyz, .mtx or an edge list";

__global__ void differs_kernel(const uint32_t *got, const uint32_t *want, int64_t words,
                               int *differs) {
    const int64_t i = thread_index();
    if (i < words && got[i] != want[i] && (got[i] | want[i]) << 1 != 0) /* either zero will do */
        *differs = 1;
}

void on_device(const std::string &name, shape host,
               const std::function<void(const device_shape &)> &study) {
    study(upload_shape(name, host));
    shape_free(&host);
}

} // namespace

void study_run::record(const cell &result) {
    check(segops_sync(&ctx));
    print_cell(result);
    results.push_back(result);
}

void study_run::with_shape(const std::string &name, int64_t n,
                           const std::function<void(const device_shape &)> &study) {
    uint64_t seed = 1;
    on_device(name, shape_named(name.c_str(), n, &seed), study);
}

void study_run::for_large_shapes(const std::function<void(const device_shape &)> &study) const {
    for (const char *name : large_shapes)
        with_shape(name, large_n, study);
    for (const std::string &path : files) {
        shape pattern = read_lengths(path.c_str());
        on_device(name_of_file(path), shape_repeat(&pattern, large_n), study);
        shape_free(&pattern);
    }
}

double study_run::checked_time(const std::string &method, const std::function<void()> &enqueue,
                               void *out, const void *want, int64_t words) const {
    int differs = 0;
    const device_array flag = upload(&differs, sizeof differs);
    check(cudaMemset(out, 0xff, static_cast<size_t>(words) * 4));
    enqueue();
    differs_kernel<<<blocks_for(words), 256>>>(
        static_cast<uint32_t *>(out), static_cast<const uint32_t *>(want), words, as<int>(flag));
    check(cudaMemcpy(&differs, flag.get(), sizeof differs, cudaMemcpyDefault));
    if (differs != 0)
        die(method + " is wrong");
    return time_calls(stream, enqueue);
}

int main(int argc, char **argv) try {
    const std::map<std::string, void (*)(study_run &)> studies = {
        {"heavy", study_heavy}, {"hooks", study_hooks},     {"host", study_host},
        {"spmv", study_spmv},   {"scopes", study_scopes},   {"fire", study_fire},
        {"steps", study_steps}, {"warps", study_warps},     {"whole", study_whole},
        {"sweep", study_sweep}, {"tenfold", study_tenfold}, {"unsorted", study_unsorted},
        {"order", study_order}, {"small", study_small}};
    std::vector<std::string> chosen;
    std::string csv = "studies.csv";
    study_run run = {};
    run.only = "";
    for (int i = 1; i < argc; ++i) {
        const std::string word = argv[i];
        if (word == "--csv" && i + 1 < argc)
            csv = argv[++i];
        else if (word == "--only" && i + 1 < argc)
            run.only = argv[++i];
        else if (word[0] == '-')
            die(usage);
        else
            (studies.count(word) != 0 ? chosen : run.files).push_back(word);
    }
    for (const std::string &path : run.files) { /* a bad one fails now, and not minutes in */
        shape pattern = read_lengths(path.c_str());
        shape_free(&pattern);
    }
    begin_run(run, csv);
    for (const auto &[name, study] : studies)
        if (chosen.empty() ? name != "tenfold"
                           : std::count(chosen.begin(), chosen.end(), name) != 0)
            study(run);
    end_run(run);
    return 0;
} catch (const std::exception &error) { /* such as a bad REGEX */
    die(error.what());
}
