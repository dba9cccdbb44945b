/* An exact oracle: each fresh page that is written causes one fault. */
#define _GNU_SOURCE
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static void touch(long pages) {
    long size = sysconf(_SC_PAGESIZE);
    if (pages == 0) return;
    char *start = mmap(NULL, pages * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) abort();
    madvise(start, pages * size, MADV_NOHUGEPAGE);
    for (long page = 0; page < pages; page++) ((volatile char *)start)[page * size] = 1;
    munmap(start, pages * size);
}
