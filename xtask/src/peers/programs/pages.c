/* pages N: causes N page faults more than an empty program. */
#include <sys/mman.h>

int main(int argc, char **argv) {
    long size = sysconf(_SC_PAGESIZE), pages = argc > 1 ? atol(argv[1]) : 1;
    volatile char *start = mmap(NULL, pages * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)start, pages * size, MADV_NOHUGEPAGE);
    while (pages-- > 0) start[pages * size] = 1;
}
