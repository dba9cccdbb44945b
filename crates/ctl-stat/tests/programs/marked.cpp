// A region that ends in a static destructor, after main.
#include <perftally.h>

static perftally::Region whole("whole");

int main() { perftally::Region inner("main"); }
