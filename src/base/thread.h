/* Threads that leave every signal to the main one. */
#pragma once

#include <pthread.h>

int thread_start(pthread_t *thread, void *(*run)(void *), void *context);
