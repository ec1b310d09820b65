#include "select/known_functions.h"

#include <stdio.h>

#include "base/text.h"
#include "select/value_specs.h"

/* Formats are those of -A. A buffer that the function fills is a pointer, not a string. */
static const struct known_functions {
	const char *names, *arguments, *result;
} known[] = {
	{ "_Znwm _Znam", "u", "x" },
	{ "_ZdlPv _ZdaPv", "x", "" },
	{ "_ZdlPvm _ZdaPvm", "x u", "" },
	{ "malloc valloc pvalloc", "u", "p" },
	{ "calloc memalign aligned_alloc", "u u", "p" },
	{ "realloc", "p u", "p" },
	{ "posix_memalign", "p u u", "d32" },
	{ "free freeaddrinfo pthread_exit", "p", "" },
	{ "sbrk", "d", "p" },
	{ "mmap mmap64", "p u e:prot e:map d32 d", "p" },
	{ "munmap", "p u", "d32" },
	{ "mprotect", "p u e:prot", "d32" },
	{ "madvise", "p u e:madvise", "d32" },
	{ "posix_fadvise posix_fadvise64", "d32 d d e:fadvise", "d32" },
	{ "atoi puts unsetenv unlink rmdir chdir remove system", "s", "d32" },
	{ "atol atoll", "s", "d" },
	{ "atof", "s", "f64" },
	{ "strtol strtoll", "s p d32", "d" },
	{ "strtoul strtoull", "s p d32", "u" },
	{ "strtod", "s p", "f64" },
	{ "strtof", "s p", "f32" },
	{ "qsort", "p u u p", "" },
	{ "qsort_r", "p u u p p", "" },
	{ "bsearch", "p p u u p", "p" },
	{ "exit _exit", "d32", "" },
	{ "strlen", "s", "u" },
	{ "strnlen", "s u", "u" },
	{ "strcpy stpcpy", "p s", "" },
	{ "strncpy", "p s u", "" },
	{ "strcat", "s s", "s" },
	{ "strncat", "s s u", "s" },
	{ "strcmp strcasecmp strcoll rename symlink link", "s s", "d32" },
	{ "strncmp strncasecmp", "s s u", "d32" },
	{ "strdup getenv dirname basename gettext textdomain", "s", "s" },
	{ "strndup", "s u", "s" },
	{ "strstr strcasestr strtok strpbrk dgettext bindtextdomain", "s s", "s" },
	{ "strtok_r", "s s p", "s" },
	{ "strchr strrchr strchrnul", "s c", "s" },
	{ "strspn strcspn", "s s", "u" },
	{ "strsep", "p s", "s" },
	{ "strerror", "d32", "s" },
	{ "memcpy memmove", "p p u", "" },
	{ "memset", "p d32 u", "" },
	{ "memcmp", "p p u", "d32" },
	{ "memchr memrchr", "p d32 u", "p" },
	{ "printf", "s", "d32" },
	{ "__printf_chk dprintf", "d32 s", "d32" },
	{ "fprintf sprintf", "p s", "d32" },
	{ "__fprintf_chk", "p d32 s", "d32" },
	{ "snprintf", "p u s", "d32" },
	{ "perror", "s", "" },
	{ "fputc putc ungetc", "c p", "d32" },
	{ "putchar", "c", "d32" },
	{ "fputs", "s p", "d32" },
	{ "fgetc getc", "p", "c" },
	{ "fgets", "p d32 p", "s" },
	{ "fopen fopen64 popen", "s s", "p" },
	{ "fdopen", "d32 s", "p" },
	{ "freopen", "s s p", "p" },
	{ "fread fwrite", "p u u p", "u" },
	{ "fseek", "p d e:seek", "d32" },
	{ "ftell", "p", "d" },
	{ "fclose pclose fflush feof ferror fileno closedir dlclose brk pipe sigemptyset "
	  "sigfillset",
	  "p", "d32" },
	{ "setenv", "s s d32", "d32" },
	{ "setlocale", "e:locale s", "s" },
	{ "open open64", "s e:open", "d32" },
	{ "openat openat64", "d32 s e:open", "d32" },
	{ "creat creat64 mkdir chmod", "s o32", "d32" },
	{ "fchmod", "d32 o32", "d32" },
	{ "umask", "o32", "o32" },
	{ "close dup fsync fdatasync isatty fchdir epoll_create epoll_create1 setuid setgid "
	  "seteuid setegid",
	  "d32", "d32" },
	{ "dup2 listen shutdown setreuid setregid", "d32 d32", "d32" },
	{ "fcntl fcntl64", "d32 e:fcntl", "d32" },
	{ "ioctl", "d32 u", "d32" },
	{ "lseek lseek64", "d32 d e:seek", "d" },
	{ "ftruncate ftruncate64", "d32 d", "d32" },
	{ "read write", "d32 p u", "d" },
	{ "pread pread64 pwrite pwrite64", "d32 p u d", "d" },
	{ "send recv", "d32 p u d32", "d" },
	{ "access", "s e:access", "d32" },
	{ "stat stat64 lstat lstat64 execv execvp", "s p", "d32" },
	{ "fstat fstat64", "d32 p", "d32" },
	{ "unlinkat", "d32 s d32", "d32" },
	{ "chown lchown", "s d32 d32", "d32" },
	{ "readlink", "s p u", "d" },
	{ "opendir gethostbyname", "s", "p" },
	{ "getcwd", "p u", "s" },
	{ "execl execlp execle", "s s", "d32" },
	{ "execve execvpe", "s p p", "d32" },
	{ "fork vfork getpid getppid gettid getuid geteuid getgid getegid getchar", "", "i32" },
	{ "wait", "p", "i32" },
	{ "waitpid", "i32 p d32", "i32" },
	{ "dlopen", "s e:dlopen", "p" },
	{ "dlsym", "p s", "p" },
	{ "dlvsym", "p s s", "p" },
	{ "pthread_create", "p p p p", "d32" },
	{ "pthread_once pthread_mutex_init pthread_cond_wait pthread_cond_init nanosleep "
	  "gettimeofday",
	  "p p", "d32" },
	{ "pthread_join", "d p", "d32" },
	{ "pthread_detach pthread_cancel", "d", "d32" },
	{ "pthread_kill", "d e:signal", "d32" },
	{ "pthread_mutex_lock pthread_mutex_trylock pthread_mutex_unlock pthread_mutex_destroy",
	  "p", "d32" },
	{ "pthread_cond_signal pthread_cond_broadcast pthread_cond_destroy sem_wait sem_post", "p",
	  "d32" },
	{ "pthread_cond_timedwait", "p p p", "d32" },
	{ "socket", "e:family e:socket_type d32", "d32" },
	{ "connect bind", "d32 p d32", "d32" },
	{ "accept", "d32 p p", "d32" },
	{ "accept4", "d32 p p e:socket_type", "d32" },
	{ "getaddrinfo", "s s p p", "d32" },
	{ "inet_pton", "e:family s p", "d32" },
	{ "inet_ntop", "e:family p p d32", "s" },
	{ "kill", "i32 e:signal", "d32" },
	{ "raise", "e:signal", "d32" },
	{ "signal", "e:signal p", "p" },
	{ "sigaction", "e:signal p p", "d32" },
	{ "sigaddset sigdelset sigismember", "p e:signal", "d32" },
	{ "sigprocmask pthread_sigmask", "e:sigmask_how p p", "d32" },
	{ "select", "d32 p p p p", "d32" },
	{ "poll", "p u d32", "d32" },
	{ "ppoll", "p u p p", "d32" },
	{ "epoll_ctl", "d32 e:epoll_op d32 p", "d32" },
	{ "epoll_wait", "d32 p d32 d32", "d32" },
	{ "syscall", "d", "d" },
	{ "getopt getopt_long getopt_long_only", "d32 p s", "d32" },
	{ "sleep usleep alarm", "u32", "d32" },
	{ "clock_gettime clock_getres clock_settime", "e:clock p", "d32" },
	{ "time", "p", "d" },
};

static const struct known_functions *find(const char *symbol)
{
	for (size_t i = 0; i < COUNT_OF(known); i++)
		if (text_is_word_of(symbol, known[i].names))
			return &known[i];
	return NULL;
}

/* Returns what follows the format. */
static const char *add(struct signature *signature, const char *name, const char *format)
{
	const size_t length = strcspn(format, " ");
	struct value_spec spec;
	char word[64];

	snprintf(word, sizeof(word), "%s/%.*s", name, (int)length, format);
	value_spec_parse(word, &spec);
	if (spec.names) {
		spec.type_name = spec.names->name;
		spec.size = sizeof(int32_t);
	}
	signature_add(signature, &spec, true);
	return format + length + (format[length] == ' ');
}

bool known_function_signature(const char *symbol, struct signature *signature)
{
	const struct known_functions *row = find(symbol);
	char name[32];

	for (const char *at = row ? row->arguments : ""; *at; at = add(signature, name, at))
		snprintf(name, sizeof(name), "arg%zu", signature->arguments.count + 1);
	if (row && row->result[0])
		add(signature, "retval", row->result);
	return row != NULL;
}
