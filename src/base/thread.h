/* Threads that leave every signal to the main one. */
#pragma once

#include <pthread.h>

int thread_start(pthread_t *thread, void *(*run)(void *), void *context);
/* Keeps it off the caller's CPU. The kernel may leave two threads that wake each other on one. */
void thread_keep_apart(pthread_t thread);
