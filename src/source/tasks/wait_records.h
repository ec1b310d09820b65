/* Turns the records of waits, and of what explains them, into events. */
#pragma once

#include "source/tasks/record_state.h"

/* The kernel's frames may follow the record. */
void wait_records_write(struct task_records *records, const struct tasks_off_cpu *off, size_t size);
void wait_records_write_cause(const struct task_records *records, const struct tasks_cause *cause);
void wait_records_write_disk(struct task_records *records, const struct tasks_disk_request *own);
