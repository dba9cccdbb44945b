/* windows CTL ACK: prints the nanoseconds of one enable and disable, acks included. */
static int commands, acks;

static void command(const char *line) {
    char ack[5];
    if (write(commands, line, strlen(line)) < 0 || read(acks, ack, 5) != 5) exit(1);
}

int main(int argc, char **argv) {
    enum { WARM_UP = 100, WINDOWS = 2000 };
    if (argc != 3) return 1;
    commands = open(argv[1], O_WRONLY), acks = open(argv[2], O_RDONLY);
    double start = 0;
    for (int window = -WARM_UP; window < WINDOWS; window++) {
        if (window == 0) start = now_ns();
        command("enable\n");
        command("disable\n");
    }
    printf("%f\n", (now_ns() - start) / WINDOWS);
}
