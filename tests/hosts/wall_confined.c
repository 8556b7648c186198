/* Does what a thread of the profiler's could spoil: enters a user namespace, and ends by
 * pthread_exit. */
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include "tests/hosts/host.h"

FRAME void *outlive_main(void *unused)
{
    usleep(300000);
    puts("done");
    return unused;
}

int main(void)
{
    CHECK(!unshare(CLONE_NEWUSER) || errno != EINVAL);
    pthread_t thread;
    CHECK(!pthread_create(&thread, nullptr, outlive_main, nullptr));
    pthread_exit(nullptr);
}
