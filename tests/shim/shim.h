/* What a test may change about the pretend machine. */
#ifndef SEGOPS_SHIM_H
#define SEGOPS_SHIM_H

#ifdef __cplusplus
extern "C" {
#endif

typedef struct shim_machine {
    int devices, device, capturing;
    int calls_until_failure; /* counts down; the runtime call that brings it to 0 fails */
    int launches, cooperative_launches;
    unsigned most_blocks; /* of any launch */
    int old_driver, lacks_code;
    int unsafe_calls; /* that would have invalidated a capture elsewhere */
} shim_machine;

extern shim_machine shim;

#ifdef __cplusplus
}
#endif

#endif
