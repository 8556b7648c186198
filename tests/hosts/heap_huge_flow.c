/* Allocates a petabyte and more, a gigabyte at a time, by resizing one untouched block. */
#include "tests/hosts/host.h"

FRAME void resize_often(void)
{
    const size_t size = 1 << 30;
    void *block = nullptr;
    for (int count = 0; count < 1100000; count++)
        CHECK((block = keep(realloc(block, size))));
    free(block);
}

int main(void)
{
    resize_often();
    return 0;
}
