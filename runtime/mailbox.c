/*
 * Talking to the recorder. Every wait ends when the recorder stops listening or dies.
 *
 * A ring's words and data belong to one side at a time. That side hands them over by storing `mail`
 * with release order, and the other takes them by loading it with acquire order.
 */

#include <linux/futex.h>
#include <linux/time_types.h>

#include "runtime.h"

bool recorder_listens(void)
{
	const uint32_t owner = LOAD(rt_control.owner);

	return owner != 0 && !(owner & RT_OWNER_GONE) && !rt_state.settings.is_sandboxed;
}

void recorder_wake(void)
{
	/* Release: a recorder that sees the new count sees why it was woken. */
	ADD(rt_control.doorbell, 1);
	SYSCALL(futex, (uint64_t)&rt_control.doorbell, FUTEX_WAKE, 1);
}

void futex_nap(uint32_t *word, uint32_t expected, uint32_t naps)
{
	const struct __kernel_timespec timeout = { .tv_nsec = 20000000L * naps };

	SYSCALL(futex, (uint64_t)word, FUTEX_WAIT, expected, (uint64_t)&timeout);
}

static void post(struct rt_ring *ring, enum rt_mail mail, uint64_t word)
{
	ring->words[0] = word;
	STORE(ring->mail, mail);
	SYSCALL(futex, (uint64_t)&ring->mail, FUTEX_WAKE, 1);
}

static uint64_t run_errand(struct rt_ring *ring, uint32_t mail)
{
	const uint64_t *words = ring->words;

	if (mail == RT_MAIL_SYSCALL)
		return (uint64_t)machine_syscall(RT_SYSCALL_MARK, words[0], words + 1);
	if (mail == RT_MAIL_READ) {
		machine_copy(ring->data, (const void *)words[0], words[1]);
	} else {
		machine_copy((void *)words[0], ring->data, words[1]);
		machine_flush_code(words[0], words[1]);
	}
	return 0;
}

static uint64_t ask(struct rt_ring *ring, enum rt_mail question, uint64_t first, uint64_t second)
{
	const uint64_t mask = signals_block();
	uint64_t answer = 0;

	ring->words[0] = first;
	ring->words[1] = second;
	STORE(ring->mail, question);
	recorder_wake();
	for (;;) {
		const uint32_t mail = LOAD(ring->mail);

		if (mail == RT_MAIL_ANSWER) {
			answer = ring->words[0];
			break;
		}
		if (!recorder_listens() || mail == RT_MAIL_IDLE)
			break;
		if (mail == question || mail == RT_MAIL_RESULT)
			futex_nap(&ring->mail, mail, 1);
		else
			post(ring, RT_MAIL_RESULT, run_errand(ring, mail));
	}
	STORE(ring->mail, RT_MAIL_IDLE);
	signals_restore(mask);
	return answer;
}

uint64_t recorder_ask(const struct rt_thread *thread, enum rt_request request)
{
	return ask(thread->ring, RT_MAIL_REQUEST, request, 0);
}

union rt_unwind_rule recorder_ask_rule(const struct rt_thread *thread, uint64_t address,
				       uint64_t unloads)
{
	return (union rt_unwind_rule){ ask(thread->ring, RT_MAIL_FRAME, address, unloads) };
}

uint64_t recorder_ask_about(const struct rt_thread *thread, enum rt_request request, uint64_t first,
			    uint64_t second)
{
	const uint64_t mask = signals_block(), words[] = { first, second };

	machine_copy(thread->ring->data, words, sizeof(words));

	const uint64_t answer = recorder_ask(thread, request);

	signals_restore(mask);
	return answer;
}
