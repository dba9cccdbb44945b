/* Writes 777 times to the address 0x10000000. */
#include <sys/mman.h>

int main(void) {
    volatile long *word = mmap((void *)0x10000000, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    for (int turn = 0; turn < 777; turn++) *word = turn;
}
