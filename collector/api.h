/* api.h: what the hooks need of the state behind profcast.h. Context: ordinary thread. */
#pragma once

/* Stops an engine in this process, before exit handlers tear down the libraries that it uses. */
void api_before_exit(void);

/* For calls that need the process to have one thread. If the first returns true, the engine's
 * threads have ended and the second must follow. Sampling goes on in between. */
bool api_park_engine(void);
void api_unpark_engine(void);
