/* pairs markers|reads|calls|memory N: prints the nanoseconds of one pair of markers, of bare group reads or of
 * empty calls; or the resident bytes after N pairs of markers. With PAPI defined, the markers are PAPI's. */
#include <sys/ioctl.h>

#ifdef PAPI
#include <papi.h>
#define PAIR() (PAPI_hl_region_begin("empty") == PAPI_OK && PAPI_hl_region_end("empty") == PAPI_OK ? (void)0 : exit(1))
#else
#include <perftally.h>
#define PAIR() (perftally_begin("empty"), perftally_end("empty"))
#endif

#define TIME(work)                                             \
    do {                                                       \
        work;                                                  \
        double start = now_ns();                               \
        for (long pair = 0; pair < pairs; pair++) work;        \
        printf("%f\n", (now_ns() - start) / pairs);            \
    } while (0)

__attribute__((noinline)) static void empty(const char *label) { __asm__ volatile("" : : "r"(label) : "memory"); }

static void read_group(int leader) {
    unsigned long long words[7];
    if (read(leader, words, sizeof words) != sizeof words) exit(1);
}

int main(int argc, char **argv) {
    if (argc != 3) return 1;
    long pairs = atol(argv[2]);
    if (strcmp(argv[1], "markers") == 0) {
        TIME(PAIR());
    } else if (strcmp(argv[1], "calls") == 0) {
        TIME((empty("empty"), empty("empty")));
    } else if (strcmp(argv[1], "reads") == 0) {
        int format = PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
        int leader = open_counter((struct perf_event_attr){.disabled = 1, .read_format = format}, EVENTS[0], 0, -1);
        for (int n = 1; n < 4; n++) open_counter((struct perf_event_attr){0}, EVENTS[n], 0, leader);
        ioctl(leader, PERF_EVENT_IOC_ENABLE, 0);
        TIME((read_group(leader), read_group(leader)));
    } else {
        char line[256];
        while (pairs-- > 0) PAIR();
        /* Unlike the peak in rusage, this figure is exact. */
        FILE *rollup = fopen("/proc/self/smaps_rollup", "r");
        while (rollup && fgets(line, sizeof line, rollup))
            if (strncmp(line, "Rss:", 4) == 0) printf("%ld\n", atol(line + 4) * 1024);
    }
}
