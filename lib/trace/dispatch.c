#include "trace/dispatch.h"

#include "trace/wait.h"

enum { SET_DISPATCH = 0x4210, GET_DISPATCH = 0x4211 };
enum { MODE_OFF, MODE_OUTSIDE_RANGE, MODE_INSIDE_RANGE };

static struct dispatch dispatch_of(const struct task *task)
{
	struct dispatch setting = { 0 };
	request(GET_DISPATCH, task->tid, sizeof setting, (uintptr_t)&setting);
	return setting;
}

bool dispatch_is_on(const struct task *task)
{
	return dispatch_of(task).mode != MODE_OFF;
}

struct dispatch dispatch_suspend(const struct task *task)
{
	struct dispatch former = dispatch_of(task), off = { 0 };
	if (former.mode != MODE_OFF)
		request(SET_DISPATCH, task->tid, sizeof off, (uintptr_t)&off);
	return former;
}

void dispatch_restore(const struct task *task, struct dispatch former)
{
	// The kernel reports the inside of a range as the outside of one that wraps around, but does not accept that.
	if (former.offset + former.length < former.offset)
		former = (struct dispatch){ MODE_INSIDE_RANGE, former.selector, former.offset + former.length,
					    -former.length };
	if (former.mode != MODE_OFF)
		request(SET_DISPATCH, task->tid, sizeof former, (uintptr_t)&former);
}
