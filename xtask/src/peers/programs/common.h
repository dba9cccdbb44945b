#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static const int EVENTS[4] = {PERF_COUNT_SW_TASK_CLOCK, PERF_COUNT_SW_CONTEXT_SWITCHES, PERF_COUNT_SW_CPU_MIGRATIONS,
                              PERF_COUNT_SW_PAGE_FAULTS};

static inline double now_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

/* Leaves out the kernel if it must, and exits if that does not help. */
static inline int open_counter(struct perf_event_attr attr, int event, int pid, int leader) {
    attr.size = sizeof attr, attr.type = PERF_TYPE_SOFTWARE, attr.config = event;
    for (int attempt = 0; attempt < 2; attempt++, attr.exclude_kernel = attr.exclude_hv = 1) {
        int fd = syscall(SYS_perf_event_open, &attr, pid, -1, leader, PERF_FLAG_FD_CLOEXEC);
        if (fd >= 0) return fd;
    }
    perror("perf_event_open");
    exit(1);
}
