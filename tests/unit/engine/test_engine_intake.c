#include "tests/unit/unit.h"

#include <string.h>
#include <unistd.h>

#include "engine/intake.h"

static struct tree tree;
static char name[INTAKE_NAME_SIZE];

static int set_up(void **state)
{
    int listener = intake_listen_for_tree(&tree, name);
    return listener < 0 || intake_create(listener, tree.token, (struct intake **)state);
}

static int tear_down(void **state)
{
    intake_destroy(*state);
    return 0;
}

static int call(void)
{
    struct sockaddr_un address;
    socklen_t length = message_address(name, &address);
    int connection = socket(AF_UNIX, SOCK_SEQPACKET, 0);
    // NOLINTNEXTLINE(clang-analyzer-unix.StdCLibraryFunctions): without a socket, the test fails
    assert_int_equal(connect(connection, (struct sockaddr *)&address, length), 0);
    return connection;
}

static void speak(int connection, uint64_t token, uint64_t region_id)
{
    struct {
        struct message message;
        char series[8];
    } packet = {{.version = REGION_VERSION, .token = token, .region_id = region_id}, "service"};
    assert_int_equal(send(connection, &packet, sizeof packet, 0), sizeof packet);
    close(connection);
}

/* The region's id in the next message, or 0. */
static uint64_t hear(struct intake *intake)
{
    struct registration registration;
    if (!intake_next(intake, &registration))
        return 0;
    intake_finish(&registration);
    return registration.message.region_id;
}

static void message_is_not_overtaken_by_the_next_of_its_process(void **state)
{
    int early = call();
    assert_int_equal(hear(*state), 0);

    int stranger = call();
    speak(early, tree.token, 1);
    speak(call(), tree.token, 2);

    assert_int_equal(hear(*state), 1);
    assert_int_equal(hear(*state), 2);
    close(stranger);
}

static void message_without_the_token_is_skipped(void **state)
{
    speak(call(), tree.token + 1, 1);
    speak(call(), tree.token, 2);

    assert_int_equal(hear(*state), 2);
    assert_int_equal(hear(*state), 0);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(message_is_not_overtaken_by_the_next_of_its_process),
        TEST(message_without_the_token_is_skipped),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
