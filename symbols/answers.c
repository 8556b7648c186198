#include "symbols/answers.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"

int answers_add_string(struct answers *answers, const char *text, uint32_t *id)
{
    if (ARRAY_RESERVE(answers->readable_of_string, answers->string_capacity,
                      answers->strings.count + 1))
        return -ENOMEM;
    int added = intern_add(&answers->strings, text, strlen(text), id);
    if (added > 0)
        answers->readable_of_string[*id] = 0;
    return added < 0 ? added : 0;
}

bool answers_find_readable(const struct answers *answers, uint32_t system_name, uint32_t *id)
{
    *id = answers->readable_of_string[system_name] - 1;
    return answers->readable_of_string[system_name];
}

int answers_add_readable(struct answers *answers, uint32_t system_name, const char *readable,
                         uint32_t *id)
{
    int err = answers_add_string(answers, readable, id);
    if (!err)
        answers->readable_of_string[system_name] = *id + 1;
    return err;
}

int answers_add(struct answers *answers, uint64_t address, const struct answer *answer)
{
    size_t size = offsetof(struct answer, frames) + answer->frame_count * sizeof *answer->frames;
    uint32_t answer_id, address_id;
    if (intern_add(&answers->answers, answer, size, &answer_id) < 0 ||
        ARRAY_RESERVE(answers->answer_of_address, answers->address_capacity,
                      answers->addresses.count + 1) ||
        intern_add(&answers->addresses, &address, sizeof address, &address_id) < 0)
        return -ENOMEM;
    answers->answer_of_address[address_id] = answer_id;
    return 0;
}

const struct answer *answers_find(const struct answers *answers, uint64_t address)
{
    uint32_t id;
    if (!intern_find(&answers->addresses, &address, sizeof address, &id))
        return nullptr;
    return intern_key(&answers->answers, answers->answer_of_address[id], nullptr);
}

struct profile_line answers_line(const struct answers *answers, const struct answer_frame *frame)
{
    return (struct profile_line){
        .name = intern_key(&answers->strings, frame->name, nullptr),
        .system_name = intern_key(&answers->strings, frame->system_name, nullptr),
        .filename = intern_key(&answers->strings, frame->filename, nullptr),
        .start_line = frame->start_line,
        .line = frame->line,
    };
}

size_t answers_memory(const struct answers *answers)
{
    return intern_memory(&answers->addresses) + intern_memory(&answers->answers) +
           intern_memory(&answers->strings) +
           (answers->address_capacity + answers->string_capacity) * sizeof(uint32_t);
}

void answers_clear(struct answers *answers)
{
    intern_clear(&answers->addresses);
    intern_clear(&answers->answers);
    intern_clear(&answers->strings);
    free(answers->answer_of_address);
    free(answers->readable_of_string);
    *answers = (struct answers){};
}
