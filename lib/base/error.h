// Errors are returned objects; NULL means success. The receiver owns one, and passes it on or frees it.
#pragma once

#include "base/text.h"

#include <stdbool.h>

#define MUST_CHECK __attribute__((warn_unused_result))

enum error_kind { ERROR_FAILED, ERROR_PROGRAM_CANNOT_RUN, ERROR_PROGRAM_NOT_FOUND, ERROR_INTERRUPTED };

struct error {
	enum error_kind kind;
	int errnum;    // 0 unless a system call failed.
	char *message; // The action and the cause.
	char *hint;    // The next step, or NULL.
};

struct error *error_new(const char *format, ...) PRINTF_LIKE(1, 2) __attribute__((returns_nonnull));
// Appends the text of `errnum` to the message. EMFILE comes with its hint.
struct error *error_from_errno(int errnum, const char *format, ...) PRINTF_LIKE(2, 3) __attribute__((returns_nonnull));
// These change `err` and return it.
struct error *error_hint(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3) __attribute__((returns_nonnull));
struct error *error_context(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3)
	__attribute__((returns_nonnull));
void error_free(struct error *err); // Accepts NULL.
DEFINE_SCOPED(error_free, struct error *)

// Frees `err`, for callers that only need to know whether there was one.
bool failed(struct error *err);

#define TRY(call)                                                                                                      \
	do {                                                                                                           \
		struct error *tried_ = (call);                                                                         \
		if (tried_)                                                                                            \
			return tried_;                                                                                 \
	} while (0)
