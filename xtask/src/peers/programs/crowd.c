/* crowd COMMAND...: runs the command beside 1,000 sleeping threads, with PID replaced by their process's id,
 * and prints the nanoseconds that it took. */
#include <pthread.h>
#include <spawn.h>
#include <sys/resource.h>

static void *sleeper(void *unused) {
    pause();
    return unused;
}

int main(int argc, char **argv) {
    pthread_t thread;
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 17);
    for (int made = 1; made < 1000; made++)
        if (pthread_create(&thread, &small, sleeper, NULL) != 0) return 1;
    char own_id[16];
    sprintf(own_id, "%d", getpid());
    for (int n = 1; n < argc; n++)
        if (strcmp(argv[n], "PID") == 0) argv[n] = own_id;
    /* perf may not raise its own limit. */
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    int pid, status;
    double start = now_ns();
    if (posix_spawn(&pid, argv[1], NULL, NULL, argv + 1, environ) != 0 || waitpid(pid, &status, 0) != pid) return 1;
    printf("%f\n", now_ns() - start);
    return status != 0;
}
