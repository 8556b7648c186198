/* Usage: confine FILTER COMMAND...
 * Runs the command under the seccomp filter whose BPF instructions are in the file FILTER. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "tests/hosts/host.h"

int main(int argc, char **argv)
{
    CHECK(argc > 2);
    FILE *file = fopen(argv[1], "re");
    CHECK(file);
    static struct sock_filter code[BPF_MAXINSNS];
    struct sock_fprog filter = {(unsigned short)fread(code, sizeof *code, BPF_MAXINSNS, file),
                                code};
    CHECK(!fclose(file));
    CHECK(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter));
    execvp(argv[2], argv + 2);
    perror(argv[2]);
    return EXIT_FAILURE;
}
