#include <stdlib.h>
#include <perftally.h>

static int order(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }

int main(void) {
    int count = 1000000, *numbers = malloc(count * sizeof *numbers);
    perftally_begin("fill");
    for (int n = 0; n < count; n++) numbers[n] = rand();
    perftally_end("fill");
    perftally_begin("sort");
    qsort(numbers, count, sizeof *numbers, order);
    perftally_end("sort");
}
