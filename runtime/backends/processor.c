/* Asks the operating system about the host's processor. */
#include "runtime/backends/processor.h"

#include "runtime/manifest.h"

#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#ifdef __x86_64__
#include <cpuid.h>
#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

static uint64_t system_value(int name) {
    const long value = sysconf(name);
    return value > 0 ? (uint64_t)value : 0;
}

uint32_t ekrt_processor_count(void) {
#ifdef CPU_COUNT
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return (uint32_t)CPU_COUNT(&allowed);
#endif
    const uint64_t online = system_value(_SC_NPROCESSORS_ONLN);
    return online ? (uint32_t)online : 1;
}

uint32_t ekrt_processor_features(void) {
#if defined(__x86_64__)
    /* The builtin also asks whether the system saves the wide registers, but not every compiler's knows F16C.
     */
    unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
    const bool halves = __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & bit_F16C);
    if (!halves || !__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return 0;
    const bool vnni = __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx) && (eax & bit_AVXVNNI);
    const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") &&
                        __builtin_cpu_supports("avx512vnni") && __builtin_cpu_supports("avx512vbmi");
    return MANIFEST_AVX2 | (vnni ? MANIFEST_AVXVNNI : 0) | (avx512 ? MANIFEST_AVX512 : 0);
#elif defined(__aarch64__) && defined(__linux__)
    return MANIFEST_NEON | (getauxval(AT_HWCAP) & HWCAP_ASIMDDP ? MANIFEST_DOTPROD : 0) |
           (getauxval(AT_HWCAP2) & HWCAP2_I8MM ? MANIFEST_I8MM : 0);
#elif defined(__aarch64__) && defined(__ARM_FEATURE_DOTPROD)
    return MANIFEST_NEON | MANIFEST_DOTPROD;
#elif defined(__aarch64__)
    return MANIFEST_NEON;
#else
    return 0;
#endif
}

void ekrt_processor_name(char *name, size_t capacity) {
    snprintf(name, capacity, "CPU");
    FILE *facts = fopen("/proc/cpuinfo", "re");
    if (!facts) return;
    char line[256];
    while (fgets(line, sizeof line, facts)) {
        const char *colon = strstr(line, ": ");
        if (!colon || strncmp(line, "model name", strlen("model name")) != 0) continue;
        snprintf(name, capacity, "%.*s", (int)strcspn(colon + 2, "\n"), colon + 2);
        break;
    }
    fclose(facts);
}

void ekrt_processor_architecture(char *name, size_t capacity) {
    struct utsname system;
    snprintf(name, capacity, "%s", uname(&system) == 0 ? system.machine : "unknown");
}

uint64_t ekrt_processor_cache_bytes(void) {
    uint64_t bytes = 0;
#ifdef _SC_LEVEL3_CACHE_SIZE
    bytes = system_value(_SC_LEVEL3_CACHE_SIZE);
#endif
    return bytes ? bytes : UINT64_C(32) << 20;
}

uint64_t ekrt_host_memory_bytes(void) {
    return system_value(_SC_PHYS_PAGES) * system_value(_SC_PAGESIZE);
}
