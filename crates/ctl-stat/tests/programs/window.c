/* window ENDING CTL ACK: touches 1,000 pages inside a window and 5,000 outside.
 * In ENDING, n is a newline and 0 a NUL. A channel is a descriptor, a path, or a variable that holds one. */
#include "touch.h"
#include <fcntl.h>
#include <string.h>

static int commands, acks;
static const char *ending;

static int channel(const char *name, int access) {
    if (getenv(name)) name = getenv(name);
    return name[0] == '/' ? open(name, access) : atoi(name);
}

static void send(const char *verb) {
    char line[16], ack[5];
    size_t length = strlen(strcpy(line, verb));
    for (const char *letter = ending; *letter; letter++) line[length++] = *letter == 'n' ? '\n' : 0;
    if (write(commands, line, length) != (ssize_t)length) exit(2);
    if (read(acks, ack, 5) != 5 || memcmp(ack, "ack\n", 5) != 0) exit(3);
}

int main(int argc, char **argv) {
    if (argc != 4) return 1;
    ending = argv[1], commands = channel(argv[2], O_WRONLY), acks = channel(argv[3], O_RDONLY);
    touch(3000);
    send("disable");
    send("enable");
    touch(1000);
    send("disable");
    touch(2000);
}
