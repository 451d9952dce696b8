// Rust's async functions. The symbol of one only makes a future; its body is named like a closure inside it.
#pragma once

#include "binary/binary.h"
#include "binary/symbol.h"

enum future {
	FUTURE_NONE,
	FUTURE_FUNCTION, // The body of an async fn.
	FUTURE_BLOCK,	 // An async block.
	FUTURE_EITHER,	 // Without debug information, the two look alike.
};

// What kind of future a closure polls. `code` is empty for one that was inlined.
enum future binary_future_kind(struct binary *bin, struct name *closure, struct span code);
