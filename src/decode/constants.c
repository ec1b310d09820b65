#include "decode/constants.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <locale.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#define WHOLE UINT64_MAX
#define C(name)                                                                                    \
	{                                                                                          \
#name, name                                                                        \
	}
#define SET(name, field, ...)                                                                      \
	{                                                                                          \
		name, field, (const struct constant[]){ __VA_ARGS__ },                             \
			sizeof((const struct constant[]){ __VA_ARGS__ }) / sizeof(struct constant) \
	}

static const struct constant_set sets[] = {
	SET("access", 0, C(F_OK), C(R_OK), C(W_OK), C(X_OK)),
	SET("clock", WHOLE, C(CLOCK_REALTIME), C(CLOCK_MONOTONIC), C(CLOCK_PROCESS_CPUTIME_ID),
	    C(CLOCK_THREAD_CPUTIME_ID), C(CLOCK_MONOTONIC_RAW), C(CLOCK_REALTIME_COARSE),
	    C(CLOCK_MONOTONIC_COARSE), C(CLOCK_BOOTTIME), C(CLOCK_REALTIME_ALARM),
	    C(CLOCK_BOOTTIME_ALARM), C(CLOCK_TAI)),
	SET("dlopen", 0, C(RTLD_LOCAL), C(RTLD_LAZY), C(RTLD_NOW), C(RTLD_NOLOAD), C(RTLD_DEEPBIND),
	    C(RTLD_GLOBAL), C(RTLD_NODELETE)),
	SET("epoll_op", WHOLE, C(EPOLL_CTL_ADD), C(EPOLL_CTL_DEL), C(EPOLL_CTL_MOD)),
	SET("fadvise", WHOLE, C(POSIX_FADV_NORMAL), C(POSIX_FADV_RANDOM), C(POSIX_FADV_SEQUENTIAL),
	    C(POSIX_FADV_WILLNEED), C(POSIX_FADV_DONTNEED), C(POSIX_FADV_NOREUSE)),
	SET("family", WHOLE, C(AF_UNSPEC), C(AF_UNIX), C(AF_INET), C(AF_AX25), C(AF_IPX),
	    C(AF_APPLETALK), C(AF_BRIDGE), C(AF_X25), C(AF_INET6), C(AF_KEY), C(AF_NETLINK),
	    C(AF_PACKET), C(AF_RDS), C(AF_CAN), C(AF_TIPC), C(AF_BLUETOOTH), C(AF_ALG), C(AF_NFC),
	    C(AF_VSOCK), C(AF_XDP)),
	SET("fcntl", WHOLE, C(F_DUPFD), C(F_GETFD), C(F_SETFD), C(F_GETFL), C(F_SETFL), C(F_GETLK),
	    C(F_SETLK), C(F_SETLKW), C(F_SETOWN), C(F_GETOWN), C(F_SETSIG), C(F_GETSIG),
	    C(F_SETOWN_EX), C(F_GETOWN_EX), C(F_OFD_GETLK), C(F_OFD_SETLK), C(F_OFD_SETLKW),
	    C(F_SETLEASE), C(F_GETLEASE), C(F_NOTIFY), C(F_DUPFD_CLOEXEC), C(F_SETPIPE_SZ),
	    C(F_GETPIPE_SZ), C(F_ADD_SEALS), C(F_GET_SEALS)),
	SET("locale", WHOLE, C(LC_CTYPE), C(LC_NUMERIC), C(LC_TIME), C(LC_COLLATE), C(LC_MONETARY),
	    C(LC_MESSAGES), C(LC_ALL), C(LC_PAPER), C(LC_NAME), C(LC_ADDRESS), C(LC_TELEPHONE),
	    C(LC_MEASUREMENT), C(LC_IDENTIFICATION)),
	SET("madvise", WHOLE, C(MADV_NORMAL), C(MADV_RANDOM), C(MADV_SEQUENTIAL), C(MADV_WILLNEED),
	    C(MADV_DONTNEED), C(MADV_FREE), C(MADV_REMOVE), C(MADV_DONTFORK), C(MADV_DOFORK),
	    C(MADV_MERGEABLE), C(MADV_UNMERGEABLE), C(MADV_HUGEPAGE), C(MADV_NOHUGEPAGE),
	    C(MADV_DONTDUMP), C(MADV_DODUMP), C(MADV_WIPEONFORK), C(MADV_KEEPONFORK), C(MADV_COLD),
	    C(MADV_PAGEOUT), C(MADV_POPULATE_READ), C(MADV_POPULATE_WRITE)),
	SET("map", MAP_TYPE, C(MAP_SHARED), C(MAP_PRIVATE), C(MAP_SHARED_VALIDATE), C(MAP_FIXED),
	    C(MAP_ANONYMOUS), C(MAP_32BIT), C(MAP_NORESERVE), C(MAP_POPULATE), C(MAP_NONBLOCK),
	    C(MAP_GROWSDOWN), C(MAP_DENYWRITE), C(MAP_EXECUTABLE), C(MAP_LOCKED), C(MAP_STACK),
	    C(MAP_HUGETLB), C(MAP_SYNC), C(MAP_FIXED_NOREPLACE)),
	SET("open", O_ACCMODE, C(O_RDONLY), C(O_WRONLY), C(O_RDWR), C(O_CREAT), C(O_EXCL),
	    C(O_NOCTTY), C(O_TRUNC), C(O_APPEND), C(O_NONBLOCK), C(O_SYNC), C(O_DSYNC), C(O_DIRECT),
	    C(O_NOFOLLOW), C(O_NOATIME), C(O_CLOEXEC), C(O_PATH), C(O_TMPFILE), C(O_DIRECTORY),
	    C(O_ASYNC)),
	SET("prot", 0, C(PROT_NONE), C(PROT_READ), C(PROT_WRITE), C(PROT_EXEC), C(PROT_GROWSDOWN),
	    C(PROT_GROWSUP)),
	SET("seek", WHOLE, C(SEEK_SET), C(SEEK_CUR), C(SEEK_END), C(SEEK_DATA), C(SEEK_HOLE)),
	SET("sigmask_how", WHOLE, C(SIG_BLOCK), C(SIG_UNBLOCK), C(SIG_SETMASK)),
	SET("signal", WHOLE, C(SIGHUP), C(SIGINT), C(SIGQUIT), C(SIGILL), C(SIGTRAP), C(SIGABRT),
	    C(SIGBUS), C(SIGFPE), C(SIGKILL), C(SIGUSR1), C(SIGSEGV), C(SIGUSR2), C(SIGPIPE),
	    C(SIGALRM), C(SIGTERM), C(SIGSTKFLT), C(SIGCHLD), C(SIGCONT), C(SIGSTOP), C(SIGTSTP),
	    C(SIGTTIN), C(SIGTTOU), C(SIGURG), C(SIGXCPU), C(SIGXFSZ), C(SIGVTALRM), C(SIGPROF),
	    C(SIGWINCH), C(SIGIO), C(SIGPWR), C(SIGSYS)),
	SET("socket_type", 0xf, C(SOCK_STREAM), C(SOCK_DGRAM), C(SOCK_RAW), C(SOCK_RDM),
	    C(SOCK_SEQPACKET), C(SOCK_DCCP), C(SOCK_PACKET), C(SOCK_CLOEXEC), C(SOCK_NONBLOCK)),
};

const struct constant_set *constants_find(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(sets); i++)
		if (strcmp(sets[i].name, name) == 0)
			return &sets[i];
	return NULL;
}
