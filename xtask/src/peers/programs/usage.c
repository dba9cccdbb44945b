/* usage memory|cpu COMMAND...: prints the command's peak bytes or CPU nanoseconds.
 * A child starts with its parent's resident size, so the parent must be this small. */
#include <sys/resource.h>

int main(int argc, char **argv) {
    int status, pid = argc > 2 ? fork() : -1;
    struct rusage usage;
    if (pid == 0) {
        execvp(argv[2], argv + 2);
        _exit(127);
    }
    if (pid < 0 || wait4(pid, &status, 0, &usage) != pid) return 1;
    double cpu_us = (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1e6 + usage.ru_utime.tv_usec + usage.ru_stime.tv_usec;
    printf("%f\n", strcmp(argv[1], "memory") == 0 ? usage.ru_maxrss * 1024.0 : cpu_us * 1e3);
    return status != 0;
}
