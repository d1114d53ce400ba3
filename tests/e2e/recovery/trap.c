// trap FUSE PROGRAM ARGUMENT...
//
// Runs a daemon, and stops it and its children at each system call that changes a file. Each such call is a step.
// While the file FUSE starts with a line "FAULT N", the steps are appended to it, and the Nth meets that fault:
//
//   kill   the daemon is killed, and its git goes on
//   crash  so is every process that takes a step from then on, as when a container is killed
//   error  the call fails with EIO
//   full   from then on, every call that takes room fails with ENOSPC

#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum { BY_FD = -1 };

// `path` is the argument that names the file.
#define CALL(name, path, takes_room) {SYS_##name, #name, path, takes_room}
static const struct call {
  int number;
  const char *name;
  int path, takes_room;
} CALLS[] = {
    CALL(openat, 1, 1),     CALL(write, BY_FD, 1),     CALL(writev, BY_FD, 1),    CALL(pwrite64, BY_FD, 1),
    CALL(fsync, BY_FD, 0),  CALL(fdatasync, BY_FD, 0), CALL(ftruncate, BY_FD, 0), CALL(fallocate, BY_FD, 1),
    CALL(mkdirat, 1, 1),    CALL(linkat, 3, 1),        CALL(renameat2, 3, 0),     CALL(unlinkat, 1, 0),
#ifdef SYS_renameat
    CALL(renameat, 3, 0),
#endif
#ifdef SYS_rename
    CALL(mkdir, 0, 1),      CALL(link, 1, 1),          CALL(rename, 1, 0),        CALL(unlink, 0, 0),
#endif
};
enum { COUNT = sizeof CALLS / sizeof *CALLS, LONGEST = 600 };

static long must(long result, const char *what) {
  if (result < 0) perror(what), exit(1);
  return result;
}

// False for a call that changes no file: one on a socket, a pipe or the daemon's log, or an open for reading.
static int describe(const struct call *call, const struct seccomp_notif *stopped, char *step) {
  char link[64], path[LONGEST - 32] = "";
  struct stat file;
  if (call->number == SYS_openat && !(stopped->data.args[2] & (O_CREAT | (O_TMPFILE & ~O_DIRECTORY)))) return 0;
  if (call->path == BY_FD) {
    sprintf(link, "/proc/%u/fd/%d", stopped->pid, (int)stopped->data.args[0]);
    if (stat(link, &file) || !(S_ISREG(file.st_mode) || S_ISDIR(file.st_mode))) return 0;
    if (readlink(link, path, sizeof path - 1) < 0 || !strncmp(path, "/memfd:", 7) || !strcmp(basename(path), "log")) return 0;
  } else {
    // Only for the reader of a failed test. Where the kernel does not allow it, the path stays empty.
    struct iovec here = {path, sizeof path - 1}, there = {(void *)stopped->data.args[call->path], sizeof path - 1};
    process_vm_readv(stopped->pid, &here, 1, &there, 1, 0);
  }
  return sprintf(step, "%s %s\n", call->name, path);
}

// Gives the error for the call, if any. The caller holds the lock on `fuse`.
static int take_step(int fuse, const struct call *call, const char *step, pid_t caller, pid_t daemon) {
  static char text[1 << 20];
  char fault[8], twice[2 * LONGEST];
  int blows_at, steps = -1;
  long length = must(pread(fuse, text, sizeof text - 1, 0), "read the fuse");
  text[length] = 0;
  if (sscanf(text, "%7s %d", fault, &blows_at) != 2) return 0;
  for (char *at = text; (at = strchr(at, '\n')); at++) steps++;

  // Of a run of writes to one file, the first two stand for all: before it, and in its middle.
  int run = sprintf(twice, "%s%s", step, step);
  int is_repeat = call->path == BY_FD && length >= run && !strcmp(text + length - run, twice);
  int blows = !is_repeat && ++steps == blows_at;
  if (!is_repeat && steps <= blows_at) must(write(fuse, step, strlen(step)), "note a step");
  if (steps < blows_at) return 0;

  if (!strcmp(fault, "error")) return blows ? EIO : 0;
  if (!strcmp(fault, "full")) return call->takes_room ? ENOSPC : 0;
  if (blows) kill(daemon, SIGKILL);
  if (!strcmp(fault, "crash")) syscall(SYS_tkill, caller, SIGKILL);
  return 0;
}

// Ends with the last process that it watches.
static void watch(int listener, int fuse, pid_t daemon) {
  struct pollfd ready = {listener, POLLIN, 0};
  while (poll(&ready, 1, -1) > 0 && ready.revents & POLLIN) {
    struct seccomp_notif stopped = {0};
    if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &stopped)) continue;
    const struct call *call = CALLS;
    while (call->number != stopped.data.nr) call++;
    char step[LONGEST];
    int error = 0;
    if (describe(call, &stopped, step)) {
      must(flock(fuse, LOCK_EX), "lock the fuse");
      error = take_step(fuse, call, step, stopped.pid, daemon);
      flock(fuse, LOCK_UN);
    }
    struct seccomp_notif_resp answer = {stopped.id, 0, -error, error ? 0 : SECCOMP_USER_NOTIF_FLAG_CONTINUE};
    ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &answer);
  }
}

static int install_filter(void) {
  struct sock_filter filter[COUNT + 3] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))};
  for (int at = 0; at < COUNT; at++)
    filter[at + 1] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, CALLS[at].number, COUNT - at, 0);
  filter[COUNT + 1] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
  filter[COUNT + 2] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF);
  struct sock_fprog program = {COUNT + 3, filter};
  must(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "give up privileges");
  return must(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER, &program), "seccomp");
}

int main(int count, char **arguments) {
  // The harness starts every command this way.
  if (count > 3 && !strcmp(arguments[3], "up")) {
    pid_t daemon = getpid();
    int pair[2];
    must(socketpair(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, pair), "socketpair");
    union {
      struct cmsghdr header;
      char bytes[CMSG_SPACE(sizeof(int))];
    } control = {{CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS}};
    struct msghdr message = {.msg_control = &control, .msg_controllen = sizeof control};
    int listener;
    if (!must(fork(), "fork")) {
      close(STDOUT_FILENO);
      must(recvmsg(pair[0], &message, 0), "receive the listener");
      memcpy(&listener, CMSG_DATA(&control.header), sizeof listener);
      watch(listener, must(open(arguments[1], O_RDWR | O_APPEND), "open the fuse"), daemon);
      return 0;
    }
    listener = install_filter();
    memcpy(CMSG_DATA(&control.header), &listener, sizeof listener);
    must(sendmsg(pair[1], &message, 0), "send the listener");
  }
  return must(execv(arguments[2], arguments + 2), "exec");
}
