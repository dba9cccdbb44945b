/* minimal COMMAND...: the least that a counting tool can do. */
int main(int argc, char **argv) {
    int gate[2], counters[4], status;
    if (argc < 2 || pipe2(gate, O_CLOEXEC) != 0) return 1;
    int pid = fork();
    if (pid == 0) {
        close(gate[1]);
        if (read(gate[0], &status, 1) == 1) execvp(argv[1], argv + 1);
        _exit(127);
    }
    struct perf_event_attr attr = {.disabled = 1, .enable_on_exec = 1, .inherit = 1};
    for (int n = 0; n < 4; n++) counters[n] = open_counter(attr, EVENTS[n], pid, -1);
    if (write(gate[1], "", 1) != 1 || waitpid(pid, &status, 0) != pid) return 1;
    unsigned long long counts[4];
    for (int n = 0; n < 4; n++)
        if (read(counters[n], &counts[n], 8) != 8) return 1;
    fprintf(stderr, "%llu %llu %llu %llu\n", counts[0], counts[1], counts[2], counts[3]);
    return status != 0;
}
