#include "trace/processes.h"

#include "base/containers.h"
#include "base/file.h"
#include "base/text.h"

#include <dirent.h>
#include <unistd.h>

static long number_in(const char *status, const char *name)
{
	SCOPED(free) char *text = status ? file_field(status, name) : NULL;
	return text ? strtol(text, NULL, 10) : -1;
}

long process_status_number(pid_t tid, const char *name)
{
	SCOPED(free) char *status = file_read_setting("/proc/%d/status", tid);
	return number_in(status, name);
}

static bool is_untraced_child(pid_t pid, const pid_t *parents)
{
	SCOPED(free) char *status = file_read_setting("/proc/%d/status", pid);
	SCOPED(free) char *state = status ? file_field(status, "State") : NULL;
	long parent = number_in(status, "PPid");
	// A process whose first thread has ended shows as a zombie too.
	if (!state || (*state == 'Z' && number_in(status, "Threads") == 1) ||
	    number_in(status, "TracerPid") == getpid())
		return false;
	FOR_EACH(each, parents)
		if (*each == parent)
			return true;
	return false;
}

// The kernel's own list of a thread's children is an option that some builds lack.
pid_t *processes_untraced_children(const pid_t *parents)
{
	pid_t *children = NULL;
	DIR *folder = opendir("/proc");
	for (const struct dirent *entry; folder && (entry = readdir(folder));) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
		if (pid > 0 && pid != getpid() && pid != getppid() && is_untraced_child(pid, parents))
			arrput(children, pid);
	}
	if (folder)
		closedir(folder);
	return children;
}
