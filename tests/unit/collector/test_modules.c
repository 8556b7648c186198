/* Walks through libraries that come and go: no remembered rule, frame or view may outlive one. */
#include <dlfcn.h>
#include <unistd.h>

#include "tests/unit/collector/walking.h"
#include "tests/unit/unit.h"

static struct region_header *header;
static struct walker walker;
static struct stack last_stack;
static char folder[] = "/tmp/profcast-modules-XXXXXX";
static char path[sizeof folder + 16];

FRAME void walk_here(void)
{
    struct registers registers;
    registers_from_here(&registers);
    last_stack = walker_walk(&walker, &registers);
}

/* Loads `file` under one and the same path, checks a walk through it, and gives its frame. */
FRAME uint64_t walk_through(const char *file, Lmid_t namespace)
{
    assert_int_equal(symlink(file, path), 0);
    void *library = dlmopen(namespace, path, RTLD_NOW);
    assert_non_null(library);
    modules_scan();
    walk_here();
    uint32_t direct_depth = last_stack.depth;

    ((void (*)(void (*)(void)))dlsym(library, "call_back"))(walk_here);

    assert_int_equal(dlclose(library), 0);
    assert_int_equal(unlink(path), 0);
    assert_false(last_stack.is_cut);
    assert_int_equal(last_stack.depth, direct_depth + 1);
    /* The scan has taken this program for the collector, whose frames are left out. */
    return last_stack.frames[direct_depth];
}

static void a_library_keeps_its_frames_in_every_namespace_and_another_gets_its_own(void **)
{
    uint64_t first = walk_through(PLUGINS "/sha1_24.so", LM_ID_BASE);

    assert_int_not_equal(walk_through(PLUGINS "/sha1_56.so", LM_ID_BASE), first);
    assert_int_equal(walk_through(PLUGINS "/sha1_24.so", LM_ID_BASE), first);
    assert_int_equal(walk_through(PLUGINS "/sha1_24.so", LM_ID_NEWLM), first);
}

static void a_library_without_a_build_id_is_new_only_when_rebuilt(void **)
{
    uint64_t first = walk_through(PLUGINS "/none_24.so", LM_ID_BASE);

    assert_int_equal(walk_through(PLUGINS "/none_24.so", LM_ID_BASE), first);
    assert_int_not_equal(walk_through(PLUGINS "/none_56.so", LM_ID_BASE), first);
}

static void past_a_full_table_stacks_stay_whole_with_plain_addresses(void **)
{
    header->module_count = WALK_MODULES;
    path[strlen(folder) + 1] = 'x';

    assert_int_equal(frame_module(walk_through(PLUGINS "/none_24.so", LM_ID_BASE)),
                     FRAME_NO_MODULE);
    assert_int_equal(frame_module(walk_through(PLUGINS "/none_56.so", LM_ID_BASE)),
                     FRAME_NO_MODULE);
}

int main(void)
{
    CHECK(mkdtemp(folder));
    (void)snprintf(path, sizeof path, "%s/plugin.so", folder);
    header = attach_modules();
    walker_init(&walker, modules_initial_stack(), WALK_DEPTH);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_library_keeps_its_frames_in_every_namespace_and_another_gets_its_own),
        cmocka_unit_test(a_library_without_a_build_id_is_new_only_when_rebuilt),
        cmocka_unit_test(past_a_full_table_stacks_stay_whole_with_plain_addresses),
    };
    int failures = cmocka_run_group_tests(tests, nullptr, nullptr);
    rmdir(folder);
    return failures;
}
