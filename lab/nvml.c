/* A stand-in for libnvidia-ml.so.1 that answers from a profile, which lab/nvml.py writes.
 *
 * LAB_NVML_PROFILE names the file, and each nvmlInit reads it again. A line is KEY=VALUE. A value of
 * !N makes the call return error N, and !hang makes it never return. A missing key is "not supported".
 * LAB_NVML_VISIBLE, such as "0,2", limits the GPUs in view, as a container runtime does.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    SUCCESS = 0,
    UNINITIALIZED = 1,
    INVALID_ARGUMENT = 2,
    NOT_SUPPORTED = 3,
    NOT_FOUND = 6,
    INSUFFICIENT_SIZE = 7,
    DRIVER_NOT_LOADED = 9,
};
enum { MAX_GPUS = 64 };

typedef struct { unsigned long long total, free, used; } Memory;
typedef struct { char legacy[16]; unsigned domain, bus, device, id, subsystem; char address[32]; } Pci;

/* The low byte is the GPU's index plus one; the next byte is the MIG device's, or 0 for the GPU itself. */
typedef uintptr_t Handle;

#define TRY(call) do { int status = (call); if (status != SUCCESS) return status; } while (0)

static char profile[1 << 18];
static unsigned sessions, visible[MAX_GPUS], visible_count;

static const char *find(const char *key) {
    char start[96];
    int length = snprintf(start, sizeof start, "\n%s=", key);
    const char *line = strstr(profile, start);
    return line ? line + length : NULL;
}

static int outcome(const char *value) {
    if (!value) return NOT_SUPPORTED;
    while (strncmp(value, "!hang", 5) == 0) pause();
    return *value == '!' ? atoi(value + 1) : SUCCESS;
}

/* Handle 0 stands for the system, whose keys have no prefix. */
static int lookup(Handle handle, const char *field, const char **value) {
    unsigned gpu = handle & 0xff, mig = handle >> 8;
    char key[64];
    if (!sessions) return UNINITIALIZED;
    if (mig) snprintf(key, sizeof key, "gpu.%u.mig.%u.%s", gpu - 1, mig - 1, field);
    else if (gpu) snprintf(key, sizeof key, "gpu.%u.%s", gpu - 1, field);
    else snprintf(key, sizeof key, "%s", field);
    return outcome(*value = find(key));
}

static int text(Handle handle, const char *field, char *out, unsigned size) {
    const char *value;
    TRY(lookup(handle, field, &value));
    size_t length = strcspn(value, "\n");
    if (length >= size) return INSUFFICIENT_SIZE;
    memcpy(out, value, length);
    out[length] = '\0';
    return SUCCESS;
}

static int number(Handle handle, const char *field, unsigned *out) {
    const char *value;
    TRY(lookup(handle, field, &value));
    *out = strtoul(value, NULL, 10);
    return SUCCESS;
}

static int listed(const char *list, unsigned index) {
    char padded[256], item[16];
    snprintf(padded, sizeof padded, ",%s,", list);
    snprintf(item, sizeof item, ",%u,", index);
    return strstr(padded, item) != NULL;
}

static void choose_visible(void) {
    const char *list = getenv("LAB_NVML_VISIBLE");
    visible_count = 0;
    for (unsigned index = 0; index < MAX_GPUS; index++) {
        char key[32];
        snprintf(key, sizeof key, "gpu.%u.handle", index);
        if (find(key) && (!list || listed(list, index))) visible[visible_count++] = index;
    }
}

int nvmlInit_v2(void) {
    const char *path = getenv("LAB_NVML_PROFILE");
    FILE *file = path ? fopen(path, "r") : NULL;
    if (!file) return DRIVER_NOT_LOADED;
    profile[0] = '\n';
    profile[1 + fread(profile + 1, 1, sizeof profile - 2, file)] = '\0';
    fclose(file);
    TRY(outcome(find("init")));
    choose_visible();
    sessions++;
    return SUCCESS;
}

int nvmlInitWithFlags(unsigned flags) {
    (void)flags;
    return nvmlInit_v2();
}

int nvmlShutdown(void) {
    if (!sessions) return UNINITIALIZED;
    sessions--;
    return SUCCESS;
}

const char *nvmlErrorString(int code) {
    (void)code;
    return "Unknown Error";
}

int nvmlSystemGetDriverVersion(char *out, unsigned size) { return text(0, "driver", out, size); }
int nvmlSystemGetCudaDriverVersion(unsigned *out) { return number(0, "cuda", out); }

int nvmlDeviceGetCount_v2(unsigned *out) {
    TRY(number(0, "count", out));
    *out = visible_count;
    return SUCCESS;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, Handle *out) {
    const char *value;
    if (!sessions) return UNINITIALIZED;
    if (index >= visible_count) return INVALID_ARGUMENT;
    TRY(lookup(visible[index] + 1, "handle", &value));
    *out = visible[index] + 1;
    return SUCCESS;
}

int nvmlDeviceGetName(Handle handle, char *out, unsigned size) { return text(handle, "name", out, size); }
int nvmlDeviceGetUUID(Handle handle, char *out, unsigned size) { return text(handle, "uuid", out, size); }
int nvmlDeviceGetSerial(Handle handle, char *out, unsigned size) { return text(handle, "serial", out, size); }
int nvmlDeviceGetPciInfo_v3(Handle handle, Pci *out) { return text(handle, "pci", out->address, sizeof out->address); }

int nvmlDeviceGetCudaComputeCapability(Handle handle, int *major, int *minor) {
    const char *value;
    TRY(lookup(handle, "capability", &value));
    sscanf(value, "%d.%d", major, minor);
    return SUCCESS;
}

int nvmlDeviceGetMemoryInfo(Handle handle, Memory *out) {
    unsigned mib;
    TRY(number(handle, "memory", &mib));
    *out = (Memory){.total = (unsigned long long)mib << 20, .free = (unsigned long long)mib << 20};
    return SUCCESS;
}

int nvmlDeviceGetMigMode(Handle handle, unsigned *current, unsigned *pending) {
    TRY(number(handle, "mig_mode", current));
    *pending = *current;
    return SUCCESS;
}

int nvmlDeviceGetMaxMigDeviceCount(Handle handle, unsigned *out) { return number(handle, "mig_count", out); }

int nvmlDeviceGetMigDeviceHandleByIndex(Handle handle, unsigned index, Handle *out) {
    Handle slice = handle | (Handle)(index + 1) << 8;
    unsigned slots;
    const char *value;
    TRY(number(handle, "mig_count", &slots));
    if (index >= slots) return INVALID_ARGUMENT;
    int status = lookup(slice, "handle", &value);
    if (status != SUCCESS) return value ? status : NOT_FOUND;
    *out = slice;
    return SUCCESS;
}
