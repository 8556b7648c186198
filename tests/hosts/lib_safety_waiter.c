/* Builds one hooked function from another, as a second preload may. */
#include <stddef.h>
#include <sys/wait.h>

pid_t waitpid(pid_t wanted, int *status, int options)
{
    return wait4(wanted, status, options, nullptr);
}
