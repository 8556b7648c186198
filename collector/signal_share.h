/* signal_share.h: shares the timers' signal with a host that does not know of them.
 *
 * Our handler stays installed and the signal stays unblocked, while the host is shown the action
 * and mask that it set. A signal that is no tick gets what the host asked for. If the host had
 * blocked it, which we cannot imitate, CPU sampling ends and the signal is the host's again.
 * Context: signal-safe, except where stated. */
#pragma once

#include <signal.h>
#include <stdint.h>

/* Installs the handler, which is never removed. Returns 0 or a negative errno.
 * Context: ordinary thread, once, before the first timer. */
int signal_share_start(int number);

/* The signal, or 0 if it is not shared. */
int signal_share_number(void);

/* Whether timers may send it. */
bool signal_share_is_usable(void);

/* Unblocks it in the calling thread, noting whether the host has blocked it or `inherits_block`. */
void signal_share_unblock(bool inherits_block);

/* sigaction and pthread_sigmask, as the host sees them. */
int signal_share_action(int number, const struct sigaction *action, struct sigaction *old);
int signal_share_mask(int how, const sigset_t *set, sigset_t *old);

/* Notes that signal() has replaced an action, and gives back its result. */
sighandler_t signal_share_replaced(int number, sighandler_t old);

/* Whether the host believes that the calling thread has it blocked. */
bool signal_share_is_blocked(void);

/* Whether the calling thread blocks every other signal. If it began without a hook, its creator
 * meant to block ours as well. */
bool signal_share_blocks_the_rest(void);

/* Around a call that waits under the mask `wanted`. The first gives the mask to use, under which a
 * tick left pending does not interrupt the call, and the second gives back `result`. */
struct signal_share_wait {
    uint64_t blocking_mask;
    sigset_t mask;
};
const sigset_t *signal_share_begin_wait(const sigset_t *wanted, struct signal_share_wait *wait);
int signal_share_end_wait(const struct signal_share_wait *wait, int result);

/* Really blocks the signal in the calling thread for a while. */
bool signal_share_hold(void);
void signal_share_resume(bool was_held);

/* Around exec, so that the new program inherits the host's mask and action. */
struct signal_share_exec {
    bool was_held, was_ignored;
};
struct signal_share_exec signal_share_before_exec(void);
void signal_share_after_exec(struct signal_share_exec undo);

/* Leaves a notice if the host has replaced the handler by a raw system call. */
void signal_share_check(void);
