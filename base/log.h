/* log.h: the product's messages, one line each on stderr. Context: ordinary thread. */
#pragma once

/* Writes "profcast: MESSAGE\n" in one call, without stdio's locks. Control characters in the
 * message become '?', so text from a host or a server cannot forge a line or drive a terminal.
 * A message is cut at about 2,000 bytes. Leaves errno alone, and raises no signal. */
[[gnu::format(printf, 1, 2)]] void log_message(const char *format, ...);
