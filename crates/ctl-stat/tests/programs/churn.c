/* churn THREADS: keeps THREADS asleep and makes short-lived ones, until its input ends.
 * For each byte of input one new thread touches 1,000 pages; a byte is printed when it is ready and after each. */
#include "touch.h"
#include <pthread.h>

static void *sleeper(void *unused) { pause(); return unused; }
static void *toucher(void *pages) { touch((long)pages); return NULL; }

static void run_thread(long pages) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, toucher, (void *)pages) != 0) abort();
    pthread_join(thread, NULL);
}

static void *churner(void *unused) {
    for (;; usleep(200)) run_thread(0);
    return unused;
}

int main(int argc, char **argv) {
    pthread_t thread;
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 17);
    for (int count = argc > 1 ? atoi(argv[1]) : 0; count > 0; count--) pthread_create(&thread, &small, sleeper, NULL);
    pthread_create(&thread, NULL, churner, NULL);
    for (char byte = '.'; write(1, &byte, 1) == 1 && read(0, &byte, 1) == 1;) run_thread(1000);
}
