/* The ways in which the GPU can run a call. docs/architecture.md has a table of them. */
#ifndef SEGOPS_IMPL_CORE_ROUTES_H
#define SEGOPS_IMPL_CORE_ROUTES_H

/* clang-format off */
#define SEGOPS_IMPL_ROUTES(X) \
    X(direct) X(columns) X(slices) X(whole) X(lengths) X(teams) X(chunks) X(tiles) X(elements)
/* clang-format on */

#define SEGOPS_IMPL_ROUTE_CODE(name) segops_impl_route_##name,
enum { segops_impl_no_route, SEGOPS_IMPL_ROUTES(SEGOPS_IMPL_ROUTE_CODE) segops_impl_route_count };

#define SEGOPS_IMPL_ROUTE_NAME(name) #name,
static inline const char *segops_impl_route_name(int route) {
    static const char *const names[] = {"none", SEGOPS_IMPL_ROUTES(SEGOPS_IMPL_ROUTE_NAME)};
    return names[route];
}

#endif
