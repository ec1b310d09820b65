#include "remote/vm.h"

#include <sched.h>
#include <strings.h>

#include "base/file.h"
#include "base/text.h"
#include "kernel/cpus.h"

/* "NAME,debug-threads=on" or "guest=NAME,...". A comma in it is doubled. */
static bool gives_name(const char *options, const char *name)
{
	const char *guest = strstr(options, ",guest="), *at = text_starts_with(options, "guest=")
								      ? options + strlen("guest=")
							      : guest ? guest + strlen(",guest=")
								      : options;

	for (; *name && *at == *name; at++, name++)
		if (*at == ',' && *++at != ',')
			return false;
	return !*name && (!*at || (at[0] == ',' && at[1] != ','));
}

static bool is_named(pid_t pid, const char *id, struct buffer *words)
{
	if (file_load(words, "/proc/%d/cmdline", pid) < 0)
		return false;

	const char *first = buffer_string(words), *end = first + words->size, *option = "";

	if (!strstr(path_base(first), "qemu") && strcmp(path_base(first), "kvm") != 0)
		return false;
	for (const char *word = first; word < end; word += strlen(word) + 1) {
		if ((strcmp(option, "-uuid") == 0 && strcasecmp(word, id) == 0) ||
		    (strcmp(option, "-name") == 0 && gives_name(word, id)))
			return true;
		option = word + text_starts_with(word, "--");
	}
	return false;
}

static int pinned_cpu(pid_t tid)
{
	cpu_set_t allowed;

	if (sched_getaffinity(tid, sizeof(allowed), &allowed) < 0 || CPU_COUNT(&allowed) != 1)
		return -1;

	size_t cpu = 0;

	while (!CPU_ISSET(cpu, &allowed))
		cpu++;
	return (int)cpu;
}

/* They are named "CPU 3/KVM", "CPU 3/TCG" or "ALL CPUs/TCG". */
void vm_refresh(struct vm *vm)
{
	SCOPED struct pid_list threads = { 0 };
	struct proc_task task;

	proc_list_tasks(vm->pid, &threads);
	ARRAY_EACH(tid, threads.pids) {
		if (proc_task_read(*tid, &task) < 0)
			continue;

		struct vcpu vcpu = { *tid, pinned_cpu(*tid) };
		char *end = task.name;
		const size_t number = text_starts_with(task.name, "CPU ")
					      ? strtoul(task.name + strlen("CPU "), &end, 10)
					      : CPU_LIMIT;

		memcpy(vcpu.name, task.name, sizeof(vcpu.name));
		if (text_starts_with(task.name, "ALL CPUs/"))
			vm->shared = vcpu;
		if (number < CPU_LIMIT && *end == '/') {
			ARRAY_RESERVE(vm->vcpus, number + 1)[number] = vcpu;
			vm->vcpus.count = MAX(vm->vcpus.count, number + 1);
		}
	}
}

int vm_find(struct vm *vm, const char *id, struct error *error)
{
	SCOPED struct pid_list all = { 0 };
	SCOPED struct buffer words = { 0 };
	struct proc_task task;
	size_t found = 0;

	*vm = (struct vm){ 0 };
	if (text_is_digits(id) && strlen(id) < sizeof("4194304") &&
	    proc_task_read((pid_t)strtol(id, NULL, 10), &task) == 0)
		vm->pid = task.pid;
	else
		proc_list_tasks(0, &all);
	ARRAY_EACH(pid, all.pids) {
		if (is_named(*pid, id, &words)) {
			vm->pid = *pid;
			found++;
		}
	}
	if (!vm->pid || found > 1)
		return error_set(error, ESRCH, "cannot use vm=%s: %s", id,
				 found ? "several QEMUs have that name (give a pid or a UUID)"
				       : "no QEMU has that UUID, name or pid");
	vm_refresh(vm);
	return vm->vcpus.count || vm->shared.tid
		       ? 0
		       : error_set(error, ESRCH,
				   "cannot use vm=%s: no thread of process %d is named as a vCPU "
				   "(start QEMU with -name NAME,debug-threads=on)",
				   id, vm->pid);
}

const struct vcpu *vm_vcpu(const struct vm *vm, int32_t guest_cpu)
{
	const struct vcpu *vcpu = guest_cpu >= 0 && (size_t)guest_cpu < vm->vcpus.count
					  ? &vm->vcpus.items[guest_cpu]
					  : &vm->shared;

	return vcpu->tid ? vcpu : NULL;
}

void vm_free(struct vm *vm)
{
	free(vm->vcpus.items);
}
